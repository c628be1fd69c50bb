#include "cli/selftest/hunt.h"

#include <fmt/core.h>

#include "engine/campaign.h"

namespace fp8check::harness {
namespace {

constexpr Seconds kTimeout{20};
/// As `fp8check run` has it on the emulator.
constexpr double kMaxWork = 3e7;

/// A hunt has one job out at a time, so its count does not depend on the number of workers.
std::optional<Job> next_job(const Hunt& hunt, const Target& target, const HuntOptions& options) {
  if (hunt.control || (!hunt.catcher && hunt.cases == options.max_cases)) return std::nullopt;
  if (hunt.catcher) return Job{0, &control_subject(*hunt.fault), hunt.catcher->job.spec};
  Job job = generate_job({&find_subject(hunt.fault->kernel)}, target.info, options.seed, hunt.cases,
                         kMaxWork);
  job.subject = &faulty_subject(*hunt.fault);
  job.spec.kernel = job.subject->name;
  return job;
}

void note(Hunt& hunt, const Finished& finished) {
  if (hunt.catcher) {
    hunt.control = finished.outcome;
    return;
  }
  ++hunt.cases;
  if (finished.outcome.verdict == Verdict::wrong) hunt.catcher = finished;
}

}  // namespace

const Subject& faulty_subject(const PlantedFault& fault) {
  return find_subject(fmt::format("{}+{}", fault.kernel, fault.name));
}

const Subject& control_subject(const PlantedFault& fault) {
  return find_subject(fmt::format("{}+{}", fault.kernel, kNothingPlanted));
}

std::vector<Hunt> hunt(const Target& target, const std::vector<const PlantedFault*>& faults,
                       const HuntOptions& options) {
  std::vector<Hunt> hunts;
  for (const PlantedFault* fault : faults) {
    hunts.emplace_back().fault = fault;
    faulty_subject(*fault);  // Subjects must exist before the first worker does.
    control_subject(*fault);
  }

  WorkerPool pool(target, options.workers, kTimeout);
  const auto advance = [&](int64_t index) {
    std::optional<Job> job = next_job(hunts[index], target, options);
    if (!job) return;
    job->index = index;
    pool.submit(*job);
  };
  for (int64_t started = 0; started < std::ssize(hunts) || !pool.is_idle();) {
    if (started < std::ssize(hunts) && pool.has_room()) {
      advance(started++);
    } else if (const std::optional<Finished> finished = pool.poll()) {
      note(hunts[finished->job.index], *finished);
      advance(finished->job.index);
    }
  }
  return hunts;
}

std::string_view check_behind(const Outcome& outcome) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 14> kSigns{{
      {"race: ", "race"},
      {"has exited", "race"},
      {"nothing has written", "unwritten read"},
      {"deadlock", "deadlock"},
      {"diverge", "divergence"},
      {"mbarrier", "mbarrier misuse"},
      {"misaligned", "alignment"},
      {"out-of-bounds", "bounds"},
      {"wrong stream", "stream"},
      {"in a graph", "graph capture"},
      {"launch", "launch"},
      {"was overwritten", "guard"},
      {"differ from", "wrong bits"},
      {"it hung", "hang"},
  }};
  for (const auto& [sign, check] : kSigns) {
    if (outcome.detail.find(sign) != std::string::npos) return check;
  }
  return "crash";
}

}  // namespace fp8check::harness
