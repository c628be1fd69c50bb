// The numbers in a case's tensors. An element depends on the seed and its own row and column, not
// on layouts, strides or offsets, so changing those, or shrinking a shape, keeps the data.
#pragma once

#include "base/element_type.h"
#include "model/common_keys.h"

namespace fp8check::harness {

/// Each has a random stream of its own. Stored cases depend on these numbers.
enum class Role : uint8_t {
  a,
  b,
  scale_a,
  scale_b,
  bias,
  bias_scale,
  out_scale,
  x,
  scale,
  history,
  g,
  scale_g,
};

/// What a case says of its numbers.
struct Pattern {
  Values values;
  ScaleValues scales;
  int64_t seed;

  static Pattern of(const Case& c);
  /// The same pattern with other numbers.
  [[nodiscard]] Pattern fork(uint64_t label) const;
};

/// Operand `a` or `b` of a product. `scale_depth` values of K share their scales, or all if it is
/// 0.
Matrix operand_values(const Pattern& pattern, Role role, Type type, int64_t rows, int64_t k,
                      int64_t scale_depth = 0);
Matrix scale_values(const Pattern& pattern, Role role, int64_t rows = 1, int64_t cols = 1);
Matrix bias_values(const Pattern& pattern, Type type, int64_t length);

/// A cast to FP8, for which ties and limits are placed.
struct Cast {
  Type from;
  Type to;
  float scale;
};

/// The input of quantize or amax.
Matrix input_values(const Pattern& pattern, const Cast& cast, int64_t rows, int64_t cols);
/// Operand `a`, `b` or `g` of a product that quantizes it.
Matrix wide_operand_values(const Pattern& pattern, Role role, const Cast& cast, int64_t rows,
                           int64_t cols);
/// Earlier amax values, on either side of the input's. `position` is the next to be replaced.
Matrix history_values(const Pattern& pattern, int64_t length, int64_t position, float input_amax);

}  // namespace fp8check::harness
