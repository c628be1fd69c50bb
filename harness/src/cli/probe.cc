// `fp8check probe`.
#include "device/probe.h"

#include <fmt/core.h>

#include <iostream>

#include "base/clock.h"
#include "base/errors.h"
#include "cli/commands.h"
#include "engine/target.h"
#include "judge/mismatches.h"
#include "model/result_file.h"

namespace fp8check::harness {
namespace {

constexpr int kFormatPairs = 4;
constexpr int64_t kOutputsPerLaunch = 1 << 22;
constexpr int64_t kRecordedOutputs = 2048;
/// Past the rounds that chose the model, so that it is confirmed on fresh inputs.
constexpr uint64_t kFirstRound = 1000;

void save_vectors(Device& device, Probed instruction, const std::filesystem::path& directory) {
  std::filesystem::create_directories(directory);
  for (uint64_t pair = 0; pair < kFormatPairs; ++pair) {
    const Recording recording =
        record(device, instruction, kRecordedOutputs / outputs_of(instruction), pair);
    const std::filesystem::path path =
        directory / fmt::format("sm{}_{}_{}_{}.safetensors", device.info().architecture,
                                instruction == Probed::mma ? "mma" : "wgmma",
                                name_of(recording.a.type()), name_of(recording.b.type()));
    const auto batched = [&](const char* name, const Matrix& values) {
      const Shape shape{recording.batch, values.rows() / recording.batch, values.cols()};
      return std::pair(TensorSpec{name, element_type(values.type()), shape}, values.view());
    };
    write_result_file(path,
                      {batched("a", recording.a), batched("b", recording.b),
                       batched("c", recording.c), batched("out", recording.out)},
                      {{"device", device.info().name}, {"driver", device.info().driver}});
    std::cout << "saved " << path.string() << "\n";
  }
}

bool confirm(Device& device, Probed instruction, reference::Instruction model, int64_t outputs) {
  const int64_t per_launch =
      std::min(kOutputsPerLaunch, reference::ceil_div(outputs, kFormatPairs));
  const int64_t batch = reference::ceil_div(per_launch, outputs_of(instruction));
  int64_t done = 0;
  Clock::time_point last_progress = Clock::now();
  for (uint64_t round = kFirstRound; done < outputs;
       ++round, done += batch * outputs_of(instruction)) {
    const Recording recording = record(device, instruction, batch, round);
    Mismatches wrong(Type::f32, recording.out.rows() / batch, recording.out.cols(), batch);
    wrong.compare(recording.under(model), recording.out);
    if (wrong.count() > 0) {
      std::cout << fmt::format("wrong: {} departs from the {} model in {} outputs of round {}:\n{}",
                               name_of(instruction), name_of(model), wrong.count(), round,
                               wrong.describe("out"));
      return false;
    }
    if (Clock::now() - last_progress < Seconds(5)) continue;
    last_progress = Clock::now();
    std::cerr << fmt::format("... {} of {} outputs\n", done, outputs);
  }
  std::cout << fmt::format("exact: {} outputs of {} equal the {} model\n", done,
                           name_of(instruction), name_of(model));
  return true;
}

}  // namespace

int probe_command(const ProbeOptions& options) {
  const Target target = Target::inspect(options.device);
  std::cout << target.describe();
  const std::unique_ptr<Device> device = target.open();
  const auto outputs =
      static_cast<int64_t>(options.outputs.value_or(target.info.is_gpu ? 1e7 : 2e5));

  int code = kExitExact;
  for (const Probed instruction : instructions_of(target.info)) {
    if (!options.record.empty()) save_vectors(*device, instruction, options.record);
    const auto model = instruction == Probed::mma ? target.info.mma : target.info.wgmma;
    if (model && !confirm(*device, instruction, *model, outputs)) code = kExitWrong;
    if (!model && code == kExitExact) code = kExitBounded;
  }
  return code;
}

}  // namespace fp8check::harness
