// The right bits of a GEMM under an Arithmetic.
#pragma once

#include <optional>
#include <span>

#include "fp8check/reference/arithmetic.h"
#include "fp8check/reference/matrix.h"

namespace fp8check::reference {

/// out = a * transpose(b), scaled, plus bias. Real value = FP8 value * scale.
struct GemmProblem {
  MatrixView a;  ///< [M,K], FP8.
  MatrixView b;  ///< [N,K], FP8.
  /// Absent means 1. Otherwise [1,1] or [M,1]; with `block_scales`, [M, ceil(K/128)].
  std::optional<MatrixView> scale_a = {};
  /// Absent means 1. Otherwise [1,1] or [N,1]; with `block_scales`, [ceil(N/128), ceil(K/128)].
  std::optional<MatrixView> scale_b = {};
  bool block_scales = false;
  /// [N,1], any type. For a GEMM that adds to its output, it is [N,M]: the transpose of what that
  /// held.
  std::optional<MatrixView> bias = {};
  float bias_scale = 1;  ///< Of an FP8 bias.
  /// [M,N], F32: the first value of the accumulator or, with promotion, of the total.
  std::optional<MatrixView> c = {};
  Type out_type = Type::f32;
  float out_scale = 1;  ///< Multiplies an FP8 output before its cast.
  /// The rows of `b` and the values of K that one block scale covers, in place of the 128s above.
  /// Each divides 128, and the depth is a multiple of 32.
  int64_t block_width = kBlock;
  int64_t block_depth = kBlock;

  [[nodiscard]] int64_t m() const { return a.rows; }
  [[nodiscard]] int64_t n() const { return b.rows; }
  [[nodiscard]] int64_t k() const { return a.cols; }

  [[nodiscard]] float scale_a_at(int64_t row, int64_t k_block = 0) const;
  [[nodiscard]] float scale_b_at(int64_t col, int64_t k_block = 0) const;
  [[nodiscard]] float bias_at(int64_t col) const { return bias_of_element(0, col); }
  [[nodiscard]] float bias_of_element(int64_t row, int64_t col) const;

  /// The problem that gives output rows `first`, `first + step` and so on, `count` in all.
  [[nodiscard]] GemmProblem select_rows(int64_t first, int64_t count, int64_t step = 1) const;
  /// The problem that gives the first `count` columns of the output.
  [[nodiscard]] GemmProblem first_columns(int64_t count) const;
};

/// Throws std::invalid_argument if shapes or types do not agree, naming the tensor.
void validate(const GemmProblem& problem);
/// Also throws if the Arithmetic is malformed, or promotes across the border of a scale block.
void validate(const GemmProblem& problem, const Arithmetic& arithmetic);

/// The whole output: vectorised, and threaded by OpenMP. Beyond the output it uses about 1 MB a
/// thread.
Matrix gemm(const GemmProblem& problem, const Arithmetic& arithmetic, Simd simd = best_simd());

/// The same, but where the Arithmetic leaves the order of the slices open, each element takes an
/// order that gives its bits in `actual`, if there is one. `gemm` takes them in the order of K.
Matrix gemm_nearest(const GemmProblem& problem, const Arithmetic& arithmetic,
                    const MatrixView& actual, Simd simd = best_simd());

/// The bits of one output element, in plain scalar code. This is the definition.
uint32_t gemm_element(const GemmProblem& problem, const Arithmetic& arithmetic, int64_t row,
                      int64_t col);

/// The first half of gemm_element: the walk along K, with block scales applied on the way. An
/// Arithmetic that scales each slice on its own has no such halves.
float accumulate(const GemmProblem& problem, const Arithmetic& arithmetic, int64_t row,
                 int64_t col);
/// The second half: other scales, the bias, and the cast to the output type.
uint32_t finish(const GemmProblem& problem, const Arithmetic& arithmetic, float accumulated,
                int64_t row, int64_t col);

/// The walk along K alone: the total of each slice. Arithmetics that walk alike can share it.
std::vector<float> slice_totals(const GemmProblem& problem, const Arithmetic& arithmetic,
                                int64_t row, int64_t col);

enum class Match : uint8_t { no, undecided, yes };

/// Whether those totals end as the bits `actual`. Where their order is open, a search that is not
/// `thorough` tries few orders. With more than eight slices, a thorough one may give up too.
Match match_totals(const GemmProblem& problem, const Arithmetic& arithmetic,
                   std::span<const float> totals, int64_t row, int64_t col, uint32_t actual,
                   bool thorough);

}  // namespace fp8check::reference
