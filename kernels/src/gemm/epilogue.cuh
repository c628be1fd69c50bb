// From a sum to stored bits. One formula serves every scaling:
//
//   result = fma(fl(sum * column_factor), row_factor, bias)
//
// A factor of 1 changes no bit, so per-tensor and block scales lose nothing by it.
#pragma once

#include "common/convert.cuh"
#include "common/load_scales.cuh"
#include "gemm/params.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

__device__ __forceinline__ float load_or_one(const float* scale) {
  return scale != nullptr ? ptx::load_after_wait<float>(scale) : 1.0F;
}

template <class Index>
__device__ __forceinline__ float row_factor(const Epilogue& e, const TileRow<Index>& rows,
                                            int offset) {
  const int64_t row = rows.first + offset;
  if (e.scaling == Scaling::block || row >= e.m) return 1;
  const float of_a = load_scale(e.scale_a, rows.item, row);
  return e.scaling == Scaling::row ? of_a : of_a * load_scale(e.scale_b, rows.group, 0);
}

struct ColumnTerms {
  float factor = 1;
  float bias = 0;
};

__device__ __forceinline__ ColumnTerms column_terms(const Epilogue& e, int group, int64_t col) {
  ColumnTerms terms{.bias = e.missing_bias};
  if (col >= e.n) return terms;
  if (e.scaling == Scaling::row) terms.factor = load_scale(e.scale_b, group, col);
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

/// Writes results into one item of the output, in its type. It drops those past its last column,
/// and those from row `end` on.
class OutputWriter {
 public:
  __device__ OutputWriter(const Epilogue& e, int item, int64_t end)
      : e_(e), first_(item * e.out_stride), end_(end), scale_(load_or_one(e.out.scale)) {}

  /// For a call that accumulates: what these places hold, each a row and a column. One branch
  /// serves them all, so that their loads are in flight together.
  template <size_t kCount, class PlaceOf>
  __device__ __forceinline__ std::array<float, kCount> load_earlier(PlaceOf place_of) const {
    std::array<float, kCount> values{};
    const auto load_all = [&](auto bits, auto convert) {
      std::array<decltype(bits), kCount> raw{};
#pragma unroll
      for (size_t i = 0; i < kCount; ++i) {
        const std::array<int64_t, 2> at = place_of(static_cast<int>(i));
        if (at[0] >= end_ || at[1] >= e_.n) continue;
        raw[i] = ptx::load_coherent(address<decltype(bits)>(at[0], at[1]));
      }
#pragma unroll
      for (size_t i = 0; i < kCount; ++i) values[i] = convert(raw[i]);
    };
    if (e_.out.type == Type::f32) {
      load_all(0.0F, [](float value) { return value; });
    } else {
      load_all(uint16_t{}, [&](uint16_t bits) {
        return e_.out.type == Type::bf16 ? ptx::cvt_to_f32<Type::bf16>(bits)
                                         : ptx::cvt_to_f32<Type::f16>(bits);
      });
    }
    return values;
  }

  /// Values down one column, an element at a time.
  template <size_t kCount>
  __device__ __forceinline__ void store_column(int64_t row, int64_t col,
                                               const std::array<float, kCount>& values) const {
    if (col >= e_.n) return;
    const int rows = available(end_ - row, kCount);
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
    if (row >= end_) return;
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
    if (row < end_) ptx::store(address<uint16_t>(row, col), pairs);
  }

  template <class Element>
  [[nodiscard]] __device__ Element* address(int64_t row, int64_t col) const {
    return static_cast<Element*>(e_.out.data) + first_ + row * e_.out.ld + col;
  }

 private:
  const Epilogue& e_;
  int64_t first_;
  int64_t end_;
  float scale_;
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
