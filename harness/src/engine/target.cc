#include "engine/target.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "device/bare_workspace.h"
#include "device/probe.h"
#include "engine/messages.h"

namespace fp8check::harness {
namespace {

using Model = std::optional<reference::Instruction>;

DeviceInfo probe_in_child(const Target& target) {
  Child child([&](const Channel& parent) {
    forward_errors(parent, [&] {
      const auto device = target.info.is_gpu ? open_gpu() : open_emulator(target.emulator);
      identify_instructions(*device);
      send(parent, device->info());
    });
  });
  const std::optional<Message> reply = receive(child.channel());
  if (!reply) throw std::runtime_error("probing the device ended with " + child.cause_of_death());
  return std::get<DeviceInfo>(*reply);
}

std::string describe_model(Probed instruction, Model model) {
  if (model) return fmt::format("{} follows the {} model", name_of(instruction), name_of(*model));
  return fmt::format("{} fits NO known model, so exact sums and the error bound stand in",
                     name_of(instruction));
}

}  // namespace

Target Target::inspect(const DeviceChoice& choice) {
  Target target{{}, choice.emulator, {}};
  if (choice.kind != DeviceChoice::Kind::cpu) {
    try {
      target.info.is_gpu = true;
      target.info = probe_in_child(target);
      return target;
    } catch (const NoGpu& reason) {
      if (choice.kind == DeviceChoice::Kind::cuda) throw;
      target.why_no_gpu = reason.what();
    }
  }
  target.info.is_gpu = false;
  target.info = probe_in_child(target);
  return target;
}

bool Target::is_emulated(const DeviceChoice& choice) {
  if (choice.kind != DeviceChoice::Kind::automatic) return choice.kind == DeviceChoice::Kind::cpu;
  Child child([](const Channel& parent) { forward_errors(parent, [] { open_gpu(); }); });
  return child.channel().receive().has_value();
}

std::unique_ptr<Device> Target::open() const {
  std::unique_ptr<Device> device = info.is_gpu ? open_gpu() : open_emulator(emulator);
  device->info() = info;
  return bare_workspace ? with_bare_workspace(std::move(device)) : std::move(device);
}

std::string Target::describe() const {
  std::string text =
      info.is_gpu ? fmt::format("device  {} (sm_{}, {})", info.name, info.architecture, info.driver)
                  : fmt::format("device  {}, as sm_{}", info.name, info.architecture);
  if (!why_no_gpu.empty()) text += fmt::format("; no GPU: {}", why_no_gpu);
  text += "\nprobe   " + describe_model(Probed::mma, info.mma);
  if (info.has_wgmma()) text += "; " + describe_model(Probed::wgmma, info.wgmma);
  return text + "\n";
}

}  // namespace fp8check::harness
