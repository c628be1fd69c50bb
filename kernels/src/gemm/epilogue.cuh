// From a sum to stored bits. One formula serves every scaling:
//
//   result = fma(fl(sum * column_factor), row_factor, bias)
//
// A factor of 1 changes no bit, so per-tensor and block scales lose nothing by it.
#pragma once

#include "common/convert.cuh"
#include "gemm/params.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

__device__ __forceinline__ float load_or_one(const float* scale, int64_t index = 0) {
  return scale != nullptr ? ptx::load<float>(scale + index) : 1.0F;
}

__device__ __forceinline__ float row_factor(const Epilogue& e, int64_t row) {
  if (e.scaling == Scaling::block || row >= e.m) return 1;
  if (e.scaling == Scaling::row) return load_or_one(e.scale_a.data, row);
  return load_or_one(e.scale_a.data) * load_or_one(e.scale_b.data);
}

struct ColumnTerms {
  float factor = 1;
  float bias = 0;
};

__device__ __forceinline__ ColumnTerms column_terms(const Epilogue& e, int64_t col) {
  ColumnTerms terms;
  if (col >= e.n) return terms;
  if (e.scaling == Scaling::row) terms.factor = load_or_one(e.scale_b.data, col);
  if (e.bias.data != nullptr) {
    terms.bias =
        load_as_f32(e.bias.type, e.bias.data, col * e.bias.stride) * load_or_one(e.bias.scale);
  }
  return terms;
}

__device__ __forceinline__ float scale_and_bias(float sum, float of_row,
                                                const ColumnTerms& column) {
  return __fmaf_rn(sum * column.factor, of_row, column.bias);
}

/// Writes results in the output's type, and drops those outside it.
class OutputWriter {
 public:
  __device__ explicit OutputWriter(const Epilogue& e) : e_(e), scale_(load_or_one(e.out.scale)) {}

  /// Values down one column, an element at a time.
  template <size_t kCount>
  __device__ __forceinline__ void store_column(int64_t row, int64_t col,
                                               const std::array<float, kCount>& values) const {
    if (col >= e_.n) return;
    const int rows = available(e_.m - row, kCount);
    const auto store_all = [&](auto* first, auto convert) {
#pragma unroll
      for (int i = 0; i < static_cast<int>(kCount); ++i, first += e_.out.ld) {
        if (i < rows) ptx::store(first, convert(values[i]));
      }
    };
    const Type type = e_.out.type;
    if (type == Type::f32) {
      store_all(address<float>(row, col), [](float v) { return v; });
    } else if (is_fp8(type)) {
      store_all(address<uint8_t>(row, col),
                [&](float v) { return static_cast<uint8_t>(pack_fp8(type, {v}, scale_)); });
    } else {
      store_all(address<uint16_t>(row, col),
                [&](float v) { return static_cast<uint16_t>(pack_16_bit(type, v, 0)); });
    }
  }

  /// Whether store_four can write each four of the columns before `end`.
  [[nodiscard]] __device__ bool takes_fours_until(int64_t end) const {
    return e_.out_in_fours && end <= e_.n;
  }

  /// Four columns from a multiple of four, in one access.
  __device__ __forceinline__ void store_four(int64_t row, int64_t col, const Float4& v) const {
    if (row >= e_.m) return;
    const Type type = e_.out.type;
    if (type == Type::f32) {
      ptx::store(address<float>(row, col), v);
    } else if (is_fp8(type)) {
      ptx::store(address<uint8_t>(row, col), pack_fp8(type, v, scale_));
    } else {
      store_four_16_bit(row, col, v);
    }
  }

  __device__ __forceinline__ void store_four_16_bit(int64_t row, int64_t col,
                                                    const Float4& v) const {
    const Vec8 pairs{pack_16_bit(e_.out.type, v[0], v[1]), pack_16_bit(e_.out.type, v[2], v[3])};
    if (row < e_.m) ptx::store(address<uint16_t>(row, col), pairs);
  }

 private:
  template <class Element>
  [[nodiscard]] __device__ Element* address(int64_t row, int64_t col) const {
    return static_cast<Element*>(e_.out.data) + row * e_.out.ld + col;
  }

  const Epilogue& e_;
  float scale_;
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
