// The producer warpgroup. Operands, block scales and epilogue terms each have their own warps.
#pragma once

#include "gemm/hopper/layout.cuh"
#include "gemm/hopper/store.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::hopper {

inline constexpr int kTermThreads = 2 * kWarpSize;

/// The rows of one operand's tile that this block loads: all, or half if the pair shares it.
struct Box {
  int row;
  int offset;  ///< In the stage's tile, in bytes.
  uint16_t ranks;
  bool streaming;

  __device__ Box(int tile_row, int tile_rows, int64_t all_rows, bool shared, int rank,
                 bool streams) {
    const int rows = shared ? tile_rows / 2 : tile_rows;
    const int skipped = shared ? rank * rows : 0;
    // Filling rows with zeros is slow, and far slower with a cache hint. A box that lies wholly
    // outside reaches no stored output, so it may as well be any real rows.
    row = tile_row + skipped < all_rows ? tile_row + skipped : 0;
    offset = skipped * kBlock;
    ranks = shared ? 0b11 : 0;
    streaming = streams && tile_row + skipped + rows <= all_rows;
  }
};

template <class C>
__device__ __forceinline__ void load_operands(const Work<C>& work) {
  const HopperParams& p = work.p;
  Ring<C::kStages> ring;
  work.for_each_tile([&](int index) {
    const Tile tile = work.tile_at(index);
    const Box a(tile.rows.first, p.a_rows, p.epilogue.m, p.multicast == Multicast::a, work.rank,
                p.streams_a);
    const Box b(tile.col, C::kTileN, p.epilogue.n, p.multicast == Multicast::b, work.rank,
                p.streams_b);
#pragma unroll 1
    for (int block = work.first_block; block < work.end_block; ++block, ring.advance()) {
      const Shared full = C::full(ring.stage);
      const int k = block * kBlock;
      // A multicast writes into the partner's stage too, so `empty` counts its consumers as well.
      ptx::mbarrier_wait(C::empty(ring.stage), ring.lap ^ 1);
      ptx::mbarrier_arrive_expect(full, (p.a_rows + C::kTileN) * kBlock);
      ptx::tma_load(C::b_tile(ring.stage) + b.offset, p.b, {b.row, k, tile.rows.group}, full,
                    b.ranks, b.streaming);
      ptx::tma_load(C::a_tile(ring.stage) + a.offset, p.a, {a.row, k, tile.rows.item}, full,
                    a.ranks, a.streaming);
    }
  });

  // The partner's consumers signal this block's barriers, so it must stay until the last has come.
#pragma unroll 1
  for (int i = 0; i < C::kStages && p.multicast != Multicast::none; ++i, ring.advance()) {
    ptx::mbarrier_wait(C::empty(ring.stage), ring.lap ^ 1);
  }
}

/// The block scales that one lane loads for a tile, as `ScaleView::of_row` gives their places.
/// Scales outside the output reach nothing that is stored, so the last real ones will do.
template <class C>
struct LaneScales {
  static constexpr int kOfA = C::kTileM / kWarpSize;
  static constexpr int kOfB = ceil_div(C::kScalesOfB, kWarpSize);
  std::array<int64_t, kOfA> of_a;
  std::array<int64_t, kOfB> of_b;

  __device__ __forceinline__ LaneScales(const Epilogue& e, const Tile& tile, int lane) {
#pragma unroll
    for (int i = 0; i < kOfA; ++i) {
      const int row = tile.rows.first + i * kWarpSize + lane;
      of_a[i] = e.scale_a.of_row(tile.rows.item, smaller(row, tile.rows.end - 1));
    }
#pragma unroll
    for (int i = 0; i < kOfB; ++i) {
      const int64_t col = int64_t{tile.col} + C::column_of_scale(i * kWarpSize + lane);
      of_b[i] = e.scale_b.of_row(tile.rows.group, smaller(col, e.n - 1));
    }
  }
};

/// By cp.async, which unlike TMA takes any layout and alignment. This warp shares its multiplier
/// with two consumer warps that have none of it to spare, so the loop only adds to pointers.
template <class C>
__device__ __forceinline__ void copy_f32_scales(const Work<C>& work, int lane) {
  using Lane = LaneScales<C>;
  const ScaleView& a = work.p.epilogue.scale_a;
  const ScaleView& b = work.p.epilogue.scale_b;
  Ring<C::kStages> ring;
  work.for_each_tile([&](int index) {
    const Lane places(work.p.epilogue, work.tile_at(index), lane);
    std::array<const uint8_t*, Lane::kOfA> from_a;
    std::array<const uint8_t*, Lane::kOfB> from_b;
#pragma unroll
    for (int i = 0; i < Lane::kOfA; ++i) {
      from_a[i] = a.data + places.of_a[i] + work.first_block * a.block_stride;
    }
#pragma unroll
    for (int i = 0; i < Lane::kOfB; ++i) {
      from_b[i] = b.data + places.of_b[i] + work.first_block * b.block_stride;
    }
#pragma unroll 1
    for (int block = work.first_block; block < work.end_block; ++block, ring.advance()) {
      ptx::mbarrier_wait(C::empty(ring.stage), ring.lap ^ 1);
#pragma unroll
      for (int i = 0; i < Lane::kOfA; ++i) {
        ptx::cp_async<4>(C::a_scale(ring.stage, i * kWarpSize + lane), from_a[i], 4);
        from_a[i] += a.block_stride;
      }
#pragma unroll
      for (int i = 0; i < Lane::kOfB; ++i) {
        const Shared to = C::b_scale(ring.stage, i * kWarpSize + lane);
        if (lane < C::kScalesOfB) ptx::cp_async<4>(to, from_b[i], 4);
        from_b[i] += b.block_stride;
      }
      ptx::mbarrier_arrive_after_cp_async(C::scales_full(ring.stage));
    }
  });
  ptx::cp_async_commit();
  ptx::cp_async_wait<0>();
}

/// Narrow scales pass through registers, where they become F32.
template <class C>
__device__ __forceinline__ void widen_scales(const Work<C>& work, int lane) {
  using Lane = LaneScales<C>;
  const Epilogue& e = work.p.epilogue;
  Ring<C::kStages> ring;
  work.for_each_tile([&](int index) {
    const Lane places(e, work.tile_at(index), lane);
#pragma unroll 1
    for (int block = work.first_block; block < work.end_block; ++block, ring.advance()) {
      const auto of_a = load_scales(e.scale_a, places.of_a, block * kBlock);
      const auto of_b = load_scales(e.scale_b, places.of_b, block * kBlock);
      ptx::mbarrier_wait(C::empty(ring.stage), ring.lap ^ 1);
#pragma unroll
      for (int i = 0; i < Lane::kOfA; ++i) {
        ptx::store_shared(C::a_scale(ring.stage, i * kWarpSize + lane), of_a[i]);
      }
#pragma unroll
      for (int i = 0; i < Lane::kOfB; ++i) {
        const Shared to = C::b_scale(ring.stage, i * kWarpSize + lane);
        if (lane < C::kScalesOfB) ptx::store_shared(to, of_b[i]);
      }
      ptx::mbarrier_arrive(C::scales_full(ring.stage));
    }
  });
}

template <class C>
__device__ __forceinline__ void load_block_scales(const Work<C>& work, int lane) {
  const auto is_f32 = [](const ScaleView& view) {
    return view.data != nullptr && view.type == ScaleType::f32;
  };
  const Epilogue& e = work.p.epilogue;
  is_f32(e.scale_a) && is_f32(e.scale_b) ? copy_f32_scales(work, lane) : widen_scales(work, lane);
}

/// Stages a tile's scales and bias during its main loop, so the epilogue never waits for memory.
template <class C>
__device__ __forceinline__ void load_epilogue_terms(const Work<C>& work, int thread) {
  const Epilogue& e = work.p.epilogue;
  Ring<1> ring;
  work.for_each_tile([&](int index) {
    const Tile tile = work.tile_at(index);
    const Origin origin{tile.rows.first, tile.col, tile.rows.end, tile.rows.item};
    ptx::mbarrier_wait(C::terms_empty(), ring.lap ^ 1);
    if (thread == 0) ptx::store_shared(C::origin(), origin);
#pragma unroll 1
    for (int i = thread; i < larger(C::kTileM, has_column_terms(e) ? C::kTileN : 0);
         i += kTermThreads) {
      const ColumnTerms of_column = column_terms(e, tile.rows.group, tile.col + i);
      const float of_row = row_factor(e, tile.rows, i);
      if (i < C::kTileM) ptx::store_shared(C::row_factor(i), of_row);
      if (i < C::kTermCols) ptx::store_shared(C::column_terms(i), of_column);
    }
    ptx::mbarrier_arrive(C::terms_full());
    ring.advance();
  });
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::hopper
