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
  work.for_each_tile([&](int tile) {
    const Origin origin = work.origin_of(tile);
    const Box a(origin.row, p.a_rows, p.epilogue.m, p.multicast == Multicast::a, work.rank,
                p.streams_a);
    const Box b(origin.col, C::kTileN, p.epilogue.n, p.multicast == Multicast::b, work.rank,
                p.streams_b);
#pragma unroll 1
    for (int block = work.first_block; block < work.end_block; ++block, ring.advance()) {
      const Shared full = C::full(ring.stage);
      const int k = block * kBlock;
      // A multicast writes into the partner's stage too, so `empty` counts its consumers as well.
      ptx::mbarrier_wait(C::empty(ring.stage), ring.lap ^ 1);
      ptx::mbarrier_arrive_expect(full, (p.a_rows + C::kTileN) * kBlock);
      ptx::tma_load(C::b_tile(ring.stage) + b.offset, p.b, b.row, k, full, b.ranks, b.streaming);
      ptx::tma_load(C::a_tile(ring.stage) + a.offset, p.a, a.row, k, full, a.ranks, a.streaming);
    }
  });

  // The partner's consumers signal this block's barriers, so it must stay until the last has come.
#pragma unroll 1
  for (int i = 0; i < C::kStages && p.multicast != Multicast::none; ++i, ring.advance()) {
    ptx::mbarrier_wait(C::empty(ring.stage), ring.lap ^ 1);
  }
}

/// By cp.async, which unlike TMA takes scales in any layout and at any alignment.
template <class C>
__device__ __forceinline__ void load_block_scales(const Work<C>& work, int lane) {
  const Epilogue& e = work.p.epilogue;
  Ring<C::kStages> ring;
  work.for_each_tile([&](int tile) {
    // Scales outside the output reach nothing that is stored, so the last real ones will do.
    const Origin origin = work.origin_of(tile);
    std::array<const float*, C::kTileM / kWarpSize> of_a;
#pragma unroll
    for (int i = 0; i < C::kTileM / kWarpSize; ++i) {
      of_a[i] = e.scale_a.at(smaller<int64_t>(origin.row + i * kWarpSize + lane, e.m - 1),
                             work.first_block);
    }
    const float* of_b = e.scale_b.at(
        smaller<int64_t>(origin.col + lane * kChunkCols, e.n - 1) / kBlock, work.first_block);
#pragma unroll 1
    for (int block = work.first_block; block < work.end_block; ++block, ring.advance()) {
      ptx::mbarrier_wait(C::empty(ring.stage), ring.lap ^ 1);
#pragma unroll
      for (int i = 0; i < C::kTileM / kWarpSize; ++i) {
        ptx::cp_async<4>(C::a_scale(ring.stage, i * kWarpSize + lane), of_a[i], 4);
        of_a[i] += e.scale_a.block_stride;
      }
      if (lane < 4) ptx::cp_async<4>(C::b_scale(ring.stage, lane), of_b, 4);
      of_b += e.scale_b.block_stride;
      ptx::mbarrier_arrive_after_cp_async(C::scales_full(ring.stage));
    }
  });
  ptx::cp_async_commit();
  ptx::cp_async_wait<0>();
}

/// Stages a tile's scales and bias during its main loop, so the epilogue never waits for memory.
template <class C>
__device__ __forceinline__ void load_epilogue_terms(const Work<C>& work, int thread) {
  const Epilogue& e = work.p.epilogue;
  Ring<1> ring;
  work.for_each_tile([&](int tile) {
    const Origin origin = work.origin_of(tile);
    ptx::mbarrier_wait(C::terms_empty(), ring.lap ^ 1);
    if (thread == 0) ptx::store_shared(C::origin(), origin);
#pragma unroll 1
    for (int i = thread; i < larger(C::kTileM, has_column_terms(e) ? C::kTileN : 0);
         i += kTermThreads) {
      const ColumnTerms of_column = column_terms(e, origin.col + i);
      const float of_row = row_factor(e, origin.row + i);
      if (i < C::kTileM) ptx::store_shared(C::row_factor(i), of_row);
      if (i < C::kTermCols) ptx::store_shared(C::column_terms(i), of_column);
    }
    ptx::mbarrier_arrive(C::terms_full());
    ring.advance();
  });
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::hopper
