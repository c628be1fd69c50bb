// Quantizes with one scale and takes the amax, or takes the amax alone, in one streaming pass.
#include "common/arguments.h"
#include "quantize/elements.cuh"
#include "quantize/scaling.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

constexpr int kThreads = 256;
constexpr int kLoadsInFlight = 4;
constexpr int kPiecesPerStep = kThreads * kLoadsInFlight;
/// Enough blocks to even out the multiprocessors, and few enough that their atomics cost nothing.
constexpr int kBlocksPerMultiprocessor = 32;

struct FlatParams : QuantizeParams {
  int64_t pieces_per_row;
  int64_t plain_pieces;  ///< Whole and aligned, in one run from the first.
};

template <Type kType>
__global__ void __launch_bounds__(kThreads) quantize_flat(const __grid_constant__ FlatParams p) {
  using X = Elements<kType>;
  // All blocks agree, since the scale changes only once all have taken their tickets.
  if (p.only_if_cold && ptx::load_coherent(p.scales.data) > kMinScale) return;
  const bool writes = p.out != nullptr;
  const float reciprocal = writes ? __frcp_rn(ptx::load_coherent(p.scales.data)) : 0;
  const int64_t total = p.rows * p.pieces_per_row;
  float amax = 0;

  int64_t step = int64_t{blockIdx.x} * kPiecesPerStep;
  const int64_t stride = int64_t{gridDim.x} * kPiecesPerStep;
  for (; step + kPiecesPerStep <= p.plain_pieces; step += stride) {
    const int64_t first = step + threadIdx.x;
    std::array<Vec16, kLoadsInFlight> vectors;
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i)
      vectors[i] = ptx::load<Vec16>(p.x + 16 * first + 16 * i * kThreads);
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      amax = X::amax(vectors[i], amax);
      if (writes)
        ptx::store(p.out + X::kCount * first + X::kCount * i * kThreads,
                   X::quantize(vectors[i], p.out_type, reciprocal));
    }
  }

  for (; step < total; step += stride) {
    // Cut each row where the output is aligned: a load can be shifted into place, a store cannot.
    std::array<Piece, kLoadsInFlight> pieces;
    std::array<uint8_t*, kLoadsInFlight> targets;
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const int64_t index = step + i * kThreads + threadIdx.x;
      const int64_t row = p.rows == 1 ? 0 : index / p.pieces_per_row;
      const uintptr_t out_row = reinterpret_cast<uintptr_t>(p.out) + row * p.out_ld;
      const uintptr_t guide = writes ? out_row : p.extent.begin / X::kBytes + row * p.x_ld;
      const int64_t end = (index - row * p.pieces_per_row + 1) * X::kCount -
                          static_cast<int64_t>(guide % X::kCount);
      const int64_t col = larger<int64_t>(end - X::kCount, 0);
      const int count = index < total ? available(smaller(end, p.cols) - col, X::kCount) : 0;
      pieces[i] = X::piece(p, row, col, count);
      targets[i] = writes ? p.out + row * p.out_ld + col : nullptr;
    }

    const auto vectors = load_pieces(pieces, p.extent);
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      amax = X::amax(vectors[i], amax);
      if (!writes) continue;
      store_piece(targets[i], X::quantize(vectors[i], p.out_type, reciprocal),
                  pieces[i].bytes / X::kBytes);
    }
  }
  publish_amax(p, amax);
}

__global__ void amax_to_scale(const __grid_constant__ QuantizeParams p) {
  const float amax = ptx::load_coherent(p.scales.data);
  ptx::store(p.scales.data, scale_for(p, amax));
}

}  // namespace

Status launch_flat(const QuantizeParams& params, Stream stream) {
  FlatParams p{params, 0, 0};
  const bool dense = p.x_ld == p.cols && (p.out == nullptr || p.out_ld == p.cols);
  if (dense || p.cols == 0) {
    p.cols *= p.rows;
    p.rows = 1;
  }
  // A row that starts off the output's alignment has a short piece first, and so may have one more.
  const int per_piece = 16 / bytes_of(p.x_type);
  p.pieces_per_row = p.cols == 0 ? 0 : ceil_div(p.cols + per_piece - 1, per_piece);
  if (p.rows == 1 && p.is_aligned) p.plain_pieces = p.cols / per_piece;

  DeviceInfo device;
  FP8CHECK_TRY(query_device(device));
  const int blocks =
      grid_for(ceil_div(p.rows * p.pieces_per_row, kPiecesPerStep),
               p.max_blocks > 0 ? p.max_blocks : kBlocksPerMultiprocessor * device.multiprocessors);
  return launch(for_input_type(p.x_type, quantize_flat<Type::bf16>, quantize_flat<Type::f16>,
                               quantize_flat<Type::f32>),
                {blocks, kThreads, kReductionBytes}, stream, p);
}

Status launch_amax_to_scale(const QuantizeParams& params, Stream stream) {
  return launch(amax_to_scale, {}, stream, params);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
