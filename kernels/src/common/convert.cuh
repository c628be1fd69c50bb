// Conversions whose type is chosen at run time. The branch is the same for a whole launch.
#pragma once

#include "target/ptx.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

template <Type kType>
__device__ __forceinline__ uint32_t pack_fp8(const Float4& v) {
  return ptx::cvt_pair<kType>(v[0], v[1]) | ptx::cvt_pair<kType>(v[2], v[3]) << 16;
}

/// cast(fl(value * factor)) for four values.
__device__ __forceinline__ uint32_t pack_fp8(Type type, const Float4& values, float factor) {
  const Float4 v{values[0] * factor, values[1] * factor, values[2] * factor, values[3] * factor};
  return type == Type::e4m3 ? pack_fp8<Type::e4m3>(v) : pack_fp8<Type::e5m2>(v);
}

__device__ __forceinline__ uint32_t pack_16_bit(Type type, float low, float high) {
  return type == Type::bf16 ? ptx::cvt_pair<Type::bf16>(low, high)
                            : ptx::cvt_pair<Type::f16>(low, high);
}

__device__ __forceinline__ float load_as_f32(Type type, const void* data, int64_t index) {
  const uint8_t* const address = static_cast<const uint8_t*>(data) + index * bytes_of(type);
  switch (type) {
    case Type::e4m3: return ptx::cvt_to_f32<Type::e4m3>(ptx::load_after_wait<uint8_t>(address));
    case Type::e5m2: return ptx::cvt_to_f32<Type::e5m2>(ptx::load_after_wait<uint8_t>(address));
    case Type::bf16: return ptx::cvt_to_f32<Type::bf16>(ptx::load_after_wait<uint16_t>(address));
    case Type::f16: return ptx::cvt_to_f32<Type::f16>(ptx::load_after_wait<uint16_t>(address));
    default: return ptx::load_after_wait<float>(address);
  }
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
