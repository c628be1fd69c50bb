#include "engine/check.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "ops/gemm/gemm.h"
#include "ops/gemm/result_file.h"

namespace fp8check::harness {
namespace {

std::string save(const GemmTrial& trial, const std::filesystem::path& path) {
  try {
    std::error_code reported_by_the_write;
    std::filesystem::create_directories(path.parent_path(), reported_by_the_write);
    write_result_file(path, trial.result(), {{"case", to_text(trial.spec())}});
    return fmt::format("saved as {}\n", path.string());
  } catch (const InputError& error) {
    return fmt::format("not saved: {}\n", error.what());
  }
}

Outcome faulted(const Device& device, const std::string& fault) {
  Outcome outcome{{Verdict::wrong, "", "the kernel faulted: " + fault + "\n"}};
  outcome.device_lost = device.info().is_gpu;
  return outcome;
}

constexpr int kRepeats = 4;
constexpr const char* kUnsteady = "It is different on each run, which suggests a race.";

/// Whether further launches, under other schedules, give the bits that were last collected.
bool is_steady(Trial& trial, const Launch& launch, Outcome& outcome) {
  const uint64_t first = trial.digest();
  for (int run = 1; run < kRepeats; ++run) {
    trial.device().seed_schedule(static_cast<uint64_t>(trial.spec().seed) + run);
    outcome = execute(trial, launch);
    if (outcome.verdict != Verdict::exact || trial.digest() != first) return false;
  }
  return true;
}

/// As `execute`, in the case's way of running.
Outcome execute_as_asked(Trial& trial, const Prepared& prepared) {
  const Launch& launch = prepared.launches.front();
  const Way way = trial.spec().way;
  if (way == Way::plain) return execute(trial, launch);

  Device& device = trial.device();
  const GuardedBuffer& input = trial.buffers().front();
  if (way == Way::graph) {
    // It warms up and is captured on zeros, so only a replay that reads anew is right.
    const Matrix real = Matrix::copy_of(input.sent());
    trial.refill(input.name(), Matrix(real.type(), real.rows(), real.cols()));
    Outcome warm_up = execute(trial, launch);
    if (warm_up.verdict != Verdict::exact) return warm_up;
    const Launch graph = prepared.capture ? prepared.capture() : device.capture(launch);
    // Work that strayed from the stream has run already.
    if (const auto fault = device.finish()) return faulted(device, *fault);
    trial.refill(input.name(), real);
    return execute(trial, graph);
  }
  Outcome outcome = execute(trial, launch);
  if (outcome.verdict != Verdict::exact) return outcome;
  if (way == Way::stream) {
    return execute(trial,
                   [&] { return device.launch_behind(launch, input.data(), input.span_bytes()); });
  }
  if (is_steady(trial, launch, outcome) || outcome.verdict != Verdict::exact) return outcome;
  return {{.verdict = Verdict::wrong,
           .detail = "two runs on the same inputs gave different bits\n",
           .diagnosis = kUnsteady}};
}

/// What only further runs can tell of wrong bits.
void diagnose_by_rerunning(Trial& trial, const Launch& launch, Outcome& outcome) {
  const Way way = trial.spec().way;
  const uint64_t as_asked = trial.digest();
  Outcome again = execute(trial, launch);
  const bool same = again.verdict == Verdict::exact && trial.digest() == as_asked;
  const bool unsteady = again.verdict == Verdict::exact && !is_steady(trial, launch, again);
  const bool way_matters = !same && !unsteady;
  if (way_matters && way == Way::stream) {
    outcome.diagnosis = "It does not wait for its stream, so some of its work is on another.";
  } else if (way_matters && way == Way::graph) {
    outcome.diagnosis = "Its graph lacks some work, which is on another stream or on the host.";
  } else if (!same || unsteady) {
    outcome.diagnosis = kUnsteady;
  }
  outcome.device_lost = again.device_lost;
}

Outcome check_once(const Subject& subject, Trial& trial, const std::filesystem::path& save_as) {
  const Prepared prepared = subject.prepare(trial);
  Outcome outcome = execute_as_asked(trial, prepared);
  if (outcome.verdict == Verdict::exact) {
    outcome =
        subject.judge ? subject.judge(subject, trial) : Outcome{trial.judge(prepared.arithmetic)};
    outcome.digest = trial.digest();
  }
  outcome.paths = prepared.paths;
  if (outcome.verdict == Verdict::exact || outcome.digest == 0 || outcome.device_lost)
    return outcome;

  if (!save_as.empty() && trial.spec().operation == Operation::gemm) {
    outcome.detail += save(static_cast<const GemmTrial&>(trial), save_as);
  }
  if (outcome.verdict == Verdict::wrong && subject.is_peer) {
    diagnose_by_rerunning(trial, prepared.launches.front(), outcome);
  }
  return outcome;
}

}  // namespace

Outcome execute(Trial& trial, const Launch& launch) {
  trial.reset();
  const kernels::Status status = launch();
  const std::string message = fmt::format("{} {}\n", status.argument, status.reason);
  Outcome outcome;
  if (const auto fault = trial.device().finish()) {
    outcome = faulted(trial.device(), *fault);
  } else if (status.code == kernels::Status::Code::cuda_error) {
    outcome = {{Verdict::wrong, "", "the launch failed: " + message}};
  } else if (const std::string damage = trial.collect(status.ok()); !damage.empty()) {
    outcome = {{Verdict::wrong, "", damage}};
  } else if (!status.ok()) {
    outcome = {{Verdict::refused, "", message}};
  }
  return outcome;
}

Outcome check(const Subject& subject, Trial& trial) { return check_once(subject, trial, {}); }

Outcome check(const Subject& subject, const Case& c, Device& device,
              const std::filesystem::path& save_as) {
  device.seed_schedule(c.seed);
  Outcome outcome = check_once(subject, *Trial::make(c, device), save_as);
  if (outcome.verdict != Verdict::bounded || c.values == Values::exact) return outcome;

  // The bound may hide a dropped term or a wrong scale. The same call on exact sums cannot.
  Case twin = c;
  make_exact(twin);
  Outcome of_twin = check(subject, twin, device, save_as);
  if (of_twin.verdict != Verdict::wrong) return outcome;
  of_twin.detail =
      "With values=exact scales=pow2, which leave nothing to round:\n" + of_twin.detail;
  return of_twin;
}

}  // namespace fp8check::harness
