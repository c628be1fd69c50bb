// A cause is a guess at what the kernel computed in place of the right thing. It is named only if
// it gives nearly all of a sample of the wrong elements, more closely than chance could.
#include "judge/diagnose_product.h"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "judge/guess.h"
#include "judge/heartbeat.h"

namespace fp8check::harness {
namespace {

using reference::ceil_div;

/// In bits: by how much better than the right value a guess must fit, over all witnesses.
constexpr double kLeastEvidence = 6;
/// With this much, a guess needs no second opinion.
constexpr double kSureEvidence = 64;

class Evidence {
 public:
  using Prediction = std::function<double(int64_t row, int64_t col)>;

  /// Takes the elements that are finite on both sides.
  Evidence(const ProductResult& result, const std::vector<Mismatches::Element>& wrong)
      : problem_(result.problem) {
    const reference::Type type = result.out.type;
    for (const Mismatches::Element& e : wrong) {
      const double actual = decode(type, e.actual);
      const bool is_largest = std::abs(actual) == max_of(type);
      const Witness witness{
          e.row,
          e.col,
          actual,
          Guess{&problem_}(e.row, e.col),
          std::abs(decode(type, is_largest ? e.actual - 1 : e.actual + 1) - actual),
          std::sqrt(problem_.k() + 1) * size_of_element(problem_, e.row, e.col) *
              std::abs(out_scale())};
      if (std::isfinite(witness.step + witness.right + witness.spread))
        witnesses_.push_back(witness);
    }
  }

  /// Zero if it misses more than a tenth of the witnesses.
  [[nodiscard]] double weigh(const Prediction& predict) const {
    // For an accumulator that keeps 23 bits, and for one that keeps 13.
    constexpr std::array kLastBits{0x1p-21, 0x1p-12};
    std::array<double, 2> bits{};
    std::array<size_t, 2> misses{};
    const size_t allowed = witnesses_.size() / 10;
    for (const Witness& w : witnesses_) {
      const double miss = std::abs(stored(predict(w.row, w.col)) - w.actual);
      for (size_t i = 0; i < kLastBits.size(); ++i) {
        const double tolerance = 0.51 * w.step + kLastBits[i] * (w.spread + std::abs(w.actual));
        if (!(miss <= tolerance)) {
          ++misses[i];
        } else if (const double error = std::abs(stored(w.right) - w.actual);
                   error > 2 * tolerance) {
          // A zero has a tiny step, and many causes give one.
          bits[i] += std::min(std::log2(error / tolerance) - 1, w.actual == 0 ? 4.0 : 16.0);
        }
      }
      if (misses[1] > allowed) return 0;
    }
    return std::max(misses[0] > allowed ? 0 : bits[0], bits[1]);
  }

  /// `text`, if the prediction holds. `choices` counts the others of its kind that were tried.
  [[nodiscard]] Diagnosis test(const Prediction& predict, const std::string& label,
                               const std::string& text, double choices = 1) const {
    const double bits = weigh(predict) - std::log2(choices);
    if (bits < kLeastEvidence) return {};
    return {text, bits >= kSureEvidence && is_varied() ? "" : label};
  }
  [[nodiscard]] Diagnosis test(const Prediction& predict, const std::string& text) const {
    return test(predict, text, text);
  }

  /// Witnesses that are all alike count as one.
  [[nodiscard]] bool is_varied() const {
    std::set<double> values;
    for (const Witness& w : witnesses_) values.insert(w.actual);
    return values.size() >= 4;
  }

  [[nodiscard]] Diagnosis test_a_factor() const {
    if (witnesses_.size() < 3) return {};
    // By least squares on those that did not saturate.
    double along = 0;
    double length = 0;
    for (const Witness& w : witnesses_) {
      if (std::abs(w.actual) == max_of(problem_.out_type)) continue;
      const double bias = problem_.bias_of_element(w.row, w.col);
      const double weight = 1 / (w.step * w.step + 0x1p-42 * w.spread * w.spread);
      along += weight * (w.actual / out_scale() - bias) * (w.right - bias);
      length += weight * (w.right - bias) * (w.right - bias);
    }
    const double factor = along / length;
    const auto scaled = [&](int64_t row, int64_t col) {
      return Guess{&problem_}.sum(row, col) * factor + problem_.bias_of_element(row, col);
    };
    // One witness went into the factor itself.
    return test(scaled, "constant factor",
                fmt::format("The wrong elements are off by a constant factor of {:.{}g}.", factor,
                            std::abs(factor - 1) < 0.05 ? 4 : 3),
                256);
  }

 private:
  struct Witness {
    int64_t row;
    int64_t col;
    double actual;
    double right;   ///< Before `out_scale` and the cast.
    double step;    ///< From `actual` to the next value of its type.
    double spread;  ///< Times an accumulator's last bit, this is the error to expect.
  };

  [[nodiscard]] double out_scale() const {
    return is_fp8(problem_.out_type) ? problem_.out_scale : 1;
  }
  [[nodiscard]] double stored(double result) const {
    const double limit = max_of(problem_.out_type);
    return is_fp8(problem_.out_type) ? std::clamp(result * out_scale(), -limit, limit) : result;
  }

  const GemmProblem& problem_;
  std::vector<Witness> witnesses_;
};

Diagnosis missing_terms(const GemmProblem& problem, const Evidence& evidence) {
  const int64_t k = problem.k();
  const auto stops_at = [&](int64_t end, const char* summary) {
    return evidence.test(Guess{&problem, 0, end}, summary,
                         fmt::format("{}: the sum stops at k={} of {}.", summary, end, k), 8);
  };
  for (int64_t tile = 1; tile < k && tile <= 512; tile *= 2) {
    if (auto found = stops_at((k - 1) / tile * tile, "Only the last K tile is missing"))
      return found;
    if (auto found = evidence.test(
            Guess{&problem, tile}, "first tile",
            fmt::format("The first K tile is missing: the sum starts at k={}.", tile), 8))
      return found;
  }
  for (int64_t end = 32; end < k; end *= 2) {
    if (auto found = stops_at(end, "Part of K is missing")) return found;
  }
  return k >= 2 ? stops_at(k / 2, "Part of K is missing") : Diagnosis();
}

Diagnosis wrong_scale(const GemmProblem& problem, const Evidence& evidence, bool of_a) {
  const Guess::Scale own = of_a ? Guess{&problem}.scale_a : Guess{&problem}.scale_b;
  const std::string name = of_a ? "scale_a" : "scale_b";
  const auto test = [&](const Guess::Scale& scale, const std::string& text) {
    Guess guess{&problem};
    (of_a ? guess.scale_a : guess.scale_b) = scale;
    return evidence.test(guess, text);
  };

  const int64_t unit = problem.block_scales && !of_a ? problem.block_width : 1;
  const int64_t count = ceil_div(of_a ? problem.m() : problem.n(), unit);
  const int64_t blocks = problem.block_scales ? ceil_div(problem.k(), problem.block_depth) : 1;
  using Move = int64_t (*)(int64_t at, int64_t size);
  const std::array<Move, 7> moves{
      [](int64_t /*at*/, int64_t /*size*/) { return int64_t{0}; },
      [](int64_t at, int64_t size) { return (at + 1) % size; },
      [](int64_t at, int64_t size) { return (at + size - 1) % size; },
      [](int64_t at, int64_t size) { return std::min(at + 1, size - 1); },
      [](int64_t at, int64_t /*size*/) { return std::max<int64_t>(at - 1, 0); },
      [](int64_t at, int64_t size) { return std::min(at ^ 1, size - 1); },
      // A swizzled tile keeps rows that are 32 apart side by side.
      [](int64_t at, int64_t /*size*/) { return at & ~int64_t{96}; }};
  const std::string neighbours = "It uses a neighbour's scale: " + name + " of another ";
  for (const Move move : moves) {
    if (auto found =
            test([&](int64_t i, int64_t block) { return own(move(i / unit, count) * unit, block); },
                 neighbours + (of_a       ? "row."
                               : unit > 1 ? "block of columns."
                                          : "column.")))
      return found;
    if (auto found = test([&](int64_t i, int64_t block) { return own(i, move(block, blocks)); },
                          neighbours + "block of K."))
      return found;
  }
  const auto& given = of_a ? problem.scale_a : problem.scale_b;
  const char* const effect = given && given->rows * given->cols == 1 ? ", a constant factor." : ".";
  if (auto found = test([](int64_t, int64_t) { return 1; }, "It leaves out " + name + effect))
    return found;
  return test([&](int64_t i, int64_t block) { return 1 / own(i, block); },
              "It divides by " + name + " instead of multiplying" + effect);
}

Diagnosis blocks_too_long(const GemmProblem& problem, const Evidence& evidence) {
  const int64_t in_128 = reference::kBlock / problem.block_depth;
  if (!problem.block_scales || in_128 == 1) return {};
  Guess guess{&problem};
  for (Guess::Scale* scale : {&guess.scale_a, &guess.scale_b}) {
    *scale = [own = *scale, in_128](int64_t row, int64_t block) {
      return own(row, block - block % in_128);
    };
  }
  return evidence.test(
      guess, fmt::format("It takes one scale for each 128 of K, where each {} has its own.",
                         problem.block_depth));
}

Diagnosis wrong_epilogue(const GemmProblem& problem, const Evidence& evidence) {
  const Guess right{&problem};
  const auto with_bias = [&](const std::function<double(int64_t, int64_t)>& bias,
                             const char* text) {
    return evidence.test(
        [&](int64_t row, int64_t col) { return right.sum(row, col) + bias(row, col); }, text);
  };
  if (problem.bias && problem.bias->cols > 1) {
    return with_bias([](int64_t, int64_t) { return 0; },
                     "It overwrites its output, and does not add to it.");
  }
  if (auto found = with_bias([](int64_t, int64_t) { return 0; }, "It leaves out the bias."))
    return found;
  if (auto found = with_bias([&](int64_t /*row*/, int64_t col) { return 2 * problem.bias_at(col); },
                             "It adds the bias twice."))
    return found;
  if (problem.bias && !problem.block_scales) {
    const auto scaled = [&](int64_t row, int64_t col) {
      return problem.bias_at(col) * right.scale_a(row, 0) * right.scale_b(col, 0);
    };
    if (auto found = with_bias(scaled, "It adds the bias before it applies the scales."))
      return found;
  }
  if (!is_fp8(problem.out_type)) return {};
  return evidence.test(
      [&](int64_t row, int64_t col) { return right(row, col) / problem.out_scale; },
      "It leaves out out_scale.");
}

/// After each promotion the accumulator keeps its value, so early terms are added again and again.
Diagnosis stale_part(const GemmProblem& problem, const Evidence& evidence) {
  for (int64_t interval = 32; interval <= 256 && interval < problem.k() && !problem.c;
       interval *= 2) {
    const auto predict = [&](int64_t row, int64_t col) {
      const auto one = [](int64_t, int64_t) { return 1; };
      double part = 0;
      double total = problem.bias_of_element(row, col);
      for (int64_t k = 0; k < problem.k(); k += interval) {
        const int64_t block = problem.block_scales ? k / problem.block_depth : 0;
        part += Guess{&problem, k, std::min(k + interval, problem.k()), one, one}.sum(row, col);
        total += part * problem.scale_a_at(row, block) * problem.scale_b_at(col, block);
      }
      return total;
    };
    if (auto found = evidence.test(
            predict,
            fmt::format("It has a stale accumulator, which is not reset after each {} values of K.",
                        interval)))
      return found;
  }
  return {};
}

/// Looks for the first wrong elements among the results of other tiles.
Diagnosis another_tile(const ProductResult& result, const Mismatches& wrong) {
  constexpr int64_t kSide = 4;
  constexpr int64_t kMostWork = 1 << 22;
  const GemmProblem& problem = result.problem;
  const Mismatches::Element first = wrong.kept().front();
  std::vector<Mismatches::Element> beside;
  std::ranges::copy_if(wrong.kept(), back_inserter(beside), [&](const Mismatches::Element& e) {
    return e.row / kSide == first.row / kSide && e.col / kSide == first.col / kSide;
  });
  const Evidence evidence(result, beside);
  if (!evidence.is_varied()) return {};

  int64_t step = kSide;
  const auto places = [&] { return ceil_div(problem.m(), step) * ceil_div(problem.n(), step); };
  while (places() > 1 && places() * (problem.k() + 64) > kMostWork) step *= 2;
  const int64_t last_row = std::ranges::max(beside, {}, &Mismatches::Element::row).row;
  const int64_t last_col = std::ranges::max(beside, {}, &Mismatches::Element::col).col;
  const Guess own{&problem};
  Guess other{&problem};
  const auto whole = [&](int64_t row, int64_t col) {
    return own(row + other.row_shift, col + other.col_shift);
  };
  const auto stale = [&](int64_t row, int64_t col) {
    return own(row, col) + (problem.block_scales
                                ? own.sum(row + other.row_shift, col + other.col_shift)
                                : other.sum(row, col));
  };
  // A Triton kernel scales its accumulator in place, and may cast it in place too.
  const auto onto = [&](const Evidence::Prediction& left_over) {
    return [&, left_over](int64_t row, int64_t col) {
      const double scale = problem.block_scales ? 1 : own.scale_a(row, 0) * own.scale_b(col, 0);
      return own(row, col) + scale * left_over(row + other.row_shift, col + other.col_shift);
    };
  };
  const auto operands = [&](int64_t row, int64_t col) { return other(row, col); };
  constexpr const char* kWrongTile =
      "It reads the wrong tile's operands: [{},{}] has the sum of [{},{}].";
  constexpr const char* kStale =
      "It has a stale accumulator: [{},{}] also holds the sum of [{},{}], in another tile.";
  const std::array<std::pair<Evidence::Prediction, const char*>, 5> causes{
      {{stale, kStale},
       {onto(own), kStale},
       {onto(result.out), kStale},
       {operands, kWrongTile},
       {whole, kWrongTile}}};
  for (other.row_shift = -first.row / step * step; last_row + other.row_shift < problem.m();
       other.row_shift += step) {
    heartbeat();
    for (other.col_shift = -first.col / step * step; last_col + other.col_shift < problem.n();
         other.col_shift += step) {
      if (other.row_shift == 0 && other.col_shift == 0) continue;
      for (const auto& [predict, text] : causes) {
        Diagnosis found = evidence.test(predict, text, text, 64.0 * static_cast<double>(places()));
        if (!found) continue;
        found.text = fmt::format(fmt::runtime(text), first.row, first.col,
                                 first.row + other.row_shift, first.col + other.col_shift);
        return found;
      }
    }
  }
  return {};
}

Diagnosis cause_of(const ProductResult& result, const Mismatches& wrong,
                   const std::optional<Arithmetic>& declared) {
  const GemmProblem& problem = result.problem;
  if (auto found = diagnose_unwritten(result.out.type, wrong)) return found;
  Diagnosis rounding = diagnose_rounding(result, wrong, declared);
  if (rounding && rounding.conjecture.empty()) return rounding;

  const Evidence evidence(result, wrong.spread(32));
  // With no term at all, what is left is the bias. Which tile that is, other sizes must tell.
  if (evidence.test(Guess{&problem, 0, 0}, "no terms")) {
    return problem.k() <= reference::kBlock
               ? Diagnosis()
               : Diagnosis{"The wrong elements hold no product at all, as if never computed.",
                           "no terms"};
  }
  if (auto found = missing_terms(problem, evidence)) return found;
  if (auto found = wrong_epilogue(problem, evidence)) return found;
  if (auto found = blocks_too_long(problem, evidence)) return found;
  for (const bool of_a : {true, false}) {
    if (auto found = wrong_scale(problem, evidence, of_a)) return found;
  }
  if (auto found = stale_part(problem, evidence)) return found;
  if (auto found = evidence.test_a_factor()) return found;
  if (auto found = another_tile(result, wrong)) return found;
  return rounding;
}

}  // namespace

Diagnosis diagnose_product(const ProductResult& result, const Mismatches& wrong,
                           const std::optional<Arithmetic>& declared) {
  if (wrong.count() == 0 || result.batch > 1) return {};
  return with_its_place(cause_of(result, wrong, declared), result.out, wrong);
}

}  // namespace fp8check::harness
