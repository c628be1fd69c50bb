// What atomic additions can give: a rounded sum of the same terms, in any order.
#pragma once

#include <functional>

#include "scheme.h"

namespace fp8check::reference::internal {

struct Terms {
  std::array<float, kMaxUnorderedSlices> values = {};
  size_t count;
  Type added_in;  ///< Each sum is rounded to it.

  [[nodiscard]] float plus(float sum, float term) const {
    // With a type that is known here, the rounding is a few instructions.
    if (added_in == Type::f32) return sum + term;
    return added_in == Type::bf16 ? rounded_to(Type::bf16, sum + term)
                                  : rounded_to(Type::f16, sum + term);
  }

  /// From +0, in the order that they have.
  [[nodiscard]] float sum() const {
    float sum = 0;
    for (size_t i = 0; i < count; ++i) sum = plus(sum, values[i]);
    return sum;
  }
};

struct Goal {
  Type type;
  uint32_t bits;
  /// The bits that a sum is stored as. It must not reorder two sums, unless it reverses all.
  std::function<uint32_t(float sum)> stored;
};

Match some_order_reaches(const Terms& terms, const Goal& goal, bool thorough);

}  // namespace fp8check::reference::internal
