#include "engine/check.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "engine/launch_modes.h"
#include "model/result_file.h"

namespace fp8check::harness {
namespace {

std::string save(const CallResult& result, const std::filesystem::path& path) {
  try {
    std::error_code reported_by_the_write;
    std::filesystem::create_directories(path.parent_path(), reported_by_the_write);
    write_result_file(path, result);
    return fmt::format("saved as {}\n", path.string());
  } catch (const InputError& error) {
    return fmt::format("not saved: {}\n", error.what());
  }
}

Matrices copy_outputs(const Trial& trial) {
  Matrices copies;
  for (const auto& [name, view] : trial.result().outputs) copies[name] = Matrix::copy_of(view);
  return copies;
}

Outcome judge(const Subject& subject, const Trial& trial, const Rules& rules) {
  const Rerun rerun = [&](const Case& c, Matrices inputs) {
    Trial other(c, trial.device(), std::move(inputs));
    Outcome ran = execute(other, other.prepare(subject).launches.front());
    if (ran.verdict == Verdict::exact) ran.outputs = copy_outputs(other);
    return ran;
  };
  Outcome outcome =
      subject.judge ? subject.judge(trial.result(), rerun) : Outcome{trial.judge(rules)};
  if (outcome.verdict == Verdict::wrong && outcome.failure == Failure::none) {
    outcome.failure = Failure::wrong_bits;
  }
  outcome.digest = trial.digest();
  return outcome;
}

}  // namespace

Outcome check(const Subject& subject, Trial& trial, const Keep& keep) {
  const Prepared prepared = trial.prepare(subject);
  Outcome outcome = execute_in_its_mode(trial, prepared);
  const bool has_outputs = outcome.verdict == Verdict::exact;
  if (has_outputs) outcome = judge(subject, trial, prepared.rules);
  if (has_outputs && keep.outputs) outcome.outputs = copy_outputs(trial);
  outcome.paths = prepared.paths_taken();
  if (prepared.jit_after_launch) outcome.jit = prepared.jit_after_launch();
  if (outcome.verdict == Verdict::wrong || outcome.verdict == Verdict::bounded) {
    for (const Tuned& tuned : outcome.jit.tuned) {
      outcome.detail += fmt::format("{} ran with {}\n", tuned.name, tuned.text);
    }
  }
  for (ErrorMap& map : outcome.maps) {
    map.tile_rows = prepared.tile.rows;
    map.tile_cols = prepared.tile.cols;
  }
  if (outcome.verdict == Verdict::exact || !has_outputs || outcome.device_lost) return outcome;

  if (!keep.failure_as.empty() && subject.operation->read_result) {
    outcome.detail += save(trial.result(), keep.failure_as);
  }
  if (outcome.verdict == Verdict::wrong && subject.is_peer) {
    diagnose_by_rerunning(trial, prepared.launches.front(), outcome);
  }
  return outcome;
}

Outcome check(const Subject& subject, const Case& c, Device& device, const Keep& keep) {
  const auto check_once = [&](const Case& one) {
    device.seed_schedule(one[kSeed]);
    Trial trial(one, device);
    return check(subject, trial, keep);
  };
  Outcome outcome = check_once(c);
  if (outcome.verdict != Verdict::bounded || c[kValues] == Values::exact) return outcome;

  // The bound may hide a dropped term or a wrong scale. The same call on exact sums cannot.
  Case twin = c;
  make_exact(twin);
  Outcome of_twin = check_once(twin);
  if (of_twin.verdict != Verdict::wrong) return outcome;
  of_twin.detail.insert(0, "With values=exact scales=pow2, which leave nothing to round:\n");
  return of_twin;
}

}  // namespace fp8check::harness
