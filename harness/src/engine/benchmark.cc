#include "engine/benchmark.h"

#include <algorithm>

#include "engine/launch_modes.h"
#include "engine/serving.h"

namespace fp8check::harness {
namespace {

constexpr int kSelectionRounds = 5;
constexpr int kUsualRounds = 40;
constexpr double kShortLaunchUs = 50;

/// A short launch varies by a large share of its time, and is cheap to repeat.
std::vector<Timing> time_longer_if_short(Device& device, const std::vector<Launch>& launches,
                                         int rounds) {
  const std::vector<Timing> timings = time_interleaved(device, launches, rounds);
  const bool is_short = timings.front().median_us < kShortLaunchUs;
  return is_short ? time_interleaved(device, launches, 10 * rounds) : timings;
}

bool is_right(const Judgement& judgement) {
  return judgement.verdict == Verdict::exact || judgement.verdict == Verdict::bounded;
}

std::string describe(const std::vector<Path>& paths) {
  std::string text;
  for (const Path& path : paths) text += (text.empty() ? "" : ", ") + to_text(path);
  return text;
}

std::vector<BenchmarkResult> check_and_time(Trial& trial, const Subject& subject,
                                            const std::function<Prepared(const Case&)>& prepare,
                                            const Peer& peer, std::optional<int> rounds,
                                            bool sweep) {
  Device& device = trial.device();
  std::vector<Case> cases{trial.spec()};
  if (sweep && subject.variants) {
    std::ranges::copy(subject.variants(trial.spec(), device.info()), back_inserter(cases));
  }
  std::vector<Launch> launches;
  std::vector<BenchmarkResult> results;
  bool all_right = is_right(peer.judgement);
  for (const Case& variant : cases) {
    const Prepared prepared = prepare(variant);
    if (!results.empty() && !prepared.launches.front()().ok()) continue;  // No such variant.
    launches.push_back(prepared.launches.front());
    const Judgement judgement = check_a_sample(trial, launches.back(), prepared.rules);
    all_right &= is_right(judgement);
    results.push_back(
        {variant, {describe(prepared.paths_taken()), judgement}, {peer.name, peer.judgement}});
  }
  if (!all_right) return results;

  // Each is paired with the peer alone: variants of one kernel would warm each other's
  // instructions.
  for (size_t i = 0; i < results.size(); ++i) {
    const std::vector<Launch> sides{peer.launch, launches[i]};
    const std::vector<Timing> timings = rounds ? time_interleaved(device, sides, *rounds)
                                               : time_longer_if_short(device, sides, kUsualRounds);
    results[i].peer.timing = timings[0];
    results[i].ours.timing = timings[1];
  }
  return results;
}

}  // namespace

Launch fastest_of(Device& device, std::vector<Launch> launches) {
  Launch first = launches.front();
  std::erase_if(launches, [](const Launch& launch) { return !launch().ok(); });
  if (launches.empty()) return first;
  const std::vector<Timing> timings = time_longer_if_short(device, launches, kSelectionRounds);
  return launches[std::ranges::min_element(timings, {}, &Timing::median_us) - timings.begin()];
}

Judgement check_a_sample(Trial& trial, const Launch& launch, const Rules& rules) {
  const Outcome outcome = execute(trial, launch);
  if (outcome.device_lost) throw std::runtime_error(to_text(trial.spec()) + ": " + outcome.detail);
  if (outcome.verdict != Verdict::exact) return {outcome.verdict, "", outcome.detail};
  CallResult result = trial.result();
  result.row_step = kBenchmarkRowStep;
  return trial.spec().operation().judge(result, rules);
}

std::vector<BenchmarkResult> run_benchmark(Device& device, const Subject& subject, const Case& c,
                                           const MakePeer& make_peer, std::optional<int> rounds,
                                           bool sweep) {
  Trial trial(subject.adopt(c), device);
  const auto prepare = [&](const Case& variant) { return subject.prepare(trial.call(variant)); };
  return check_and_time(trial, subject, prepare, make_peer(trial), rounds, sweep);
}

std::vector<BenchmarkResult> run_serving_benchmark(Device& device, const Subject& subject,
                                                   const Subject& peer, const Case& c,
                                                   const std::string& weights,
                                                   std::optional<int> rounds, bool sweep) {
  Trial trial(subject.adopt(c), device);
  const RotatingWeights rotation(trial, weights);
  const Launch theirs = fastest_of(device, rotation.prepare(peer, trial.spec()).launches);
  const auto prepare = [&](const Case& variant) { return rotation.prepare(subject, variant); };
  std::vector<BenchmarkResult> results = check_and_time(
      trial, subject, prepare, {peer.name, theirs, check_a_sample(trial, theirs)}, rounds, sweep);
  for (BenchmarkResult& result : results) {
    for (Candidate* side : {&result.ours, &result.peer}) side->timing.median_us /= rotation.calls();
  }
  return results;
}

}  // namespace fp8check::harness
