// What mutate.py inserts into the kernels. Each call works out both the original value and the
// mutant's, notes whether they differ, and gives the mutant's only if that is switched on.
#pragma once

#include <cmath>
#include <functional>
#include <type_traits>

namespace fp8check::mutation {

struct Switch {
  bool is_on = false;
  /// A run that leaves this false is the same with the mutant as without it.
  bool has_differed = false;
};

/// One for each mutant, by its number. Null while all are off and nobody watches.
inline Switch* switches = nullptr;

template <class T>
constexpr T choose(int mutant, T original, T mutated) {
  if (std::is_constant_evaluated() || switches == nullptr) return original;
  bool is_same = original == mutated;
  if constexpr (std::is_floating_point_v<T>) {
    is_same &= std::signbit(original) == std::signbit(mutated);
  }
  if (is_same) return original;
  switches[mutant].has_differed = true;
  return switches[mutant].is_on ? mutated : original;
}

constexpr bool deleted(int mutant) { return choose(mutant, false, true); }

template <bool kValue>
constexpr bool forced(int mutant, bool condition) {
  return choose(mutant, condition, kValue);
}

template <int kAmount, class T>
constexpr T off_by(int mutant, T value) {
  return choose<T>(mutant, value, value + kAmount);
}

/// `a + b` becomes `a + Swap<Minus>(7) + b`. The compiler groups that as it did the original, so
/// nobody has to find where the operands end.
template <class Other>
struct Swap {
  constexpr explicit Swap(int number) : mutant(number) {}
  int mutant;
};

template <class Other, class Left>
struct SwapWithLeft {
  int mutant;
  Left left;
};

// NOLINTBEGIN(bugprone-macro-parentheses): an operator takes none.
#define FP8CHECK_SWAPPABLE(op)                                                   \
  template <class Left, class Other>                                             \
  constexpr SwapWithLeft<Other, Left> operator op(Left left, Swap<Other> swap) { \
    return {swap.mutant, left};                                                  \
  }                                                                              \
  template <class Left, class Other, class Right>                                \
  constexpr auto operator op(SwapWithLeft<Other, Left> swap, Right right) {      \
    return choose(swap.mutant, swap.left op right, Other()(swap.left, right));   \
  }
// NOLINTEND(bugprone-macro-parentheses)
FP8CHECK_SWAPPABLE(+)
FP8CHECK_SWAPPABLE(-)
FP8CHECK_SWAPPABLE(*)
FP8CHECK_SWAPPABLE(/)
FP8CHECK_SWAPPABLE(%)
FP8CHECK_SWAPPABLE(<<)
FP8CHECK_SWAPPABLE(>>)
FP8CHECK_SWAPPABLE(&)
FP8CHECK_SWAPPABLE(|)
FP8CHECK_SWAPPABLE(^)
FP8CHECK_SWAPPABLE(==)
FP8CHECK_SWAPPABLE(!=)
FP8CHECK_SWAPPABLE(<)
FP8CHECK_SWAPPABLE(<=)
FP8CHECK_SWAPPABLE(>)
FP8CHECK_SWAPPABLE(>=)
#undef FP8CHECK_SWAPPABLE

using Plus = std::plus<>;
using Minus = std::minus<>;
using Times = std::multiplies<>;
using Over = std::divides<>;
using And = std::bit_and<>;
using Or = std::bit_or<>;
using Equal = std::equal_to<>;
using Unequal = std::not_equal_to<>;
using Below = std::less<>;
using AtMost = std::less_equal<>;
using Above = std::greater<>;
using AtLeast = std::greater_equal<>;
struct ShiftLeft {
  constexpr auto operator()(auto value, auto bits) const { return value << bits; }
};
struct ShiftRight {
  constexpr auto operator()(auto value, auto bits) const { return value >> bits; }
};

}  // namespace fp8check::mutation
