// Sixteen bytes of input: their amax, and their FP8 bytes.
#pragma once

#include "common/convert.cuh"
#include "common/pieces.cuh"
#include "quantize/params.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

template <Type kType>
struct Elements {
  static constexpr int kBytes = bytes_of(kType);
  static constexpr int kCount = 16 / kBytes;
  using Fp8Words = std::array<uint32_t, kCount / 4>;

  /// Where `count` elements lie, from (row, col) on.
  static __device__ __forceinline__ Piece piece(const QuantizeParams& p, int64_t row, int64_t col,
                                                int count) {
    return {p.x + (row * p.x_ld + col) * kBytes, count * kBytes};
  }

  static __device__ __forceinline__ float value(const Vec16& vector, int index) {
    if constexpr (kType == Type::f32) return ptx::cvt_to_f32<kType>(vector[index]);
    return ptx::cvt_to_f32<kType>(vector[index / 2] >> (index % 2 * 16));
  }

  static __device__ __forceinline__ float amax(const Vec16& vector, float so_far) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) so_far = ptx::max_number(so_far, fabsf(value(vector, i)));
    return so_far;
  }

  static __device__ __forceinline__ Fp8Words quantize(const Vec16& vector, Type fp8,
                                                      float reciprocal) {
    Fp8Words words;
#pragma unroll
    for (int i = 0; i < kCount; i += 4) {
      words[i / 4] = pack_fp8(
          fp8, {value(vector, i), value(vector, i + 1), value(vector, i + 2), value(vector, i + 3)},
          reciprocal);
    }
    return words;
  }
};

template <class Kernel>
Kernel for_input_type(Type type, Kernel bf16, Kernel f16, Kernel f32) {
  return type == Type::bf16 ? bf16 : type == Type::f16 ? f16 : f32;
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
