#pragma once

#include "common/basics.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

template <Type kA, Type kB>
struct Formats {};

/// Turns two FP8 formats into template arguments: returns `pick(Formats<kA, kB>())`.
template <class Pick>
auto for_formats(Type a, Type b, Pick pick) {
  constexpr Type k4 = Type::e4m3;
  constexpr Type k5 = Type::e5m2;
  if (a == k4) return b == k4 ? pick(Formats<k4, k4>()) : pick(Formats<k4, k5>());
  return b == k4 ? pick(Formats<k5, k4>()) : pick(Formats<k5, k5>());
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
