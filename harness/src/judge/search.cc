// Checking every element is costly, so a candidate must first do well on a few witnesses. These
// start as a spread sample, and gain the elements that each fully checked candidate got wrong.
#include "judge/search.h"

#include <algorithm>
#include <cmath>
#include <list>
#include <set>
#include <utility>

#include "base/element_type.h"
#include "base/random.h"
#include "judge/candidates.h"
#include "judge/heartbeat.h"

namespace fp8check::harness {
namespace {

using reference::ceil_div;
using reference::kBlock;
using reference::Match;

constexpr int64_t kSampleSize = 48;
/// Rows are compared about this many elements at a time, which bounds memory and allows early
/// stops.
constexpr int64_t kBandElements = 1 << 21;
/// Up to this many multiplications, it does not pay to stop early.
constexpr int64_t kSmallWork = 1 << 24;
/// The nearest Arithmetic is chosen on as many rows as make this many multiplications.
constexpr int64_t kNearestWork = 1 << 27;
/// To look in vain for an order of many slices takes milliseconds, so a search does so this often.
constexpr int kLongSearches = 16;
/// Up to here, a witness that was found to be hard does not count against a candidate.
constexpr size_t kMostInDoubt = 6;

int64_t multiplications_in(const ProductResult& result) {
  return result.elements() * result.problem.k();
}

class Witnesses {
 public:
  explicit Witnesses(const ProductResult& result) : result_(result) {
    const int64_t count = std::min(kSampleSize, result.elements());
    Random random(0);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index =
          random.between(i * result.elements() / count, (i + 1) * result.elements() / count - 1);
      add(index / result.out.cols, index % result.out.cols);
    }
  }

  [[nodiscard]] int64_t size() const { return std::ssize(all_); }

  /// Until the next call, every candidate must walk K as `walk` does.
  void start(const Arithmetic& walk) {
    walk_ = walk;
    for (Witness& witness : all_) witness.totals.clear();
  }

  void learn_from(const Mismatches& rest) {
    for (const Mismatches::Element& element : rest.first()) {
      if (std::ranges::count(learnt_, std::pair(element.row, element.col)) > 0) continue;
      learnt_.emplace_back(element.row, element.col);
      add(element.row, element.col);
    }
  }

  /// Those that `candidate` gets wrong, counted as far as `enough`.
  int64_t count_misses(const Arithmetic& candidate, int64_t enough) {
    int64_t misses = 0;
    for (Witness& witness : all_) {
      if (match(witness, candidate, false) != Match::yes && ++misses >= enough) break;
    }
    return misses;
  }

  /// Undecided if it does so badly that candidates much like it will fail too.
  Match match_all(const Arithmetic& candidate) {
    std::vector<std::list<Witness>::iterator> in_doubt;
    int64_t seen = 0;
    int64_t doubts = 0;
    const auto turned_away_by = [&](auto witness) {
      witness->is_hard = true;
      all_.splice(all_.begin(), all_, witness);
      return Match::no;
    };
    for (auto witness = all_.begin(); witness != all_.end(); ++witness) {
      const Match found = match(*witness, candidate, false);
      if (found == Match::no) return turned_away_by(witness);
      if (found == Match::undecided) in_doubt.push_back(witness);
      if (witness->is_hard && in_doubt.size() < kMostInDoubt) continue;
      // What atomics really gave is seldom the sum of a rare order.
      doubts += found == Match::undecided ? 1 : 0;
      if (doubts > 4 + ++seen / 3) return Match::undecided;
    }
    std::optional<std::list<Witness>::iterator> missed;
    const bool is_long = candidate.slices > 8;
    for (const auto witness : in_doubt) {
      // One with few doubts is likely to be right, and gets its search for longer.
      if (is_long && long_searches_ >= kLongSearches * (6 * doubts > seen ? 1 : 4))
        return Match::undecided;
      if (match(*witness, candidate, true) == Match::yes) continue;
      long_searches_ += is_long ? 1 : 0;
      if (missed) return Match::undecided;
      missed = witness;
      if (candidate.reduction != reference::Reduction::atomic_narrow) break;
    }
    return missed ? turned_away_by(*missed) : Match::yes;
  }

  /// Whether some output is clearly not the value of its type that is nearest to the exact result.
  [[nodiscard]] bool show_coarse_rounding() const {
    return std::ranges::any_of(all_, [](const Witness& w) {
      GemmProblem in_f32 = w.item.problem;
      const reference::Type type = std::exchange(in_f32.out_type, reference::Type::f32);
      const Arithmetic in_f64{reference::Instruction::f64,
                              in_f32.block_scales ? in_f32.block_depth : 0};
      const auto exact = std::bit_cast<float>(gemm_element(in_f32, in_f64, w.row, w.col));
      const float least = std::abs(rounded_to(type, exact) - exact);
      const float error = std::abs(w.item.out(w.row, w.col) - exact);
      // Just beside a tie, F32's last bits decide.
      return !same_value(type, encode(type, exact), w.item.out.bits(w.row, w.col)) &&
             !(least < error && error <= 1.05F * least);
    });
  }

 private:
  struct Witness {
    ProductResult item;
    int64_t row;
    int64_t col;
    bool is_hard = false;            ///< It has turned a candidate away.
    std::vector<float> totals = {};  ///< Of the present walk, once they have been needed.
  };

  void add(int64_t batch_row, int64_t col) {
    const int64_t rows = result_.out.rows;
    all_.push_front({result_.item(batch_row / rows), batch_row % rows, col});
  }

  Match match(Witness& w, const Arithmetic& candidate, bool thorough) const {
    if (w.totals.empty()) w.totals = slice_totals(w.item.problem, walk_, w.row, w.col);
    return match_totals(w.item.problem, candidate, w.totals, w.row, w.col,
                        w.item.out.bits(w.row, w.col), thorough);
  }

  const ProductResult& result_;
  Arithmetic walk_;
  std::list<Witness> all_;
  std::vector<std::pair<int64_t, int64_t>> learnt_;
  int long_searches_ = 0;
};

bool has_a_zero(const ProductResult& result) {
  for (int64_t row = 0; row < result.batch * result.out.rows; ++row) {
    for (int64_t col = 0; col < result.out.cols; ++col) {
      if (result.out(row, col) == 0) return true;
    }
  }
  return false;
}

class ExactSearch {
 public:
  ExactSearch(const ProductResult& result, const ArithmeticFilter& allows)
      : result_(result), allows_(allows), witnesses_(result) {}

  std::optional<Arithmetic> run() {
    using enum Family;
    for (const Family family : {whole, whole_habits, split, interleaved, atomic}) {
      if (auto found = among(family)) return found;
    }
    // Many orders of coarse additions reach what one rounding gives, so that would take long.
    if (bytes_of(result_.out.type) == 2 && witnesses_.show_coarse_rounding()) {
      if (auto found = among(atomic_narrow)) return found;
    }
    // Starting from -0 changes only the signs of zeros.
    if (!has_a_zero(result_)) return std::nullopt;
    const auto unsplit = among(whole, true);
    return unsplit ? unsplit : among(split, true);
  }

 private:
  std::optional<Arithmetic> among(Family family, bool from_minus_zero = false) {
    std::vector<Arithmetic> walks = walks_for(result_.problem, family);
    for (int64_t i = 0; i < std::ssize(walks); ++i) {
      report_progress("trying arithmetics", i, std::ssize(walks));
      walks[i].keeps_minus_zero |= from_minus_zero;
      witnesses_.start(walks[i]);
      for (const Arithmetic& candidate : endings_for(result_.problem, family, walks[i])) {
        if ((allows_ && !allows_(candidate)) || !passes_witnesses(candidate)) continue;
        const Mismatches rest = mismatches_under(result_, candidate, 1);
        if (rest.count() == 0) return candidate;
        witnesses_.learn_from(rest);
      }
    }
    return std::nullopt;
  }

  bool passes_witnesses(const Arithmetic& candidate) {
    if (candidate.reduction != reference::Reduction::atomic_narrow)
      return witnesses_.match_all(candidate) == Match::yes;
    // Narrow terms hide F32's last bits, so candidates that differ only in those fail together.
    Arithmetic alike = candidate;
    alike.scale_order = {};
    alike.fused = true;
    if (rule_of(alike.instruction).keep_bits != 13) {
      alike.instruction = reference::Instruction::f32;
      alike.promotion = 0;
    }
    if (hopeless_.contains(name_of(alike))) return false;
    const Match found = witnesses_.match_all(candidate);
    if (found == Match::undecided) hopeless_.insert(name_of(alike));
    return found == Match::yes;
  }

  const ProductResult& result_;
  const ArithmeticFilter& allows_;
  std::set<std::string> hopeless_;
  Witnesses witnesses_;
};

std::optional<ArithmeticFit> nearest_on_every_row(const ProductResult& result) {
  Witnesses witnesses(result);
  int64_t misses_to_beat = witnesses.size() / 4 + 1;
  std::optional<ArithmeticFit> best;
  const auto try_one = [&](const Arithmetic& candidate, const Arithmetic& walk) {
    if (witnesses.count_misses(candidate, misses_to_beat) >= misses_to_beat) return;
    const int64_t to_beat = best ? best->rest.count() : result.elements() + 1;
    const Mismatches rest = mismatches_under(result, candidate, to_beat);
    if (rest.count() < to_beat) best = ArithmeticFit{candidate, rest};
    witnesses.learn_from(rest);
    witnesses.start(best->arithmetic);
    misses_to_beat = witnesses.count_misses(best->arithmetic, witnesses.size());
    witnesses.start(walk);
  };
  for (const Family family : {Family::whole, Family::whole_habits, Family::split}) {
    const std::vector<Arithmetic> walks = walks_for(result.problem, family);
    for (int64_t i = 0; i < std::ssize(walks) && misses_to_beat > 0; ++i) {
      // Each try costs a dozen times as much as an exact one, so only FP8 instructions are split.
      if (family == Family::split &&
          std::ranges::count(reference::kInstructions, walks[i].instruction) == 0)
        continue;
      report_progress("looking for the nearest arithmetic", i, std::ssize(walks));
      witnesses.start(walks[i]);
      for (const Arithmetic& candidate : endings_for(result.problem, family, walks[i])) {
        if (candidate.reduction == reference::Reduction::in_order) try_one(candidate, walks[i]);
      }
    }
  }
  return best;
}

}  // namespace

Mismatches mismatches_under(const ProductResult& result, const Arithmetic& arithmetic,
                            int64_t enough) {
  const int64_t rows = result.out.rows;
  const int64_t most_rows =
      ceil_div(kBandElements, std::max<int64_t>(result.out.cols, 1) * kBlock) * kBlock;
  const bool may_stop = enough <= result.elements() && multiplications_in(result) > kSmallWork;
  Mismatches found(result.out.type, rows, result.out.cols, result.batch);
  int64_t band = may_stop ? 16 : most_rows;
  for (int64_t index = 0; index < result.batch; ++index) {
    for (int64_t first = 0; first < rows; band = std::min(4 * band, most_rows)) {
      if (found.count() >= enough) return found;
      report_progress("comparing every element", index * rows + first, result.batch * rows);
      const ProductResult part =
          result.item(index).select_rows(first, std::min(band, rows - first));
      found.compare(gemm_nearest(part.problem, arithmetic, part.out), part.out,
                    index * rows + first);
      first += part.out.rows;
    }
  }
  return found;
}

std::optional<Arithmetic> find_exact_arithmetic(const ProductResult& result,
                                                const ArithmeticFilter& allows) {
  return ExactSearch(result, allows).run();
}

std::optional<ArithmeticFit> find_nearest_arithmetic(const ProductResult& result) {
  const int64_t step = ceil_div(multiplications_in(result), kNearestWork);
  if (step <= 1 || result.batch > 1) return nearest_on_every_row(result);
  const auto fit =
      nearest_on_every_row(result.select_rows(0, ceil_div(result.out.rows, step), step));
  if (!fit) return std::nullopt;
  return ArithmeticFit{fit->arithmetic, mismatches_under(result, fit->arithmetic)};
}

}  // namespace fp8check::harness
