#include "engine/check.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "engine/launch_modes.h"
#include "engine/misreadings.h"
#include "engine/watch.h"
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

Outcome judge(const Subject& subject, const Trial& trial, const CallResult& result,
              const Rules& rules) {
  const Rerun rerun = [&](const Case& c, Matrices inputs) {
    const Detour detour(to_text(c));
    Trial other(c, trial.device(), std::move(inputs));
    Outcome ran = execute(other, other.prepare(subject).launches.front());
    if (ran.verdict == Verdict::exact) ran.outputs = copy_outputs(other);
    return ran;
  };
  Outcome outcome = subject.judge ? subject.judge(result, rerun)
                                  : Outcome{subject.operation->judge(result, rules)};
  if (outcome.verdict == Verdict::wrong && outcome.failure == Failure::none) {
    outcome.failure = Failure::wrong_bits;
  }
  outcome.digest = trial.digest();
  return outcome;
}

/// Two runs may differ if each is exact under an Arithmetic whose order is open.
std::optional<Outcome> excuse_unsteadiness(const Subject& subject, const Trial& trial,
                                           const Matrices& first_run, const Rules& rules) {
  CallResult result = trial.result();
  result.purpose = Purpose::one_of_many;
  const auto is_excused = [](const Outcome& run) {
    return run.verdict == Verdict::exact && run.order_is_open;
  };
  const Outcome later = judge(subject, trial, result, rules);
  if (!is_excused(later)) return std::nullopt;
  for (const auto& [name, values] : first_run) result.outputs[name] = values;
  return is_excused(judge(subject, trial, result, rules)) ? std::optional(later) : std::nullopt;
}

/// The same case on sums that leave nothing to round, as far as the subject's domain has one.
std::optional<Case> exact_twin(const Subject& subject, const Case& c) {
  const std::string broken = subject.terms_broken_by(c);
  Case twin = c;
  make_exact(twin);
  if (subject.terms_broken_by(twin) != broken && twin.find(kScales.name) != nullptr)
    twin.set(kScales, ScaleValues::one);
  return subject.terms_broken_by(twin) == broken ? std::optional(twin) : std::nullopt;
}

}  // namespace

Outcome check(const Subject& subject, Trial& trial, const Keep& keep) {
  const Prepared prepared = trial.prepare(subject);
  Matrices first_run;
  Outcome outcome = execute_in_its_mode(trial, prepared, first_run);
  const bool has_outputs = outcome.verdict == Verdict::exact;
  if (has_outputs && keep.judgement) {
    outcome = judge(subject, trial, trial.result(), prepared.rules);
  }
  if (outcome.failure == Failure::unsteady && !has_outputs && subject.is_peer) {
    outcome = excuse_unsteadiness(subject, trial, first_run, prepared.rules).value_or(outcome);
  }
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
  if (outcome.failure == Failure::wrong_bits &&
      (outcome.diagnosis.empty() || !outcome.conjecture.empty())) {
    // Poison that was read and passed on looks like poison that was left. The other poison tells.
    if (const Diagnosis found = diagnose_misreading(trial.result(), prepared.rules))
      (outcome.conjecture == kUnwritten ? Diagnosis() : found).attach_to(outcome);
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
  const bool has_leeway = outcome.verdict == Verdict::bounded ||
                          (outcome.verdict == Verdict::exact && outcome.order_is_open);
  if (!has_leeway || c[kValues] == Values::exact || c.operation().has_no_single_answer)
    return outcome;

  // The bound, or an open order, may hide a dropped term or a wrong scale. The same call on exact
  // sums cannot.
  const std::optional<Case> twin = exact_twin(subject, c);
  if (!twin) return outcome;
  Outcome of_twin = check_once(*twin);
  if (of_twin.verdict != Verdict::wrong) return outcome;
  const bool is_unscaled =
      twin->find(kScales.name) != nullptr && (*twin)[kScales] == ScaleValues::one;
  of_twin.detail.insert(0,
                        fmt::format("With values=exact scales={}, which leave nothing to round:\n",
                                    is_unscaled ? "one" : "pow2"));
  return of_twin;
}

}  // namespace fp8check::harness
