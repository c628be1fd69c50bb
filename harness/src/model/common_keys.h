// The keys that the harness gives every operation: its data, its guards and its way of running.
#pragma once

#include "model/case.h"

namespace fp8check::harness {

enum class Values : uint8_t {
  normal,
  wide,
  cancelling,
  ties,
  subnormal,
  saturating,
  special,
  exact,
  ones,
  revealing,
  // Drawn only by operations that take an amax.
  edges,
  zeros,
};
enum class ScaleValues : uint8_t { random, pow2, extreme, one };
enum class Poison : uint8_t { nan, huge };
/// Which end of every buffer lies against an unmapped page.
enum class GuardPage : uint8_t { none, end, start };
/// How the kernel is run: once; several times; behind other work on its stream; from a graph.
enum class LaunchMode : uint8_t { plain, repeat, stream, graph, dependent };

inline constexpr KeyName<Values> kValues{"values"};
/// Only for an operation that has scales.
inline constexpr KeyName<ScaleValues> kScales{"scales"};
inline constexpr KeyName<Poison> kPoison{"poison"};
inline constexpr KeyName<GuardPage> kGuardPage{"fence"};
inline constexpr KeyName<LaunchMode> kLaunchMode{"launch"};
inline constexpr KeyName<int64_t> kSeed{"seed"};

Keys common_keys(bool has_scales);

/// Makes every sum exact and every scale a power of two, so no instruction model is needed.
void make_exact(Case& c);

}  // namespace fp8check::harness
