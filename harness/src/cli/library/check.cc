#include "fp8check/check.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "adapters/plugin.h"
#include "cli/library/kernel_check.h"
#include "device/stand_in.h"

fp8check::Report fp8check::v2::check(const fp8check_kernel& kernel, const Options& options) {
  using namespace harness;
  Foreign foreign = foreign_of(kernel);
  foreign.is_interpreted = !foreign.on_host && attach_stand_in(RTLD_DEFAULT);
  const Subject subject = foreign_subject(foreign);
  const std::unique_ptr<Device> device =
      foreign.is_interpreted ? open_emulator({.architecture = parse_architecture(options.arch)})
      : foreign.on_host      ? open_host()
                             : open_gpu();
  const auto in_process = [&](const auto& /*domain*/) {
    return std::make_unique<InProcessExecutor>(*device);
  };
  const auto replay_command = [&](const Case& c) {
    return fmt::format("FP8CHECK_EXPECT_EXACT(kernel, {{.replay = \"{}\"{}}})", to_text(c),
                       options.strict ? ", .strict = true" : "");
  };
  return check_kernel(subject, options, {device->info(), in_process, replay_command}).report;
}
