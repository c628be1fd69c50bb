// The producer warpgroup. Each operand, the block scales and the epilogue's terms have their own
// warps.
#pragma once

#include "gemm/hopper/layout.cuh"
#include "gemm/hopper/store.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::hopper {

/// The rows of one operand's tile that this block loads: all, or half if the pair shares it.
struct Box {
  const TensorMap* map;  ///< Null if they all lie outside the operand.
  int row;
  int offset;      ///< In the stage's tile, in bytes.
  int tile_bytes;  ///< That land in each stage, the partner's included.
  uint16_t ranks;
  bool streaming;

  __device__ Box(const OperandBoxes& boxes, const OperandMaps& maps, int tile_row, int rank) {
    const int skipped = boxes.is_shared ? rank * boxes.rows : 0;
    row = tile_row + skipped;
    const int rows = boxes.rows_from(row);
    map = rows == 0 ? nullptr : rows == boxes.rows ? &maps.whole : &maps.edge;
    offset = skipped * kBlock;
    tile_bytes = kBlock * (boxes.rows_from(tile_row) +
                           (boxes.is_shared ? boxes.rows_from(tile_row + boxes.rows) : 0));
    ranks = boxes.is_shared ? 0b11 : 0;
    // Filling rows with zeros is far slower with a cache hint.
    streaming = boxes.streams && row + rows <= boxes.all_rows;
  }
};

__device__ __forceinline__ void prefetch_maps(const OperandBoxes& boxes, const OperandMaps& maps) {
  ptx::prefetch_tensor_map(maps.whole);
  if (boxes.edge_rows != 0) ptx::prefetch_tensor_map(maps.edge);
}

/// Warms the L2 cache for the block's first tile. B is only cached, so it may still be being
/// written. Blocks that share B leave it to the highest, since repeated prefetches hold up loads.
template <class C>
__device__ __forceinline__ void prefetch_first_tile(const Work<C>& work) {
  const HopperParams& p = work.p;
  const Tile& tile = work.first;
  if (tile.rows.first >= work.height()) return;
  const Box b(p.b, p.b_maps, tile.col, work.rank);
  const int end = smaller(work.end_block, work.first_block + p.prefetched_blocks);
#pragma unroll 1
  for (int block = work.first_block; block < end && b.map != nullptr; ++block) {
    ptx::tma_prefetch(*b.map, {b.row, block * kBlock, tile.rows.group});
  }
}

/// One thread for both operands would take longer over a stage than a narrow tile does.
template <class C>
__device__ __forceinline__ void load_operand(const Work<C>& work, bool is_a) {
  const HopperParams& p = work.p;
  const Shared first_tile = is_a ? C::a_tile(0) : C::b_tile(0);
  Ring<C::kStages> ring;
  work.for_each_tile([&](const Tile& tile) {
    const Box box(is_a ? p.a : p.b, is_a ? p.a_maps : p.b_maps, is_a ? tile.rows.first : tile.col,
                  work.rank);
    const int item = is_a ? tile.rows.item : tile.rows.group;
    const auto load_stages = [&](bool has_rows, uint16_t ranks, bool streaming) {
      ptx::wait_for_earlier_grid();
#pragma unroll 1
      for (int block = work.first_block; block < work.end_block; ++block, ring.advance()) {
        const Shared full = C::full(ring.stage);
        // A multicast writes into the partner's stage too, so `empty` counts its consumers as well.
        ptx::mbarrier_wait(C::empty(ring.stage), ring.lap ^ 1);
        ptx::mbarrier_arrive_expect(full, box.tile_bytes);
        if (!has_rows) continue;
        ptx::tma_load(first_tile + ring.stage * C::kStageBytes + box.offset, *box.map,
                      {box.row, block * kBlock, item}, full, ranks, streaming);
      }
    };
    // With its branches the loop is slower than the narrowest tile, which gets copies without.
    if (C::kTileN < 64 && box.map != nullptr && box.ranks == 0) {
      box.streaming ? load_stages(true, 0, true) : load_stages(true, 0, false);
    } else {
      load_stages(box.map != nullptr, box.ranks, box.streaming);
    }
  });
  // Any sooner, the next kernel's prefetches would compete with these loads.
  ptx::let_next_grid_start();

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
  work.for_each_tile([&](const Tile& tile) {
    const Lane places(work.p.epilogue, tile, lane);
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
    ptx::wait_for_earlier_grid();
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
      ptx::mbarrier_arrive_after_cp_async(C::full(ring.stage));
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
  work.for_each_tile([&](const Tile& tile) {
    const Lane places(e, tile, lane);
    ptx::wait_for_earlier_grid();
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
      ptx::mbarrier_arrive(C::full(ring.stage));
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
  work.for_each_tile([&](const Tile& tile) {
    const Origin origin{tile.rows.first, tile.col, tile.rows.end, tile.rows.item};
    ptx::wait_for_earlier_grid();
    ptx::mbarrier_wait(C::terms_empty(), ring.lap ^ 1);
    if (thread == 0) ptx::store_shared(C::origin(), origin);
#pragma unroll 1
    for (int i = thread; i < larger(C::kTileM, has_column_terms(e) ? C::kTileN : 0);
         i += C::kTermThreads) {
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
