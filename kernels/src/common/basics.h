// Small things that host code, device code and both targets share.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "fp8check/kernels/common.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

inline constexpr int kWarpSize = 32;
inline constexpr uint32_t kWholeWarp = 0xFFFFFFFF;
inline constexpr int64_t kMaxGrid = 0x7FFFFFFF;
/// The side of a scale block, and the K of one pipeline stage.
inline constexpr int kBlock = 128;

using Vec8 = std::array<uint32_t, 2>;
using Vec16 = std::array<uint32_t, 4>;
using Float2 = std::array<float, 2>;
using Float4 = std::array<float, 4>;

/// An address in shared memory.
using Shared = uint32_t;

constexpr int bytes_of(Type type) { return type == Type::f32 ? 4 : type >= Type::bf16 ? 2 : 1; }
constexpr bool is_fp8(Type type) { return type == Type::e4m3 || type == Type::e5m2; }

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t round_up(int64_t value, int64_t step) { return ceil_div(value, step) * step; }

// By value: device code cannot bind a reference to a constant, as std::min does.
template <class T>
constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}
template <class T>
constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

/// How many of `wanted` items lie before the end, which is `remaining` items away.
constexpr int available(int64_t remaining, int wanted) {
  return static_cast<int>(larger<int64_t>(smaller<int64_t>(remaining, wanted), 0));
}

/// The bytes of a tensor, from its first element to its last. Loads never leave them.
struct Extent {
  uintptr_t begin = 0;
  uintptr_t end = 0;
};

struct DeviceInfo {
  int architecture = 0;  ///< 90 for sm_90.
  int multiprocessors = 0;
};

struct LaunchShape {
  int blocks = 1;
  int threads = 1;
  int shared_bytes = 0;
  int cluster = 1;
  /// It may start before the stream's previous kernel ends, and so must `wait_for_earlier_grid`.
  bool is_dependent = false;
};

/// Matrices for the copy engine, moved in boxes of 128-byte rows under the 128-byte swizzle.
struct TensorMapSpec {
  const void* data = nullptr;
  int element_bytes = 1;  ///< Elements of four bytes are F32.
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t ld = 0;
  int box_rows = 0;
  int64_t items = 1;
  int64_t item_stride = 0;
};

/// Where a box starts.
struct TensorPlace {
  int row = 0;
  int col = 0;
  int item = 0;
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal

/// Returns a Status from the calling function unless it is ok.
#define FP8CHECK_TRY(call)                                            \
  do {                                                                \
    if (const Status failure = (call); !failure.ok()) return failure; \
  } while (false)
