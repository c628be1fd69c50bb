#pragma once

#include "common/scale_view.h"
#include "target/ptx.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

/// The scale of column `col` in each of these rows, as `of_row` gives them. One branch serves them
/// all, so that their loads are in flight together.
template <size_t kCount>
__device__ __forceinline__ std::array<float, kCount> load_scales(
    const ScaleView& view, const std::array<int64_t, kCount>& rows, int64_t col) {
  std::array<float, kCount> scales;
  const auto fill = [&](auto read) {
#pragma unroll
    for (size_t i = 0; i < kCount; ++i) scales[i] = read(view.data + view.of_col(col) + rows[i]);
  };
  if (view.data == nullptr) {
    fill([](const void* /*at*/) { return 1.0F; });
  } else if (view.type == ScaleType::f32) {
    fill([](const void* at) { return ptx::load_after_wait<float>(at); });
  } else if (view.type == ScaleType::bf16) {
    fill([](const void* at) {
      return ptx::cvt_to_f32<Type::bf16>(ptx::load_after_wait<uint16_t>(at));
    });
  } else {
    fill([](const void* at) {
      return ptx::bit_cast<float>(e8m0_to_f32(ptx::load_after_wait<uint8_t>(at)));
    });
  }
  return scales;
}

__device__ __forceinline__ float load_scale(const ScaleView& view, int64_t item, int64_t row,
                                            int64_t col = 0) {
  return load_scales<1>(view, {view.of_row(item, row)}, col)[0];
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
