// Quantizes each row with the scale of its own amax. A team of threads keeps the row in registers
// between finding the amax and converting, so rows of up to 64 KB are read once.
#include <bit>

#include "common/arguments.h"
#include "quantize/elements.cuh"
#include "quantize/scaling.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

constexpr int kMinThreads = 256;
constexpr int kMaxThreads = 1024;
constexpr int kPiecesPerThread = 4;

struct RowParams : QuantizeParams {
  int team;  ///< Threads to a row: a power of two.
  int64_t lookahead = 0;
};

template <Type kType>
__global__ void __launch_bounds__(kMaxThreads) quantize_rows(const __grid_constant__ RowParams p) {
  using X = Elements<kType>;
  const int teams = static_cast<int>(blockDim.x) / p.team;
  const int member = static_cast<int>(threadIdx.x) & (p.team - 1);
  const int stride = p.team * X::kCount;
  const int chunk = stride * kPiecesPerThread;
  float amax = 0;

  for (int64_t first = int64_t{blockIdx.x} * teams; first < p.rows;
       first += int64_t{gridDim.x} * teams) {
    // A team past the last row has nothing to read, but still takes part in the reduction.
    const int64_t row = first + threadIdx.x / p.team;
    const int64_t cols = row < p.rows ? p.cols : 0;
    const auto col_of = [&](int64_t start, int i) {
      return start + i * stride + member * X::kCount;
    };
    const auto is_plain = [&](int64_t start) { return p.is_aligned && start + chunk <= cols; };
    const auto load_chunk = [&](int64_t start) {
      if (is_plain(start)) {
        const uint8_t* const mine = X::piece(p, row, col_of(start, 0), 0).address;
        std::array<Vec16, kPiecesPerThread> whole;
#pragma unroll
        for (int i = 0; i < kPiecesPerThread; ++i)
          whole[i] = ptx::load<Vec16>(mine + i * 16 * p.team);
        return whole;
      }
      std::array<Piece, kPiecesPerThread> pieces;
#pragma unroll
      for (int i = 0; i < kPiecesPerThread; ++i) {
        const int64_t col = col_of(start, i);
        pieces[i] = X::piece(p, row, col, available(cols - col, X::kCount));
      }
      return load_pieces(pieces, p.extent);
    };

    if (member == 0) {
      const Piece whole = X::piece(p, row, 0, available(cols, chunk));
      prefetch_ahead(whole.address, whole.bytes, p.lookahead, p.extent);
    }
    std::array<Vec16, kPiecesPerThread> vectors;
    float row_amax = 0;
    int64_t start = 0;
    for (;; start += chunk) {
      vectors = load_chunk(start);
#pragma unroll
      for (const Vec16& vector : vectors) row_amax = X::amax(vector, row_amax);
      if (start + chunk >= cols) break;
    }
    row_amax = max_across(p.team, row_amax);
    amax = ptx::max_number(amax, row_amax);
    const float scale = scale_for(p, row_amax);
    if (member == 0 && row < p.rows) ptx::store(p.scales.at(row), scale);
    if (p.out == nullptr) continue;

    // Backward, since the last chunk is still in registers and those before it are likeliest
    // cached.
    const float reciprocal = __frcp_rn(scale);
    for (;; vectors = load_chunk(start -= chunk)) {
      uint8_t* const mine = p.out + row * p.out_ld + col_of(start, 0);
#pragma unroll
      for (int i = 0; i < kPiecesPerThread; ++i) {
        const auto words = X::quantize(vectors[i], p.out_type, reciprocal);
        is_plain(start)
            ? ptx::store(mine + i * stride, words)
            : store_piece(mine + i * stride, words, available(cols - col_of(start, i), X::kCount));
      }
      if (start == 0) break;
    }
  }
  publish_amax(p, amax);
}

int64_t threads_to_hold_a_row(const QuantizeParams& params) {
  return ceil_div(params.cols * bytes_of(params.x_type), 16 * kPiecesPerThread);
}

}  // namespace

bool holds_whole_rows(const QuantizeParams& params) {
  return threads_to_hold_a_row(params) <= kMaxThreads;
}

Status launch_rows(const QuantizeParams& params, Stream stream) {
  const int64_t wanted = threads_to_hold_a_row(params);
  const auto team =
      static_cast<int>(std::bit_ceil<uint64_t>(smaller<int64_t>(wanted, kMaxThreads)));
  const int threads = larger(team, kMinThreads);
  const int blocks = grid_for(ceil_div(params.rows, threads / team), params.max_blocks);
  RowParams p{params, team};
  if (team >= kWarpSize) p.lookahead = Strided(p.x, p.x_type, p.rows, p.cols, p.x_ld).lookahead();
  return launch(for_input_type(params.x_type, quantize_rows<Type::bf16>, quantize_rows<Type::f16>,
                               quantize_rows<Type::f32>),
                {blocks, threads, kReductionBytes}, stream, p);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
