// Runs our kernels on the emulator, guided by the coverage of their source. An input is a case
// line, and the mutator changes it key by key, so a finding can be replayed as it stands.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/errors.h"
#include "device/probe.h"
#include "engine/check.h"
#include "model/mutate.h"
#include "ops/registry.h"
#include "support/support.h"

namespace fp8check::harness {
namespace {

/// Two tiles each way, or a K that goes round the longest ring.
constexpr double kMaxWork = 1e7;
/// On a GPU the gaps between lines take memory.
constexpr int64_t kMaxGpuStride = 1 << 16;

bool wants_gpu() {
  const char* const name = std::getenv("FP8CHECK_FUZZ_DEVICE");
  if (name == nullptr || std::string_view(name) == "cpu") return false;
  if (std::string_view(name) == "cuda") return true;
  fmt::print(stderr, "FP8CHECK_FUZZ_DEVICE must be cpu or cuda\n");
  std::_Exit(kExitUsage);
}

/// A GPU gives no coverage, so it runs beside the emulator and not in its place.
std::vector<std::unique_ptr<Device>> open_devices() {
  std::vector<std::unique_ptr<Device>> devices;
  devices.push_back(open_emulator({}));
  try {
    if (wants_gpu()) devices.push_back(open_gpu());
  } catch (const NoGpu& reason) {
    fmt::print(stderr, "no GPU: {}\n", reason.what());
    std::_Exit(kExitNoGpu);
  }
  for (const auto& device : devices) identify_instructions(*device);
  return devices;
}

const Subject* subject_of(const Case& c) {
  const auto found = std::ranges::find(all_subjects(), c.kernel, &Subject::name);
  const bool fits =
      found != all_subjects().end() && !found->is_peer && found->operation == &c.operation();
  return fits ? &*found : nullptr;
}

bool is_usable(const Case& c) {
  return subject_of(c) != nullptr && !objection_to(c) && work_of(c) <= kMaxWork;
}

bool is_compact(const Case& c) {
  return std::ranges::none_of(c.settings(), [&](const Case::Setting& setting) {
    return setting.key->is_stride() && setting.value.front() > kMaxGpuStride;
  });
}

std::optional<Case> case_from(std::string_view line) {
  try {
    if (Case c = parse_case(line); is_usable(c)) return c;
  } catch (const InputError&) {
  }
  return std::nullopt;
}

Case fresh_case(Random& random) {
  for (;;) {
    const Subject& subject = all_subjects()[random.next() % all_subjects().size()];
    Case c = subject.generate(Random(random.next()), kMaxWork);
    c.kernel = subject.name;
    if (is_usable(c)) return c;
  }
}

Case mutated(const Case& parent, Random& random) {
  for (;;) {
    Case c = mutate(parent, random);
    if (c != parent && is_usable(c)) return c;
  }
}

void check_everywhere(const Case& c) {
  // Never closed: by then the CUDA runtime may have gone.
  static const auto* const devices = new std::vector(open_devices());
  const Subject& subject = *subject_of(c);
  for (const auto& device : *devices) {
    const DeviceInfo& info = device->info();
    if (!subject.runs_on(info) || (info.is_gpu && !is_compact(c))) continue;
    const Outcome outcome = check(subject, c, *device);
    if (outcome.verdict == Verdict::exact || outcome.verdict == Verdict::refused) continue;
    if (outcome.verdict == Verdict::bounded && !subject.has_model(info)) continue;
    report_finding(fmt::format("{}\n  fp8check replay --shrink --device {} '{}'\n{}",
                               name_of(outcome.verdict), info.is_gpu ? "cuda" : "cpu", to_text(c),
                               outcome.detail));
  }
}

}  // namespace
}  // namespace fp8check::harness

using namespace fp8check::harness;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::optional<Case> c = case_from(as_text(data, size));
  if (!c) return -1;
  check_everywhere(*c);
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Random random(seed);
  const std::optional<Case> parent = case_from(as_text(data, size));
  const std::string line =
      to_text(parent && random.percent(80) ? mutated(*parent, random) : fresh_case(random));
  if (line.size() > max_size) return size;
  std::ranges::copy(line, data);
  return line.size();
}
