// Quantizes 128x128 tiles held in registers: for block scales, and for the transposed copy.
#include "common/arguments.h"
#include "common/tile_order.h"
#include "common/transpose.cuh"
#include "quantize/elements.cuh"
#include "quantize/scaling.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

constexpr int kThreads = TransposeTile::kThreads;

template <Type kType>
__global__ void __launch_bounds__(kThreads, kType == Type::f32 ? 2 : 3)
    quantize_tiles(const __grid_constant__ QuantizeParams p) {
  using X = Elements<kType>;
  // A thread has one piece from each of a run of rows, in fours, which is what transposes.
  constexpr int kThreadsPerRow = kBlock / X::kCount;
  constexpr int kFours = kBlock * kThreadsPerRow / kThreads / 4;
  const int my_row = static_cast<int>(threadIdx.x) / kThreadsPerRow * kFours * 4;
  const int my_col = static_cast<int>(threadIdx.x) % kThreadsPerRow * X::kCount;
  const TransposeTile transposed(ptx::shared_base() + kReductionBytes);
  const int64_t across = ceil_div(p.cols, kBlock);
  const TileOrder<int64_t> order{ceil_div(p.rows, kBlock), across, kTransposedBand};
  float amax = 0;

  for (int64_t tile = blockIdx.x; tile < order.count(); tile += gridDim.x) {
    const auto place =
        p.transposed != nullptr ? order.locate(tile) : std::array{tile / across, tile % across};
    const int64_t row0 = place[0] * kBlock;
    const int64_t col0 = place[1] * kBlock;
    const int rows_here = available(p.rows - row0 - my_row, kFours * 4);
    const int cols_here = available(p.cols - col0 - my_col, X::kCount);

    // Load everything first.
    const bool is_plain = p.is_aligned && row0 + kBlock <= p.rows && col0 + kBlock <= p.cols;
    std::array<std::array<Vec16, 4>, kFours> vectors;
    if (is_plain) {
      const uint8_t* const first = X::piece(p, row0 + my_row, col0 + my_col, 0).address;
#pragma unroll
      for (int r = 0; r < 4 * kFours; ++r)
        vectors[r / 4][r % 4] = ptx::load<Vec16>(first + r * X::kBytes * p.x_ld);
    }
#pragma unroll
    for (int four = 0; four < kFours && !is_plain; ++four) {
      std::array<Piece, 4> pieces;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int r = 4 * four + i;
        pieces[i] = X::piece(p, row0 + my_row + r, col0 + my_col, r < rows_here ? cols_here : 0);
      }
      vectors[four] = load_pieces(pieces, p.extent);
    }

    // The amax of each row's piece, and the scale if the tile has a single one.
    std::array<float, kFours * 4> piece_amax;
    float tile_amax = 0;
#pragma unroll
    for (int r = 0; r < kFours * 4; ++r) {
      piece_amax[r] = X::amax(vectors[r / 4][r % 4], 0);
      tile_amax = ptx::max_number(tile_amax, piece_amax[r]);
    }
    amax = ptx::max_number(amax, tile_amax);

    // Dividing is slow, so each of a row's threads finds the scale of one row and shares it.
    const int my_share = static_cast<int>(threadIdx.x) % (kFours * 4);
    const bool owns_row = my_share < rows_here;
    float scale = 1;
    if (p.mode == ScaleMode::block_128x128) {
      scale = scale_for(p, max_across(kThreads, tile_amax));
      if (threadIdx.x == 0) ptx::store(p.scales.at(row0 / kBlock, col0 / kBlock), scale);
    } else if (p.mode == ScaleMode::block_1x128) {
      float row_amax = 0;
#pragma unroll
      for (int r = 0; r < kFours * 4; ++r) {
        const float of_row = max_across(kThreadsPerRow, piece_amax[r]);
        if (r == my_share) row_amax = of_row;
      }
      scale = scale_for(p, row_amax);
      if (owns_row && my_col == my_share * X::kCount) {
        ptx::store(p.scales.at(row0 + my_row + my_share, col0 / kBlock), scale);
      }
    } else if (owns_row) {
      scale = ptx::load_coherent(p.scales.at(row0 + my_row + my_share));
    }
    const float my_reciprocal = __frcp_rn(scale);

    // Convert, and store both ways.
#pragma unroll
    for (int four = 0; four < kFours; ++four) {
      std::array<typename X::Fp8Words, 4> words;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int r = 4 * four + i;
        const float reciprocal = __shfl_sync(kWholeWarp, my_reciprocal, r, kThreadsPerRow);
        words[i] = X::quantize(vectors[four][i], p.out_type, reciprocal);
        if (p.out == nullptr || r >= rows_here) continue;
        uint8_t* const target = p.out + (row0 + my_row + r) * p.out_ld + col0 + my_col;
        is_plain ? ptx::store(target, words[i]) : store_piece(target, words[i], cols_here);
      }
      if (p.transposed == nullptr) continue;
#pragma unroll
      for (int w = 0; w < X::kCount / 4; ++w) {
        transposed.put(my_row + 4 * four, my_col + 4 * w,
                       {words[0][w], words[1][w], words[2][w], words[3][w]});
      }
    }
    if (p.transposed != nullptr) {
      transposed.flush(p.transposed + col0 * p.transposed_ld + row0, p.transposed_ld, p.cols - col0,
                       p.rows - row0);
    }
  }
  publish_amax(p, amax);
}

}  // namespace

Status launch_tiles(const QuantizeParams& p, Stream stream) {
  const int blocks = grid_for(ceil_div(p.rows, kBlock) * ceil_div(p.cols, kBlock), p.max_blocks);
  const int shared = kReductionBytes + (p.transposed != nullptr ? TransposeTile::kSharedBytes : 0);
  return launch(for_input_type(p.x_type, quantize_tiles<Type::bf16>, quantize_tiles<Type::f16>,
                               quantize_tiles<Type::f32>),
                {blocks, kThreads, shared}, stream, p);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
