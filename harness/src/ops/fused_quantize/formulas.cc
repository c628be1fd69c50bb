#include "ops/fused_quantize/formulas.h"

#include <Eigen/Core>
#include <cmath>
#include <numbers>

#include "judge/diagnose.h"

namespace fp8check::harness {
namespace {

using reference::MatrixView;

constexpr double kLastBit = 0x1p-23;

struct Mistake {
  Formula formula;
  const char* diagnosis;
};

Judgement judge_with(const Formula& right, const std::vector<Mistake>& mistakes,
                     const ComputedQuantizeResult& result) {
  constexpr int64_t kElementsForProof = 256;
  Judgement judgement = judge_by_intervals(right, result);
  if (judgement.verdict != Verdict::wrong) return judgement;
  for (const auto& [formula, text] : mistakes) {
    if (!lies_in_the_intervals(formula, result)) continue;
    const bool is_proven = result.out.rows * result.out.cols >= kElementsForProof;
    Diagnosis{text, is_proven ? "" : text}.attach_to(judgement);
    break;
  }
  return judgement;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

Formula gated(const MatrixView& gate, const MatrixView& up, double (*opening)(double)) {
  const auto of_row = [=](int64_t row, std::span<Factors> factors) {
    for (int64_t col = 0; col < gate.cols; ++col) {
      const float x = gate(row, col);
      // An approximate exp rounds x * log2(e), which shows where the exponential dominates.
      const double error = std::min((8 + 2 * std::max(-x, 0.0F)) * kLastBit, 0.5);
      factors[col] = {opening(x), error, x, up(row, col)};
    }
  };
  return {of_row, {"the sigmoid", "the SiLU", "its product with up"}, gate.type};
}

struct Norm {
  MatrixView x;
  MatrixView weight;
  double eps;
  int64_t uncounted = 0;
  bool adds_eps_to_the_root = false;
  float added_to_weight = 0;

  [[nodiscard]] Formula formula() const {
    const auto of_row = [*this](int64_t row, std::span<Factors> factors) {
      const auto at = [&](Eigen::Index col) { return double{x(row, col)}; };
      const double mean = Eigen::ArrayXd::NullaryExpr(x.cols, at).square().sum() /
                          static_cast<double>(std::max<int64_t>(x.cols - uncounted, 1));
      const double root = adds_eps_to_the_root ? std::sqrt(mean) + eps : std::sqrt(mean + eps);
      // The squares may be added in any order.
      const double error = (8 + std::sqrt(x.cols)) * kLastBit;
      for (int64_t col = 0; col < x.cols; ++col) {
        factors[col] = {root > 0 ? 1 / root : 0, error, x(row, col),
                        weight(col, 0) + added_to_weight};
      }
    };
    return {of_row, {"the inverse root", "the normalized x", "its product with weight"}, x.type};
  }
};

}  // namespace

Judgement judge_silu_mul(const MatrixView& gate, const MatrixView& up,
                         const ComputedQuantizeResult& result) {
  // NOLINTNEXTLINE(readability-suspicious-call-argument): that is the mistake.
  const Formula swapped = gated(up, gate, sigmoid);
  return judge_with(gated(gate, up, sigmoid),
                    {{swapped, "It swaps gate and up."},
                     {gated(gate, up, normal_cdf), "It computes a GELU, and not a SiLU."}},
                    result);
}

Judgement judge_rms_norm(const MatrixView& x, const MatrixView& weight, float eps,
                         const ComputedQuantizeResult& result) {
  std::vector<Mistake> mistakes{
      {Norm{x, weight, 0}.formula(), "It leaves out eps."},
      {Norm{x, weight, 1e-5}.formula(), "It uses an eps of 1e-5."},
      {Norm{x, weight, kUsualEps}.formula(), "It uses an eps of 1e-6."},
      {Norm{x, weight, eps, 0, true}.formula(), "It adds eps to the root, and not under it."},
      {Norm{x, weight, eps, 1}.formula(), "It divides the sum of squares by one column too few."},
      {Norm{x, weight, eps, 0, false, 1}.formula(), "It multiplies by 1 + weight, as Gemma does."}};
  for (int64_t tile = 2; tile < std::max<int64_t>(2 * x.cols, 256); tile *= 2) {
    const int64_t padding = -x.cols & (tile - 1);
    if (padding == 0) continue;
    mistakes.push_back({Norm{x, weight, eps, -padding}.formula(),
                        "Its mean counts the padding up to a whole tile of columns."});
  }
  return judge_with(Norm{x, weight, eps}.formula(), mistakes, result);
}

}  // namespace fp8check::harness
