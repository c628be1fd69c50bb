// The fused GEMM: the portable one, with BF16 operands that it quantizes on their way to mma.sync.
//
// Shared memory holds 128 values of K twice. The BF16 copy of the next 128 lands by cp.async while
// the FP8 copy of these is multiplied. A thread converts the very pieces that it fetched, so only
// the FP8 copy needs barriers.
#pragma once

#include "common/format_pair.h"
#include "gemm/fused/fused.h"
#include "gemm/portable/operand_tile.cuh"
#include "gemm/portable/warp_tile.cuh"
#include "quantize/elements.cuh"
#include "target/runtime.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace fused {

using namespace portable;

template <int kTileM>
constexpr int kFp8Bytes = (kTileM + kPortableTileN) * kBlock;

template <int kRows, Type kFp8>
class Bf16Tile : public OperandTile<kRows, kThreads, 2> {
 public:
  using OperandTile<kRows, kThreads, 2>::OperandTile;

  /// Converts this thread's pieces of `stage`, which holds `k` values of K, into `tile`.
  __device__ __forceinline__ void quantize(Shared stage, Shared tile, int k, float reciprocal,
                                           bool measures, float& amax) const {
    using X = Elements<Type::bf16>;
    std::array<Vec16, Bf16Tile::kPasses> raw;
#pragma unroll
    for (int i = 0; i < Bf16Tile::kPasses; ++i) {
      raw[i] = ptx::load_shared<Vec16>(this->landing(stage, i));
    }
    if (measures) {
#pragma unroll
      for (const Vec16& vector : raw) amax = X::amax(vector, amax);
    }
#pragma unroll
    for (int i = 0; i < Bf16Tile::kPasses; ++i) {
      Vec8 bytes = X::quantize(raw[i], kFp8, reciprocal);
      // The zeros past the end of K become NaN under an infinite reciprocal.
      if (k < kBlock) zero_from(bytes, this->elements(i, k));
      ptx::store_shared(this->target(tile, i), bytes);
    }
  }
};

__device__ __forceinline__ void raise_amax(float* slot, float amax) {
  // It is neither negative nor NaN, so it orders as its bits do.
  const uint32_t bits = __reduce_max_sync(kWholeWarp, ptx::bit_cast<uint32_t>(amax));
  if (threadIdx.x % kWarpSize == 0 && bits != 0) ptx::atomic_max(slot, ptx::bit_cast<float>(bits));
}

template <int kTileM, Type kA, Type kB>
__global__ void __launch_bounds__(kThreads, 1) gemm_kernel(const __grid_constant__ FusedParams p) {
  constexpr int kWarpRows = kTileM / 2;
  using TileA = Bf16Tile<kTileM, kA>;
  using TileB = Bf16Tile<kPortableTileN, kB>;

  const Epilogue& e = p.epilogue;
  const int warp = static_cast<int>(threadIdx.x / kWarpSize);
  const int warp_row = warp / kWarpsAcross * kWarpRows;
  const int warp_col = warp % kWarpsAcross * kWarpCols;
  const int64_t k_blocks = ceil_div(p.a.k, kBlock);
  // An empty output still has a row or a column of tiles, which measure the other operand.
  const TileOrder<int64_t> order{larger<int64_t>(ceil_div(e.m, kTileM), 1),
                                 larger<int64_t>(ceil_div(e.n, kPortableTileN), 1),
                                 kBandRows / kTileM};
  const Shared fp8 = ptx::shared_base();
  const Shared raw_a = fp8 + kFp8Bytes<kTileM>;
  const Shared raw_b = raw_a + 2 * TileA::kBytes;
  const float reciprocal_a = __frcp_rn(ptx::load<float>(e.scale_a.data));
  const float reciprocal_b = __frcp_rn(ptx::load<float>(e.scale_b.data));
  float amax_a = 0;
  float amax_b = 0;

  for (int64_t tile = blockIdx.x; tile < order.count(); tile += gridDim.x) {
    const auto place = order.locate(tile);
    const int64_t row0 = place[0] * kTileM;
    const int64_t col0 = place[1] * kPortableTileN;
    TileA a(p.a, row0, warp_row);
    TileB b(p.b, col0, warp_col);
    // The first column of tiles reads all of A, and the first row all of B.
    const bool measures_a = p.amax_a != nullptr && col0 == 0;
    const bool measures_b = p.amax_b != nullptr && row0 == 0;

    Sums<kWarpRows / 16> part;
    Sums<kWarpRows / 16> total;
    // Round -1 only fetches.
    for (int64_t block = -1; block < k_blocks; ++block) {
      if (block >= 0) {
        const int k = available(p.a.k - block * kBlock, kBlock);
        ptx::cp_async_wait<0>();
        __syncthreads();  // Every warp has multiplied the FP8 values that these replace.
        a.quantize(raw_a, fp8, k, reciprocal_a, measures_a, amax_a);
        b.quantize(raw_b, fp8 + TileA::kBytes, k, reciprocal_b, measures_b, amax_b);
      }

      const int next = available(p.a.k - (block + 1) * kBlock, kBlock);
      if (next == kBlock && a.is_plain() && b.is_plain()) {
        a.fetch_whole(raw_a);
        b.fetch_whole(raw_b);
      } else if (next > 0) {
        a.fetch_next(raw_a, next);
        b.fetch_next(raw_b, next);
      }
      ptx::cp_async_commit();
      if (block < 0) continue;

      __syncthreads();  // Every thread's FP8 values are in place.
      multiply<kA, kB, 4>(part, fp8, 0, a, p.a.k_contiguous, b, p.b.k_contiguous);
      if (p.promote || next == 0) promote(part, total);
    }
    write_output(e, total, {row0 + warp_row, e.m, 0, 0}, col0 + warp_col);
  }
  raise_amax(p.amax_a, amax_a);
  raise_amax(p.amax_b, amax_b);
}

}  // namespace fused

template <int kTileM>
Status launch_fused_tile(const FusedParams& params, int blocks, Stream stream) {
  const auto kernel = for_formats(
      params.a.type, params.b.type,
      []<Type kA, Type kB>(Formats<kA, kB>) { return fused::gemm_kernel<kTileM, kA, kB>; });
  return launch(kernel, {blocks, portable::kThreads, 3 * fused::kFp8Bytes<kTileM>}, stream, params);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
