// `fp8check sanitize`.
#include "cli/sanitizer/sanitize.h"

#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "adapters/plugin.h"
#include "base/errors.h"
#include "base/text.h"
#include "cli/commands.h"
#include "engine/target.h"
#include "ops/registry.h"
#include "record/origin.h"
#include "record/replay_line.h"
#include "report/recorder.h"
#include "report/summary.h"

namespace fp8check::harness {
namespace {

/// The cases may have the keys of their kernels.
std::vector<std::string> plugins_in(const std::vector<std::string>& replay_arguments) {
  constexpr std::string_view kJoined = "--plugin=";
  std::vector<std::string> paths;
  for (size_t i = 0; i < replay_arguments.size(); ++i) {
    const std::string& word = replay_arguments[i];
    if (word.starts_with(kJoined)) paths.push_back(word.substr(kJoined.size()));
    if (i > 0 && replay_arguments[i - 1] == "--plugin") paths.push_back(word);
  }
  return paths;
}

SanitizerPlan plan_of(const SanitizeOptions& options) {
  SanitizerPlan plan{
      .command = {find_compute_sanitizer(),
                  {std::filesystem::read_symlink("/proc/self/exe"), "replay", "--device", "cuda"}},
      .tools = options.tools,
      .suppressions = Suppressions(options.suppressions),
      .jobs = options.jobs};
  std::vector<std::string>& replay = plan.command.replay;
  std::ranges::copy(options.replay_arguments, back_inserter(replay));
  const auto is_timeout = [](const std::string& word) { return word.starts_with("--timeout"); };
  if (std::ranges::none_of(replay, is_timeout)) replay.emplace_back("--timeout=300");
  return with_defaults(plan);
}

}  // namespace

int sanitize_command(const SanitizeOptions& options) {
  const std::vector<Case> cases =
      read_cases(options.cases, load_plugins(plugins_in(options.replay_arguments), false));
  SanitizerPlan plan = plan_of(options);
  Recorder recorder(options.json, options.junit, options.known_failures);
  const Target target = Target::inspect({DeviceChoice::Kind::cuda});
  if (plan.command.sanitizer.empty()) {
    std::cerr << "fp8check: compute-sanitizer is neither on the PATH nor in $CUDA_HOME/bin\n";
    return kExitNoGpu;
  }
  std::cout << target.describe() << std::endl;

  plan.progress = [&](const std::vector<Entry>& finished, const Record& so_far) {
    for (const Entry& entry : finished) {
      if (!entry.failed()) continue;
      std::cout << replay_line(so_far.machine, entry.line, entry) << "\n"
                << printable(entry.judgement.detail + entry.judgement.diagnosis) << std::endl;
    }
    std::cerr << fmt::format("... {} in {:.0f} s\n", counted(so_far.cases.size(), "case"),
                             so_far.seconds);
    if (recorder.takes_checkpoints()) recorder.save(so_far);
  };
  Record heading = begin_record(target.info);
  heading.parts = {
      {.source = fmt::format("{} under {}", options.cases, fmt::join(plan.tools, ", "))}};
  const Record record = sanitize(cases, plan, heading);

  std::cout << "\n" << verdict_table(record) << "\n";
  for (const NotRun& item : record.not_run) std::cout << "skipped " << item.what << "\n";
  return recorder.conclude(record, std::cout);
}

}  // namespace fp8check::harness
