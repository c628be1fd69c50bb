// Checks on arguments. All of a call's checks come before its first launch.
#pragma once

#include "common/basics.h"
#include "target/runtime.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

/// No size, stride or tensor may pass this, so that no sum of a few offsets can overflow.
inline constexpr int64_t kMaxSize = int64_t{1} << 56;

/// Far enough to cover memory's latency, and near enough to stay in the L2 cache.
inline constexpr int64_t kLookaheadBytes = int64_t{4} << 20;

inline Status require(bool condition, const char* argument, const char* reason) {
  return condition ? Status{} : Status{Status::Code::invalid_argument, argument, reason};
}

inline Status check_size(int64_t size, const char* argument) {
  FP8CHECK_TRY(require(size >= 0, argument, "is negative"));
  return require(size <= kMaxSize, argument, "is above 2^56");
}

inline bool is_aligned(const void* pointer, int64_t bytes) {
  return reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
}

inline uint8_t* aligned_up(uint8_t* pointer, uintptr_t bytes) {
  return pointer + -reinterpret_cast<uintptr_t>(pointer) % bytes;
}

/// `lines` runs of `length` elements, `ld` apart.
struct Strided {
  const void* data;
  Type type;
  int64_t lines;
  int64_t length;
  int64_t ld;

  /// A leading dimension of zero means dense, and that of a single line means nothing.
  Strided(const void* pointer, Type element, int64_t line_count, int64_t line_length,
          int64_t given_ld = 0)
      : data(pointer),
        type(element),
        lines(line_count),
        length(line_length),
        ld(given_ld == 0 || (line_count <= 1 && given_ld > 0) ? line_length : given_ld) {}

  [[nodiscard]] bool empty() const { return lines == 0 || length == 0; }

  /// Whether every line starts on a multiple of `bytes`.
  [[nodiscard]] bool lines_aligned(int bytes) const {
    return is_aligned(data, bytes) && (lines <= 1 || ld * bytes_of(type) % bytes == 0);
  }

  [[nodiscard]] Extent extent() const {
    const auto begin = reinterpret_cast<uintptr_t>(data);
    return {begin, empty() ? begin : begin + ((lines - 1) * ld + length) * bytes_of(type)};
  }

  /// The bytes from a line to the one that a streaming kernel prefetches meanwhile. Zero for none.
  [[nodiscard]] int64_t lookahead() const {
    const int64_t ahead = kLookaheadBytes / larger<int64_t>(length * bytes_of(type), 1);
    return ahead < lines ? ahead * ld * bytes_of(type) : 0;
  }

  [[nodiscard]] Status check(const char* argument) const {
    FP8CHECK_TRY(require(type <= Type::f32, argument, "has an unknown type"));
    FP8CHECK_TRY(require(ld >= length, argument, "has a leading dimension shorter than its lines"));
    FP8CHECK_TRY(require(ld <= kMaxSize / larger<int64_t>(lines, 1), argument,
                         "spans more than 2^56 elements"));
    FP8CHECK_TRY(require(data != nullptr || empty(), argument, "is null"));
    return require(is_aligned(data, bytes_of(type)), argument, "is not aligned to its element");
  }
};

/// For an FP8 matrix that we lay out for TMA. Long rows start on a cache line, so that a row of a
/// box touches one line and not two.
constexpr int64_t padded_ld(int64_t cols) { return round_up(cols, cols >= 512 ? 128 : 16); }

inline Status check_optional_floats(const float* pointer, const char* argument) {
  return require(is_aligned(pointer, sizeof(float)), argument, "is not aligned to its element");
}

/// Describes the current device, and refuses it if it has no FP8.
inline Status query_fp8_device(DeviceInfo& device) {
  FP8CHECK_TRY(query_device(device));
  if (device.architecture >= 89) return {};
  return {Status::Code::unsupported_device, "device",
          "has no FP8 instructions; sm_89 or later is needed"};
}

/// One block for each item of work, as far as the grid and the caller's cap allow.
inline int grid_for(int64_t items, int max_blocks) {
  return static_cast<int>(
      larger<int64_t>(smaller<int64_t>(items, max_blocks > 0 ? max_blocks : kMaxGrid), 1));
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
