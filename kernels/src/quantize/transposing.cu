// Quantizes with one scale and writes the transposed copy, where everything is aligned. It does
// what the tile kernel would on 16-bit input in half the registers, so twice as many tiles are in
// flight.
#include "common/arguments.h"
#include "common/tile_order.h"
#include "common/transpose.cuh"
#include "quantize/elements.cuh"
#include "quantize/scaling.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

constexpr int kThreads = TransposeTile::kThreads;

struct TransposingParams : QuantizeParams {
  TileOrder<int> order;
};

template <Type kType>
__global__ void __launch_bounds__(kThreads, 4)
    quantize_transposing(const __grid_constant__ TransposingParams p) {
  using X = Elements<kType>;
  constexpr int kThreadsPerRow = kBlock / X::kCount;
  constexpr int kRows = kBlock * kThreadsPerRow / kThreads;
  const int my_row = static_cast<int>(threadIdx.x) / kThreadsPerRow * kRows;
  const int my_col = static_cast<int>(threadIdx.x) % kThreadsPerRow * X::kCount;
  const TransposeTile transposed(ptx::shared_base() + kReductionBytes);
  const float scale = ptx::load_coherent(p.scales.data);
  float amax = 0;

  for (int64_t tile = blockIdx.x; tile < p.order.count(); tile += gridDim.x) {
    const auto place = p.order.locate(static_cast<int>(tile));
    const int64_t row0 = int64_t{place[0]} * kBlock;
    const int64_t col0 = int64_t{place[1]} * kBlock;

    // Both sides are multiples of 16, so a thread's elements are all there or all not.
    if (row0 + my_row < p.rows && col0 + my_col < p.cols) {
      std::array<Vec16, kRows> vectors;
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        vectors[r] = ptx::load<Vec16>(X::piece(p, row0 + my_row + r, col0 + my_col, 0).address);
      }
      const float reciprocal = __frcp_rn(scale);
#pragma unroll
      for (int four = 0; four < kRows; four += 4) {
        std::array<typename X::Fp8Words, 4> words;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          amax = X::amax(vectors[four + i], amax);
          words[i] = X::quantize(vectors[four + i], p.out_type, reciprocal);
          if (p.out == nullptr) continue;
          ptx::store(p.out + (row0 + my_row + four + i) * p.out_ld + col0 + my_col, words[i]);
        }
#pragma unroll
        for (int w = 0; w < X::kCount / 4; ++w) {
          transposed.put(my_row + four, my_col + 4 * w,
                         {words[0][w], words[1][w], words[2][w], words[3][w]});
        }
      }
    }
    transposed.flush(p.transposed + col0 * p.transposed_ld + row0, p.transposed_ld, p.cols - col0,
                     p.rows - row0);
  }
  publish_amax(p, amax);
}

}  // namespace

bool suits_transposing(const QuantizeParams& p) {
  return p.transposed != nullptr && p.mode < ScaleMode::row && bytes_of(p.x_type) == 2 &&
         p.rows % 16 == 0 && p.cols % 16 == 0 &&
         ceil_div(p.rows, kBlock) * ceil_div(p.cols, kBlock) <= kMaxGrid / 128 &&
         Strided(p.x, p.x_type, p.rows, p.cols, p.x_ld).lines_aligned(16) &&
         (p.out == nullptr ||
          Strided(p.out, p.out_type, p.rows, p.cols, p.out_ld).lines_aligned(8));
}

Status launch_transposing(const QuantizeParams& params, Stream stream) {
  const TransposingParams p{params,
                            {static_cast<int>(ceil_div(params.rows, kBlock)),
                             static_cast<int>(ceil_div(params.cols, kBlock)), kTransposedBand}};
  return launch(
      p.x_type == Type::bf16 ? quantize_transposing<Type::bf16> : quantize_transposing<Type::f16>,
      {grid_for(p.order.count(), p.max_blocks), kThreads,
       kReductionBytes + TransposeTile::kSharedBytes},
      stream, p);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
