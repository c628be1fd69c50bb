// The Hopper epilogue. Each warp scales and stores its own 16 rows, and waits for no other warp.
#pragma once

#include "gemm/hopper/layout.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::hopper {

constexpr bool has_column_terms(const Epilogue& e) {
  return e.scaling == Scaling::row || e.bias.data != nullptr;
}

template <class C>
class TileWriter {
 public:
  __device__ TileWriter(const HopperParams& p, int warp)
      : p_(p), warp_(warp), lane_(static_cast<int>(threadIdx.x % kWarpSize)) {}

  /// Scales `sums` in place, and stores them.
  __device__ __forceinline__ void write(typename C::Sums& sums, int row0, int col0) {
    apply_terms(sums);
    const int row = row0 + kStoreRows * warp_;
    if (row >= p_.epilogue.m) return;
    if (!p_.tma_store) {
      store_by_threads(sums, row, col0);
    } else if (p_.epilogue.out.type == Type::bf16) {
      store_by_tma<Type::bf16>(sums, row, col0);
    } else {
      store_by_tma<Type::f16>(sums, row, col0);
    }
  }

  /// Shared memory must outlive the copies that read it.
  __device__ __forceinline__ void drain() const {
    if (lane_ == 0) ptx::tma_store_wait<0>();
  }

 private:
  __device__ __forceinline__ void apply_terms(typename C::Sums& sums) {
    ptx::mbarrier_wait(C::terms_full(), terms_.lap);
    const int row = kStoreRows * warp_ + lane_ / 4;
    const float of_rows[] = {ptx::load_shared<float>(C::row_factor(row)),
                             ptx::load_shared<float>(C::row_factor(row + 8))};
    if (has_column_terms(p_.epilogue)) {
#pragma unroll
      for (int j = 0; j < C::kTileN / 8; ++j) {
        const auto columns =
            ptx::load_shared<std::array<ColumnTerms, 2>>(C::column_terms(8 * j + lane_ % 4 * 2));
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          sums[4 * j + i] = scale_and_bias(sums[4 * j + i], of_rows[i / 2], columns[i % 2]);
        }
      }
    } else {
#pragma unroll
      for (int i = 0; i < C::kTileN / 2; ++i) sums[i] = __fmaf_rn(sums[i], of_rows[i / 2 % 2], 0);
    }
    ptx::mbarrier_arrive(C::terms_empty());
    terms_.advance();
  }

  /// 64 columns at a time go into a slot, which the copy engine empties while the warp moves on.
  template <Type kType>
  __device__ __forceinline__ void store_by_tma(const typename C::Sums& sums, int row, int col0) {
#pragma unroll
    for (int chunk = 0; chunk < C::kTileN / kStoreCols; ++chunk) {
      const Shared slot = C::store_slot(warp_, slots_.stage);
      slots_.advance();
      if (lane_ == 0) ptx::tma_store_wait<C::kSlots - 1>();
      __syncwarp();
#pragma unroll
      for (int j = 0; j < kStoreCols / 16; ++j) {
        Vec16 pairs;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const int first = chunk * kStoreCols / 2 + 8 * j + 2 * i;
          pairs[i] = ptx::cvt_pair<kType>(sums[first], sums[first + 1]);
        }
        ptx::stmatrix(slot + swizzled(lane_ % 16, 2 * j + lane_ / 16), pairs);
      }
      ptx::fence_async_proxy();
      __syncwarp();
      if (lane_ == 0) {
        ptx::tma_store(p_.out, row, col0 + chunk * kStoreCols, slot);
        ptx::tma_store_commit();
      }
    }
  }

  /// Any type at any alignment. 32 columns at a time pass through a slot as F32, which turns the
  /// fragments into runs along the rows.
  __device__ __forceinline__ void store_by_threads(const typename C::Sums& sums, int row,
                                                   int col0) const {
    const OutputWriter writer(p_.epilogue);
    const Shared slot = C::store_slot(warp_, 0);
    const auto at = [&](int r, int c) { return slot + r * 128 + (4 * c ^ (r & 3) << 5); };
#pragma unroll 1
    for (int col = col0; col < col0 + C::kTileN && col < p_.epilogue.n; col += 32) {
      // Only picking the registers is unrolled; the code for each output type appears once.
#pragma unroll
      for (int chunk = 0; chunk < C::kTileN / 32; ++chunk) {
        if (col != col0 + 32 * chunk) continue;
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          const int first = 16 * chunk + 2 * i;
          ptx::store_shared(at(lane_ / 4 + i % 2 * 8, i / 2 * 8 + lane_ % 4 * 2),
                            Float2{sums[first], sums[first + 1]});
        }
      }
      __syncwarp();
      if (writer.takes_fours_until(col + 32)) {
#pragma unroll 1
        for (int r = lane_ / 8; r < kStoreRows; r += 4) {
          const int c = lane_ % 8 * 4;
          writer.store_four(row + r, col + c, ptx::load_shared<Float4>(at(r, c)));
        }
      } else {
        std::array<float, kStoreRows> column;
#pragma unroll
        for (int r = 0; r < kStoreRows; ++r) column[r] = ptx::load_shared<float>(at(r, lane_));
        writer.store_column(row, col + lane_, column);
      }
      __syncwarp();  // The next chunk overwrites the slot.
    }
  }

  const HopperParams& p_;
  int warp_;
  int lane_;
  Ring<1> terms_;
  Ring<C::kSlots> slots_;
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::hopper
