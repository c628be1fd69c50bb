#include "check/check.h"

#include <fmt/core.h>

#include "check/gemm_trial.h"
#include "errors.h"
#include "files/result_file.h"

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

}  // namespace

Outcome execute(Trial& trial, const Launch& launch) {
  trial.reset();
  const kernels::Status status = launch();
  const std::string message = fmt::format("{} {}\n", status.argument, status.reason);
  Outcome outcome;
  if (const auto fault = trial.device().finish()) {
    outcome = {{Verdict::wrong, "", "the kernel faulted: " + *fault + "\n"}};
    outcome.device_lost = trial.device().info().is_gpu;
  } else if (status.code == kernels::Status::Code::cuda_error) {
    outcome = {{Verdict::wrong, "", "the launch failed: " + message}};
  } else if (const std::string damage = trial.collect(status.ok()); !damage.empty()) {
    outcome = {{Verdict::wrong, "", damage}};
  } else if (!status.ok()) {
    outcome = {{Verdict::refused, "", message}};
  }
  return outcome;
}

Outcome check(const Subject& subject, Trial& trial) {
  const Prepared prepared = subject.prepare(trial);
  Outcome outcome = execute(trial, prepared.launches.front());
  outcome.paths = prepared.paths;
  if (outcome.verdict != Verdict::exact) return outcome;
  static_cast<Judgement&>(outcome) = trial.judge(prepared.arithmetic);
  outcome.digest = trial.digest();
  return outcome;
}

Outcome check(const Subject& subject, const Case& c, Device& device,
              const std::filesystem::path& save_as) {
  device.seed_schedule(c.seed);
  const std::unique_ptr<Trial> trial = Trial::make(c, device);
  Outcome outcome = check(subject, *trial);
  const bool misjudged = outcome.verdict != Verdict::exact && outcome.digest != 0;
  if (misjudged && !save_as.empty() && c.operation == Operation::gemm) {
    outcome.detail += save(static_cast<const GemmTrial&>(*trial), save_as);
  }
  return outcome;
}

}  // namespace fp8check::harness
