#include "engine/launch_modes.h"

#include "device/host_device.h"
#include "engine/watch.h"

namespace fp8check::harness {
namespace {

constexpr int kRepeatedRuns = 4;
constexpr const char* kUnsteady = "It is different on each run, which suggests a race.";

Outcome faulted(const Device& device, const DeviceFault& fault) {
  // Nothing ran, so the device is as good as before.
  if (fault.kind == Failure::launch && device.info().is_gpu) {
    return Outcome::wrong(fault.kind, "the launch failed: " + fault.message + "\n");
  }
  Outcome outcome = Outcome::wrong(fault.kind, "the kernel faulted: " + fault.message + "\n");
  outcome.device_lost = device.info().is_gpu;
  return outcome;
}

std::optional<DeviceFault> run_and_wait(Device& device, const std::function<void()>& kernel) {
  const Watch watch;
  const GuardPageTrap trap;
  kernel();
  return device.finish();
}

/// Whether further launches, under other schedules, give the bits that were last collected.
bool is_steady(Trial& trial, const Launch& launch, Outcome& outcome) {
  const uint64_t first = trial.digest();
  for (int run = 1; run < kRepeatedRuns; ++run) {
    trial.device().seed_schedule(static_cast<uint64_t>(trial.spec()[kSeed]) + run);
    outcome = execute(trial, launch);
    if (outcome.verdict != Verdict::exact || trial.digest() != first) return false;
  }
  return true;
}

/// It warms up and is captured on zeros, so only a replay that reads anew is right.
Outcome execute_from_a_graph(Trial& trial, const Prepared& prepared) {
  const Launch& launch = prepared.launches.front();
  Device& device = trial.device();
  const std::string& input = trial.first_input().spec().name;
  const Matrix& real = trial.inputs().at(input);
  trial.refill(input, Matrix(real.type(), real.rows(), real.cols()));
  Outcome warm_up = execute(trial, launch);
  if (warm_up.verdict != Verdict::exact) return warm_up;
  Launch graph;
  const auto capture = [&] {
    graph = prepared.capture ? prepared.capture() : device.capture(launch);
  };
  // Work that strays from the stream runs at once.
  if (const auto fault = run_and_wait(device, capture)) return faulted(device, *fault);
  trial.refill(input, real);
  return execute(trial, graph);
}

/// Each activation is late in turn, until one changes the bits that were last collected.
Outcome execute_early(Trial& trial, const Launch& launch) {
  const uint64_t on_time = trial.digest();
  Outcome outcome;
  for (const GuardedBuffer* late : trial.activations()) {
    outcome = execute(trial, [&] {
      return trial.device().launch_early(launch, late->data(), late->span_bytes());
    });
    if (outcome.verdict != Verdict::exact || trial.digest() != on_time) break;
  }
  return outcome;
}

}  // namespace

Outcome execute(Trial& trial, const Launch& launch) {
  using Code = LaunchStatus::Code;
  trial.reset();
  LaunchStatus status;
  if (const auto fault = run_and_wait(trial.device(), [&] { status = launch(); })) {
    return faulted(trial.device(), *fault);
  }
  if (status.code == Code::failed || status.code == Code::not_captured) {
    return Outcome::wrong(status.code == Code::failed ? Failure::launch : Failure::graph_capture,
                          "the launch failed: " + status.reason + "\n");
  }
  const std::string damage = trial.collect(status.ok());
  if (!damage.empty()) return Outcome::wrong(Failure::guard, damage);
  return status.ok() ? Outcome() : Outcome::refused(status.reason);
}

Matrices copy_outputs(const Trial& trial) {
  Matrices copies;
  for (const auto& [name, view] : trial.result().outputs) copies[name] = Matrix::copy_of(view);
  return copies;
}

Outcome execute_in_its_mode(Trial& trial, const Prepared& prepared, Matrices& first_run) {
  const LaunchMode mode = trial.spec()[kLaunchMode];
  if (mode == LaunchMode::graph) return execute_from_a_graph(trial, prepared);

  const Launch& launch = prepared.launches.front();
  Outcome outcome = execute(trial, launch);
  if (mode == LaunchMode::plain || outcome.verdict != Verdict::exact) return outcome;
  if (mode == LaunchMode::stream) {
    const GuardedBuffer& input = trial.first_input();
    return execute(trial, [&] {
      return trial.device().launch_behind(launch, input.data(), input.span_bytes());
    });
  }
  if (mode == LaunchMode::dependent) return execute_early(trial, launch);
  first_run = copy_outputs(trial);
  if (is_steady(trial, launch, outcome) || outcome.verdict != Verdict::exact) return outcome;
  outcome = Outcome::wrong(Failure::unsteady, "two runs on the same inputs gave different bits\n");
  outcome.diagnosis = kUnsteady;
  return outcome;
}

void diagnose_by_rerunning(Trial& trial, const Launch& launch, Outcome& outcome) {
  const uint64_t in_its_mode = trial.digest();
  Outcome again = execute(trial, launch);
  const bool ran = again.verdict == Verdict::exact;
  const bool same = ran && trial.digest() == in_its_mode;
  const bool unsteady = ran && !is_steady(trial, launch, again);
  outcome.device_lost = again.device_lost;
  if (same && !unsteady) return;
  // Atomics vary from run to run too, and do not excuse what the numbers have proven.
  if (unsteady && !outcome.diagnosis.empty() && outcome.conjecture.empty()) return;

  outcome.conjecture.clear();
  const LaunchMode mode = unsteady ? LaunchMode::plain : trial.spec()[kLaunchMode];
  if (mode == LaunchMode::stream) {
    outcome.diagnosis = "It does not wait for its stream, so some of its work is on another.";
  } else if (mode == LaunchMode::graph) {
    outcome.diagnosis = "Its graph lacks some work, which is on another stream or on the host.";
  } else if (mode == LaunchMode::dependent) {
    outcome.diagnosis =
        "It does not wait for its stream: it is a dependent launch that reads before "
        "griddepcontrol.wait, or it runs on another.";
  } else {
    outcome.diagnosis = kUnsteady;
  }
}

}  // namespace fp8check::harness
