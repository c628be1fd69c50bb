#include "engine/benchmark.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/check.h"
#include "ops/gemm/gemm.h"
#include "ops/linear/bf16_peer.h"

namespace fp8check::harness {
namespace {

/// One row in this many is checked. It is a prime below any tile's height, so every tile is
/// sampled.
constexpr int64_t kRowStep = 61;
constexpr int kSelectionRounds = 5;

const Subject& subject_for(const Case& c, const DeviceInfo& device) {
  if (!c.kernel.empty()) return find_subject(c.kernel);
  if (c.operation != Operation::gemm) return find_subject(name_of(c.operation));
  return find_subject(device.has_wgmma() ? "gemm_hopper" : "gemm_portable");
}

Judgement check_once(Trial& trial, const Launch& launch,
                     const std::optional<Arithmetic>& declared) {
  Outcome outcome = execute(trial, launch);
  if (outcome.device_lost) throw std::runtime_error(to_text(trial.spec()) + ": " + outcome.detail);
  if (outcome.verdict != Verdict::exact) return {outcome.verdict, "", outcome.detail};
  trial.sample_rows(kRowStep);
  return trial.judge(declared);
}

bool is_right(const Judgement& judgement) {
  return judgement.verdict == Verdict::exact || judgement.verdict == Verdict::bounded;
}

/// Read plus written.
double bytes_moved(const Case& c) {
  const int copies = c.operation == Operation::amax ? 0 : c.transpose == Transpose::also ? 2 : 1;
  return static_cast<double>(c.rows * c.cols) * (reference::bytes_of(c.x.type) + copies);
}

Launch fastest_of(Device& device, std::vector<Launch> launches) {
  Launch first = launches.front();
  std::erase_if(launches, [](const Launch& launch) { return !launch().ok(); });
  if (launches.empty()) return first;
  const std::vector<Timing> timings = time_interleaved(device, launches, kSelectionRounds);
  return launches[std::ranges::min_element(timings, {}, &Timing::median_us) - timings.begin()];
}

/// BF16 has no model here, so this only shows that the peer does the same job: a diagonal of each
/// output is within its rounding of the product.
Judgement check_bf16(Trial& trial, const Launch& launch, const std::vector<Bf16Product>& products) {
  const Outcome outcome = execute(trial, launch);
  if (outcome.verdict != Verdict::exact) return {outcome.verdict, "", outcome.detail};
  for (const Bf16Product& product : products) {
    const MatrixView out = trial.output(product.output);
    for (int64_t i = 0; i < std::max(out.rows, out.cols); i += kRowStep) {
      double sum = 0;
      double mass = 0;
      for (int64_t k = 0; k < product.a.cols; ++k) {
        const double term = double{product.a(i % out.rows, k)} * product.b(i % out.cols, k);
        sum += term;
        mass += std::abs(term);
      }
      if (std::abs(out(i % out.rows, i % out.cols) - sum) <=
          0x1p-7 * std::abs(sum) + 0x1p-14 * mass) {
        continue;
      }
      return {Verdict::wrong, "", product.output + " is not the BF16 product\n"};
    }
  }
  return {Verdict::bounded};
}

/// Each product with the fastest of its algorithms, one after another.
Launch bf16_linear(Device& device, const std::vector<Bf16Product>& products) {
  std::vector<Launch> steps(products.size());
  std::ranges::transform(products, steps.begin(), [&](const Bf16Product& product) {
    return fastest_of(device, product.algorithms);
  });
  return [steps] {
    for (const Launch& step : steps) {
      if (const kernels::Status status = step(); !status.ok()) return status;
    }
    return kernels::Status{};
  };
}

/// Each way to divide a GEMM that is worth a try. A split pays only if tiles are scarce.
std::vector<Case> variants_of(const Case& c, const Domain& domain, const DeviceInfo& device) {
  std::vector<Case> variants;
  for (const Tile& tile : domain.tiles) {
    const int64_t tiles = reference::ceil_div(c.m, tile.m) * reference::ceil_div(c.n, tile.n);
    if (tiles > 8 * int64_t{device.multiprocessors} && tile.n < 128) continue;
    Case variant = c;
    variant.tile_m = tile.m;
    variant.tile_n = tile.n;
    variant.split = 1;
    for (const Multicast multicast : {Multicast::b, Multicast::a, Multicast::none}) {
      variant.multicast = multicast;
      if (domain.multicasts || multicast == Multicast::none) variants.push_back(variant);
    }
    while (++variant.split <= tile.max_split && tiles * variant.split <= device.multiprocessors) {
      variants.push_back(variant);
    }
  }
  return variants;
}

}  // namespace

std::vector<RaceResult> run_race(Device& device, const Race& race, int rounds, bool sweep) {
  const Subject& subject = subject_for(race.ours, device.info());
  const std::unique_ptr<Trial> trial = Trial::make(race.ours, device);

  // Where the cases are the same, both sides use the very same buffers.
  std::unique_ptr<Trial> own_trial;
  Contestant peer{race.peer ? "cuBLASLt" : "device copy"};
  std::vector<Launch> launches;
  if (race.peer) {
    if (*race.peer != race.ours) own_trial = Trial::make(*race.peer, device);
    Trial& theirs = own_trial ? *own_trial : *trial;
    launches.push_back(fastest_of(device, find_subject("cublaslt").prepare(theirs).launches));
    peer.judgement = check_once(theirs, launches.front(), std::nullopt);
  } else if (multiplies(race.ours.operation)) {
    const std::vector<Bf16Product> products = bf16_products(static_cast<LinearTrial&>(*trial));
    launches.push_back(bf16_linear(device, products));
    peer = {"cuBLASLt in BF16", check_bf16(*trial, launches.front(), products)};
  } else {
    launches.push_back(device_copy(device, static_cast<size_t>(bytes_moved(race.ours) / 2)));
  }

  std::vector<Case> entrants{race.ours};
  const bool is_gemm = race.ours.operation == Operation::gemm;
  if (sweep && is_gemm)
    std::ranges::copy(variants_of(race.ours, subject.domain, device.info()),
                      back_inserter(entrants));
  std::vector<RaceResult> results;
  bool all_right = is_right(peer.judgement);
  for (const Case& entrant : entrants) {
    if (is_gemm) static_cast<GemmTrial&>(*trial).retune(entrant);
    const Prepared prepared = subject.prepare(*trial);
    if (!results.empty() && !prepared.launches.front()().ok()) continue;  // No such variant.
    launches.push_back(prepared.launches.front());
    const Judgement judgement = check_once(*trial, launches.back(), prepared.arithmetic);
    all_right &= is_right(judgement);
    results.push_back({{race.suite, entrant, race.peer},
                       {fmt::format("{}", fmt::join(prepared.paths, ", ")), judgement},
                       peer});
  }
  if (!all_right) return results;

  // Each is paired with the peer alone: variants of one kernel would warm each other's
  // instructions.
  for (size_t i = 0; i < results.size(); ++i) {
    const std::vector<Timing> timings =
        time_interleaved(device, {launches[0], launches[i + 1]}, rounds);
    results[i].peer.timing = timings[0];
    results[i].ours.timing = timings[1];
  }
  return results;
}

}  // namespace fp8check::harness
