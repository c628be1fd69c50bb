// Copies the operands that TMA cannot read into the workspace, both in one launch.
#include "common/arguments.h"
#include "common/transpose.cuh"
#include "gemm/hopper/hopper.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

constexpr int kThreads = TransposeTile::kThreads;

struct RepackParams {
  Repack a;
  Repack b;
};

constexpr int64_t tiles_of_an_item(const Operand& source) {
  return ceil_div(source.rows, kBlock) * ceil_div(source.k, kBlock);
}

constexpr int64_t tiles_of(const Repack& repack) {
  return repack.target == nullptr ? 0 : repack.source.items * tiles_of_an_item(repack.source);
}

/// Copies 128x128 bytes. Neighbouring tiles lie along the source's lines.
__device__ __forceinline__ void repack_tile(const Repack& repack, int64_t tile) {
  const Operand& source = repack.source;
  const int64_t item = source.items == 1 ? 0 : tile / tiles_of_an_item(source);
  const uint8_t* const from = source.data + item * source.item_stride;
  uint8_t* const to = repack.target + item * source.rows * repack.ld;
  tile -= item * tiles_of_an_item(source);
  const int64_t lines = source.k_contiguous ? source.rows : source.k;
  const int64_t length = source.k_contiguous ? source.k : source.rows;
  const int64_t across = ceil_div(length, kBlock);
  const int64_t line0 = tile / across * kBlock;
  const int64_t byte0 = tile % across * kBlock;

  // A thread takes 16 bytes from each of four consecutive lines.
  const int my_line = static_cast<int>(threadIdx.x / 8) * 4;
  const int my_byte = static_cast<int>(threadIdx.x % 8) * 16;
  const int bytes = available(length - byte0 - my_byte, 16);
  std::array<Piece, 4> pieces;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int64_t line = line0 + my_line + i;
    pieces[i] = {from + line * source.ld + byte0 + my_byte, line < lines ? bytes : 0};
  }
  const auto v = load_pieces(pieces, source.extent);

  // The target's rows are padded to 16 bytes, so every store is a whole vector.
  if (source.k_contiguous) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (pieces[i].bytes == 0) continue;
      ptx::store(to + (line0 + my_line + i) * repack.ld + byte0 + my_byte, v[i]);
    }
    return;
  }
  const TransposeTile transposed(ptx::shared_base());
#pragma unroll
  for (int w = 0; w < 4; ++w) {
    transposed.put(my_line, my_byte + 4 * w, {v[0][w], v[1][w], v[2][w], v[3][w]});
  }
  transposed.flush(to + byte0 * repack.ld + line0, repack.ld, length - byte0,
                   round_up(lines, 16) - line0);
}

__global__ void __launch_bounds__(kThreads)
    repack_operands(const __grid_constant__ RepackParams p) {
  const int64_t a_tiles = tiles_of(p.a);
  for (int64_t tile = blockIdx.x; tile < a_tiles + tiles_of(p.b); tile += gridDim.x) {
    repack_tile(tile < a_tiles ? p.a : p.b, tile < a_tiles ? tile : tile - a_tiles);
  }
}

}  // namespace

Status launch_repack(const Repack& a, const Repack& b, Stream stream) {
  return launch(repack_operands,
                {grid_for(tiles_of(a) + tiles_of(b), 0), kThreads, TransposeTile::kSharedBytes},
                stream, RepackParams{a, b});
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
