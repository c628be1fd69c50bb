#include "ops/gemm/repeats.h"

#include <fmt/core.h>

#include <algorithm>

#include "judge/diagnose_product.h"
#include "judge/judge_product.h"
#include "judge/mismatches.h"

namespace fp8check::harness {
namespace {

/// A prime, so that a tile which is taken for another shows, unless it lies 127 tiles away.
constexpr int64_t kPeriod = 127;

/// Rows that share a scale can repeat only in whole blocks.
int64_t period_under(const std::optional<ScaleSpec>& scales) {
  return scales && scales->rows > 1 ? 5 * scales->rows : kPeriod;
}

Matrix with_rows_repeated(const Matrix& corner, int64_t rows) {
  Matrix whole(corner.type(), rows, corner.cols());
  const std::vector<std::byte>& bytes = corner.bytes();
  for (size_t at = 0; at < whole.bytes().size(); at += bytes.size()) {
    std::copy_n(bytes.begin(), std::min(bytes.size(), whole.bytes().size() - at),
                whole.data() + at);
  }
  return whole;
}

/// The elements of `out` that are not as in its corner.
Mismatches strays_in(const MatrixView& out, const MatrixView& corner) {
  Mismatches strays(out.type, out.rows, out.cols);
  for (int64_t row = 0; row < out.rows; ++row) {
    for (int64_t first = 0; first < out.cols; first += corner.cols) {
      const int64_t width = std::min(corner.cols, out.cols - first);
      const MatrixView copy = out.block(row, first, 1, width);
      const MatrixView original = corner.block(row % corner.rows, 0, 1, width);
      if (std::memcmp(copy.data, original.data, width * bytes_of(out.type)) == 0) continue;
      for (int64_t i = 0; i < width; ++i) {
        const uint32_t actual = copy.bits(0, i);
        const uint32_t expected = original.bits(0, i);
        if (actual == expected || (is_nan(out.type, actual) && is_nan(out.type, expected)))
          continue;
        strays.add({row, first + i, actual, expected, expected});
      }
    }
  }
  return strays;
}

/// Judges the copy of the corner that starts at this element.
Judgement judge_copy(const CallResult& result, const Rules& rules, int64_t row, int64_t col) {
  Case part = corner_of(result.spec);
  part.set(kM, std::min(part[kM], result.spec[kM] - row));
  part.set(kN, std::min(part[kN], result.spec[kN] - col));
  Matrices inputs;
  for (const TensorSpec& tensor : part.operation().tensors(part)) {
    if (!result.inputs.contains(tensor.name)) continue;
    inputs[tensor.name] = Matrix::copy_of(
        result.inputs.at(tensor.name).view().block(0, 0, tensor.rows(), tensor.cols()));
  }
  const MatrixView out = result.outputs.at("out").block(row, col, part[kM], part[kN]);
  const CallResult of_part{part, inputs, {{"out", out}}, 1, result.purpose};
  return judge_whole_gemm(of_part, rules);
}

}  // namespace

Case corner_of(const Case& c) {
  Case corner = c;
  const auto [of_a, of_b] = scale_specs(c);
  corner.set(kM, std::min(c[kM], period_under(of_a)));
  corner.set(kN, std::min(c[kN], period_under(of_b)));
  return corner;
}

Matrices repeat_inputs(const Case& c, Matrices corner) {
  for (const TensorSpec& tensor : c.operation().tensors(c)) {
    const auto values = corner.find(tensor.name);
    if (values == corner.end()) continue;
    Matrix& matrix = values->second;
    if (matrix.cols() != tensor.cols()) {
      const Matrix columns =
          with_rows_repeated(Matrix::copy_of(matrix.view().transposed()), tensor.cols());
      matrix = Matrix::copy_of(columns.view().transposed());
    }
    matrix = with_rows_repeated(matrix, tensor.rows());
  }
  return corner;
}

Judgement judge_repeating(const CallResult& result, const Rules& rules) {
  const Case corner = corner_of(result.spec);
  const MatrixView out = result.outputs.at("out");
  Judgement judgement = judge_copy(result, rules, 0, 0);
  // A guess at what the kernel read need not repeat.
  if (result.purpose == Purpose::hypothesis) return judgement;
  if (judgement.verdict == Verdict::wrong) {
    judgement.detail.insert(
        0, fmt::format("In the first {} rows and {} columns:\n", corner[kM], corner[kN]));
    return judgement;
  }
  const Mismatches strays = strays_in(out, out.block(0, 0, corner[kM], corner[kN]));
  if (strays.count() == 0) return judgement;

  // A right kernel may add in another order for another tile. Then only the reference can tell.
  const Mismatches::Element& stray = strays.first().front();
  const Judgement of_copy = judge_copy(result, rules, stray.row - stray.row % corner[kM],
                                       stray.col - stray.col % corner[kN]);
  if (of_copy.verdict != Verdict::wrong) {
    return judge_whole_gemm(result, rules);
  }
  Judgement of_strays{
      Verdict::wrong,
      judgement.arithmetic,
      fmt::format("The first {} rows and {} columns are right, and the inputs repeat after "
                  "them, but {} of {} elements differ:\n{}",
                  corner[kM], corner[kN], strays.count(), out.rows * out.cols,
                  strays.describe("out")),
      {strays.map("out")}};
  diagnose_product({gemm_problem(result.spec, result.inputs), out}, strays).attach_to(of_strays);
  return of_strays;
}

}  // namespace fp8check::harness
