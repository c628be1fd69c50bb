// Checking every element is costly, so a candidate must first do well on a few witnesses. These
// start as a spread sample, and gain the elements that each fully checked candidate got wrong.
#include "judge/search.h"

#include <algorithm>
#include <deque>
#include <set>

#include "base/random.h"
#include "judge/heartbeat.h"

namespace fp8check::harness {
namespace {

using reference::ceil_div;
using reference::kBlock;
using reference::ScaleOrder;

constexpr int64_t kSampleSize = 48;
constexpr int64_t kMaxSlices = 256;
/// Rows are compared about this many elements at a time, which bounds memory and allows early
/// stops.
constexpr int64_t kBandElements = 1 << 21;

/// Each way to cut K that gives its own slices, the fewest first.
std::vector<Arithmetic> splits_for(int64_t k) {
  std::vector<Arithmetic> found;
  std::set<int64_t> lengths;
  for (int64_t slices = 1; slices <= kMaxSlices; ++slices) {
    // cuBLASLt cuts block-scaled products at multiples of 512.
    for (const int64_t unit : {kBlock, 4 * kBlock}) {
      const Arithmetic split{.slices = slices, .slice_unit = unit};
      if (lengths.insert(std::min(split.slice_length(k), k)).second) found.push_back(split);
    }
  }
  return found;
}

/// Each way to walk K that gives its own bits on this problem, the simplest first.
std::vector<Arithmetic> accumulations_for(const GemmProblem& problem) {
  std::vector<Arithmetic> found;
  for (Arithmetic candidate : splits_for(problem.k())) {
    const int64_t length = std::min(candidate.slice_length(problem.k()), problem.k());
    for (const reference::Instruction instruction : reference::kAllInstructions) {
      // An F64 sum rounds once, wherever it was cut.
      const bool is_f64 = instruction == reference::Instruction::f64;
      for (const int64_t promotion :
           {0, 128, 32, 64, 256, 512, 1024, 2048, 4096, 96, 160, 192, 384}) {
        const bool usual = promotion == 0 || 256 % promotion == 0;
        const bool same_as_fast = promotion >= length && promotion > 0 && !problem.c;
        const bool possible =
            problem.block_scales ? promotion > 0 && kBlock % promotion == 0 : !same_as_fast;
        candidate.instruction = instruction;
        candidate.promotion = promotion;
        if (is_f64 && (candidate.slices > 1 || promotion != (problem.block_scales ? kBlock : 0)))
          continue;
        if (possible && (usual || candidate.slices == 1)) found.push_back(candidate);
      }
    }
  }
  for (const auto plain : {reference::Instruction::f32, reference::Instruction::f64}) {
    if (!problem.block_scales) found.push_back({.instruction = plain, .keeps_minus_zero = true});
  }
  return found;
}

bool has_a_zero(const ProductResult& result) {
  for (int64_t row = 0; row < result.batch * result.out.rows; ++row) {
    for (int64_t col = 0; col < result.out.cols; ++col) {
      if (result.out(row, col) == 0) return true;
    }
  }
  return false;
}

class Search {
 public:
  /// Unless it `settles_for_less`, one witness is enough to turn a candidate away.
  Search(const ProductResult& result, bool settles_for_less)
      : result_(result), settles_for_less_(settles_for_less) {
    const int64_t count = std::min(kSampleSize, result.elements());
    Random random(0);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index =
          random.between(i * result.elements() / count, (i + 1) * result.elements() / count - 1);
      add_witness(index / result.out.cols, index % result.out.cols);
    }
    if (settles_for_less) misses_to_beat_ = count / 4 + 1;
  }

  /// Tries each order of scales on one accumulation. Returns whether one of them is exact.
  bool try_accumulation(Arithmetic candidate) {
    heartbeat();
    for (Witness& witness : witnesses_) witness.sum.reset();
    const bool scaled = result_.problem.scale_a || result_.problem.scale_b;
    for (const bool fused : {true, false}) {
      for (const auto order : {ScaleOrder::product, ScaleOrder::b_then_a, ScaleOrder::a_then_b}) {
        if (!scaled && order != ScaleOrder::product) continue;
        candidate.fused = fused;
        candidate.scale_order = order;
        if (try_candidate(candidate)) return true;
      }
    }
    return false;
  }

  [[nodiscard]] const std::optional<Fit>& best() const { return best_; }

 private:
  struct Witness {
    ProductResult item;
    int64_t row;
    int64_t col;
    std::optional<float> sum;  ///< Under the accumulation being tried.
  };

  void add_witness(int64_t batch_row, int64_t col) {
    const int64_t rows = result_.out.rows;
    witnesses_.push_front({result_.item(batch_row / rows), batch_row % rows, col, {}});
  }

  /// The witnesses that `candidate` gets wrong, counted as far as `enough`.
  int64_t count_misses(const Arithmetic& candidate, int64_t enough) {
    int64_t misses = 0;
    for (Witness& w : witnesses_) {
      const GemmProblem& problem = w.item.problem;
      if (!w.sum || problem.block_scales) w.sum = accumulate(problem, candidate, w.row, w.col);
      const uint32_t bits = finish(problem, candidate, *w.sum, w.row, w.col);
      if (!same_value(problem.out_type, bits, w.item.out.bits(w.row, w.col)) && ++misses >= enough)
        break;
    }
    return misses;
  }

  bool try_candidate(const Arithmetic& candidate) {
    // An exact candidate misses no witness, so this never turns one away.
    if (count_misses(candidate, misses_to_beat_) >= misses_to_beat_) return false;
    const int64_t to_beat = best_ ? best_->rest.count() : result_.elements() + 1;
    const Mismatches rest = mismatches_under(result_, candidate, to_beat);
    if (rest.count() < to_beat) best_ = Fit{candidate, rest};
    if (rest.count() == 0) return true;

    for (const Mismatches::Element& element : rest.first()) {
      if (std::ranges::find(known_, std::pair(element.row, element.col)) != known_.end()) continue;
      known_.emplace_back(element.row, element.col);
      add_witness(element.row, element.col);
    }
    for (Witness& witness : witnesses_) witness.sum.reset();
    if (!settles_for_less_) return false;
    misses_to_beat_ = count_misses(best_->arithmetic, std::ssize(witnesses_));
    for (Witness& witness : witnesses_) witness.sum.reset();
    return false;
  }

  const ProductResult& result_;
  bool settles_for_less_;
  std::deque<Witness> witnesses_;
  std::vector<std::pair<int64_t, int64_t>> known_;
  std::optional<Fit> best_;
  int64_t misses_to_beat_ = 1;
};

}  // namespace

Mismatches mismatches_under(const ProductResult& result, const Arithmetic& arithmetic,
                            int64_t enough) {
  const int64_t rows = result.out.rows;
  const int64_t band =
      ceil_div(kBandElements, std::max<int64_t>(result.out.cols, 1) * kBlock) * kBlock;
  Mismatches found(result.out.type, rows, result.out.cols, result.batch);
  for (int64_t index = 0; index < result.batch; ++index) {
    for (int64_t first = 0; first < rows; first += band) {
      if (found.count() >= enough) return found;
      const ProductResult part =
          result.item(index).select_rows(first, std::min(band, rows - first));
      found.compare(gemm(part.problem, arithmetic), part.out, index * rows + first);
    }
  }
  return found;
}

std::optional<Fit> find_arithmetic(const ProductResult& result) {
  const std::vector<Arithmetic> accumulations = accumulations_for(result.problem);
  Search exact(result, false);
  for (const Arithmetic& accumulation : accumulations) {
    if (exact.try_accumulation(accumulation)) return exact.best();
  }
  // Starting from -0 changes only the signs of zeros.
  if (has_a_zero(result)) {
    for (Arithmetic accumulation : accumulations) {
      accumulation.keeps_minus_zero = true;
      if (exact.try_accumulation(accumulation)) return exact.best();
    }
  }
  // Each try now costs a dozen times as much, so only FP8 instructions are tried with a split.
  Search near(result, true);
  for (const Arithmetic& accumulation : accumulations) {
    const bool is_fp8 = std::ranges::count(reference::kInstructions, accumulation.instruction) > 0;
    if (is_fp8 || accumulation.slices == 1) near.try_accumulation(accumulation);
  }
  return near.best();
}

}  // namespace fp8check::harness
