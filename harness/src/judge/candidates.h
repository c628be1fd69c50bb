// The arithmetics that a search tries. A walk along K is costly and what follows it is not, so a
// candidate is a walk with one of its endings.
#pragma once

#include <vector>

#include "judge/product.h"

namespace fp8check::harness {

/// In the order that they are tried.
enum class Family : uint8_t {
  whole,          ///< K is not split.
  whole_habits,   ///< The same, with a late bias or without saturation.
  split,          ///< Consecutive slices, as cuBLASLt cuts them on Hopper.
  interleaved,    ///< Other slices, added in a fixed order.
  atomic,         ///< Slices added in any order, in F32.
  atomic_narrow,  ///< The same in the output's type.
};

/// Those that give bits of their own on this problem, the simplest first.
std::vector<Arithmetic> walks_for(const GemmProblem& problem, Family family);

/// The arithmetics that have the same `slice_totals` as `walk`, the simplest first.
std::vector<Arithmetic> endings_for(const GemmProblem& problem, Family family,
                                    const Arithmetic& walk);

}  // namespace fp8check::harness
