// Runs one benchmark: checks our kernel's result and its peer's, then times them side by side.
#pragma once

#include <optional>

#include "device/timer.h"
#include "engine/trial.h"

namespace fp8check::harness {

/// In a benchmark, one row in this many is checked. It is a prime below any tile's height, so every
/// tile is sampled.
inline constexpr int64_t kBenchmarkRowStep = 61;

/// What our kernel is timed against.
struct Peer {
  std::string name;
  Launch launch;
  Judgement judgement = {};
  std::shared_ptr<Trial> trial = {};  ///< Unless it runs on our kernel's buffers.
};

using MakePeer = std::function<Peer(Trial& ours)>;

struct Candidate {
  std::string name;  ///< The peer's name, or the paths that our kernel took.
  Judgement judgement = {};
  Timing timing = {};  ///< Zero unless every result was right.
};

struct BenchmarkResult {
  Case spec;
  Candidate ours;
  Candidate peer;

  [[nodiscard]] bool timed() const { return ours.timing.median_us > 0; }
  [[nodiscard]] double ratio() const { return peer.timing.median_us / ours.timing.median_us; }
};

/// Without `rounds`, a short launch gets more of them than a long one. With `sweep`, each of the
/// subject's variants gets a further result.
std::vector<BenchmarkResult> run_benchmark(Device& device, const Subject& subject, const Case& c,
                                           const MakePeer& make_peer, std::optional<int> rounds,
                                           bool sweep);

/// The same, with both sides back to back over copies of the input `weights`. Times are of one
/// call.
std::vector<BenchmarkResult> run_serving_benchmark(Device& device, const Subject& subject,
                                                   const Subject& peer, const Case& c,
                                                   const std::string& weights,
                                                   std::optional<int> rounds, bool sweep);

// For making peers.
Launch fastest_of(Device& device, std::vector<Launch> launches);
/// Runs it once, and judges a sample of its rows.
Judgement check_a_sample(Trial& trial, const Launch& launch, const Rules& rules = {});

}  // namespace fp8check::harness
