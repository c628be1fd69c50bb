#include "record/origin.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>

namespace fp8check::harness {
namespace {

std::string current_commit() {
  if (const char* const given = std::getenv("FP8CHECK_COMMIT")) return given;
  FILE* const git = popen(
      "git --no-optional-locks describe --always --dirty --abbrev=40 --exclude='*' 2>/dev/null",
      "r");
  if (git == nullptr) return {};
  std::array<char, 80> word{};
  const bool found = std::fscanf(git, "%79s", word.data()) == 1;
  pclose(git);
  return found ? word.data() : "";
}

std::string current_time() {
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &utc));
  return text.data();
}

}  // namespace

Machine machine_of(const DeviceInfo& device) {
  const auto model = [](const std::optional<reference::Instruction>& found) {
    return std::string(found ? name_of(*found) : "");
  };
  std::string driver_version;
  if (device.is_gpu) std::ifstream("/sys/module/nvidia/version") >> driver_version;
  return {device.is_gpu, device.name,    device.architecture, device.multiprocessors,
          device.driver, driver_version, model(device.mma),   model(device.wgmma)};
}

Record begin_record(const DeviceInfo& device) {
  Record record;
  record.version = FP8CHECK_VERSION;
  record.commit = current_commit();
  record.toolkit = FP8CHECK_TOOLKIT;
  record.started = current_time();
  record.machine = machine_of(device);
  return record;
}

}  // namespace fp8check::harness
