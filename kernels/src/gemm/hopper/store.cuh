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

  /// Scales `sums` in place and stores them. The widest tile goes in two halves, of which the last
  /// kHeld stay in registers for `flush`.
  __device__ __forceinline__ void write(typename C::Sums& sums) {
    held_at_ = apply_terms(sums);
    held_at_.row += kStoreRows * warp_;
    holding_.fill(p_.tma_store);
    if (__builtin_expect(p_.tma_store, true)) {
      if (__builtin_expect(p_.epilogue.out.type == Type::bf16, true)) {
        pack<Type::bf16>(sums);
      } else {
        pack<Type::f16>(sums);
      }
      if (kHeld < kParts) store_by_tma(parts_[0], held_at_);
      return;
    }
    if (held_at_.row < held_at_.end) store_unpacked(sums, held_at_);
    parts_ = {};  // Or the old values would have to survive the main loop.
  }

  /// Stores those of the halves asked for that are still held.
  __device__ __forceinline__ void flush(bool left = true, bool right = true) {
#pragma unroll
    for (int part = kParts - kHeld; part < kParts; ++part) {
      if (!holding_[part] || !(part == 0 ? left : right)) continue;
      Origin at = held_at_;
      at.col += part * C::kSlottedCols;
      store_by_tma(parts_[part], at);
      holding_[part] = false;
    }
  }

 private:
  static constexpr int kParts = C::kTileN / C::kSlottedCols;
  /// The right half has no slots until the copy engine has emptied them. Without promotion there
  /// are registers to keep the left one back as well.
  static constexpr int kHeld = kParts == 1 ? 0 : C::kMode == Mode::fast ? 2 : 1;
  /// As many 16-bit pairs as fill the slots, in the order of the sums.
  using Packed = std::array<uint32_t, C::kSlottedCols / 4>;

  __device__ __forceinline__ Origin apply_terms(typename C::Sums& sums) {
    ptx::mbarrier_wait(C::terms_full(), terms_.lap);
    const auto origin = ptx::load_shared<Origin>(C::origin());
    const int row = kStoreRows * warp_ + lane_ / 4;
    const float of_rows[] = {ptx::load_shared<float>(C::row_factor(row)),
                             ptx::load_shared<float>(C::row_factor(row + 8))};
    if (C::kTermCols > 0 && has_column_terms(p_.epilogue)) {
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
      for (int i = 0; i < C::kTileN / 2; ++i) {
        sums[i] = __fmaf_rn(sums[i], of_rows[i / 2 % 2], p_.epilogue.missing_bias);
      }
    }
    ptx::mbarrier_arrive(C::terms_empty());
    terms_.advance();
    return origin;
  }

  template <Type kType>
  __device__ __forceinline__ void pack(const typename C::Sums& sums) {
    constexpr size_t kPairs = std::tuple_size_v<Packed>;
#pragma unroll
    for (size_t i = 0; i < sums.size() / 2; ++i) {
      parts_[i / kPairs][i % kPairs] = ptx::cvt_pair<kType>(sums[2 * i], sums[2 * i + 1]);
    }
  }

  /// Fills the slots, which the copy engine empties while the warp moves on.
  __device__ __forceinline__ void store_by_tma(const Packed& pairs, Origin at) const {
    if (at.row >= at.end) return;
    wait_for_slots();
#pragma unroll
    for (int i = 0; i < C::kSlottedCols / 16; ++i) {
      ptx::stmatrix(C::store_slot(warp_, i / 4) + swizzled(lane_ % 16, i % 4 * 2 + lane_ / 16),
                    {pairs[4 * i], pairs[4 * i + 1], pairs[4 * i + 2], pairs[4 * i + 3]});
    }
    hand_slots_over();
    if (__builtin_expect(crosses_end_of_group(at), false)) return store_from_slots<0>(at);
    constexpr int kWhole = C::kSlottedCols / kChunkCols;
    if (kWhole > 0 && ptx::elect_one()) {
#pragma unroll
      for (int slot = 0; slot < kWhole; ++slot) {
        ptx::tma_store(p_.out, {at.row, at.col + slot * kChunkCols, at.item},
                       C::store_slot(warp_, slot));
      }
      ptx::tma_store_commit();
    }
    if constexpr (kWhole < C::kSlots) store_from_slots<kWhole>(at);
  }

  /// The copy engine stops only at the end of the output.
  [[nodiscard]] __device__ bool crosses_end_of_group(Origin at) const {
    return at.row + kStoreRows > at.end && at.end < p_.epilogue.m;
  }

  __device__ __forceinline__ void store_unpacked(const typename C::Sums& sums, Origin at) const {
    if constexpr (C::kColumnScaled) {
      if (p_.tma_store_f32 && !crosses_end_of_group(at)) return store_f32_by_tma(sums, at);
      if (p_.tma_store_f32) wait_for_slots();
    }
    store_by_threads(sums, at);
  }

  /// The engine also adds to what is there, and so no warp waits for a load.
  __device__ __forceinline__ void store_f32_by_tma(const typename C::Sums& sums, Origin at) const {
    constexpr int kSlotCols = kChunkCols / 2;
#pragma unroll
    for (int first = 0; first < C::kTileN / kSlotCols; first += C::kSlots) {
      wait_for_slots();
#pragma unroll
      for (int i = 0; i < 8 * C::kSlots; ++i) {
        const int place = swizzled(lane_ / 4 + i % 2 * 8, i / 2 % 4 * 2 + lane_ % 4 / 2);
        const int sum = 16 * first + 2 * i;
        ptx::store_shared(C::store_slot(warp_, i / 8) + place + lane_ % 2 * 8,
                          Float2{sums[sum], sums[sum + 1]});
      }
      hand_slots_over();
      if (!ptx::elect_one()) continue;
#pragma unroll
      for (int slot = 0; slot < C::kSlots; ++slot) {
        const TensorPlace to{at.row, at.col + (first + slot) * kSlotCols, at.item};
        p_.epilogue.accumulates ? ptx::tma_add(p_.out, to, C::store_slot(warp_, slot))
                                : ptx::tma_store(p_.out, to, C::store_slot(warp_, slot));
      }
      ptx::tma_store_commit();
    }
  }

  static __device__ __forceinline__ void wait_for_slots() {
    ptx::tma_store_wait<0>();
    __syncwarp();
  }

  static __device__ __forceinline__ void hand_slots_over() {
    ptx::fence_async_proxy();
    __syncwarp();
  }

  /// Here the threads empty the slots from `kFirst` on, since the engine stores only whole boxes.
  template <int kFirst>
  __device__ __forceinline__ void store_from_slots(Origin at) const {
    constexpr int kAcross = C::kSlottedCols / 8 - 8 * kFirst;
    const OutputWriter writer(p_.epilogue, at.item, at.end);
#pragma unroll 1
    for (int i = ptx::lane_index(); i < smaller(at.end - at.row, kStoreRows) * kAcross;
         i += kWarpSize) {
      const int row = i / kAcross;
      const int piece = 8 * kFirst + i % kAcross;
      if (at.col + 8 * piece >= p_.epilogue.n) continue;
      ptx::store(
          writer.address<uint16_t>(at.row + row, at.col + 8 * piece),
          ptx::load_shared<Vec16>(C::store_slot(warp_, piece / 8) + swizzled(row, piece % 8)));
    }
  }

  /// Any type at any alignment. 32 columns at a time pass through a slot as F32, which turns the
  /// fragments into runs along the rows.
  __device__ __forceinline__ void store_by_threads(const typename C::Sums& sums,
                                                   Origin origin) const {
    const OutputWriter writer(p_.epilogue, origin.item, origin.end);
    const int row = origin.row;
    const int col0 = origin.col;
    const int lane = ptx::lane_index();
    const Shared slot = C::store_slot(warp_, 0);
    const auto at = [&](int r, int c) { return slot + r * 128 + (4 * c ^ (r & 3) << 5); };
#pragma unroll 1
    for (int col = col0; col < col0 + C::kTileN && col < p_.epilogue.n; col += 32) {
      // Only picking the registers is unrolled; the code for each output type appears once.
#pragma unroll
      for (int chunk = 0; chunk < C::kTileN / 32; ++chunk) {
        if (col != col0 + 32 * chunk) continue;
#pragma unroll
        for (int i = 0; i < 16; ++i) {  // Singly, since pairs would tie the sums to their banks.
          ptx::store_shared(at(lane / 4 + i / 2 % 2 * 8, i / 4 * 8 + lane % 4 * 2) + i % 2 * 4,
                            sums[16 * chunk + i]);
        }
      }
      __syncwarp();
      if (writer.takes_fours_until(col + 32) && !p_.epilogue.accumulates) {
#pragma unroll 1
        for (int r = lane / 8; r < kStoreRows; r += 4) {
          const int c = lane % 8 * 4;
          writer.store_four(row + r, col + c, ptx::load_shared<Float4>(at(r, c)));
        }
      } else {
        std::array<float, kStoreRows> column;
#pragma unroll
        for (int r = 0; r < kStoreRows; ++r) column[r] = ptx::load_shared<float>(at(r, lane));
        if (p_.epilogue.accumulates) {
          const auto earlier = writer.load_earlier<kStoreRows>([&](int r) {
            return std::array<int64_t, 2>{row + r, col + lane};
          });
#pragma unroll
          for (int r = 0; r < kStoreRows; ++r) column[r] += earlier[r];
        }
        writer.store_column(row, col + lane, column);
      }
      __syncwarp();  // The next chunk overwrites the slot.
    }
  }

  const HopperParams& p_;
  int warp_;
  int lane_;
  Ring<1> terms_;
  std::array<bool, kParts> holding_{};
  std::array<Packed, kParts> parts_{};
  Origin held_at_{};
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::hopper
