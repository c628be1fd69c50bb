// Column sums in an order that depends on neither the layout nor the grid.
//
// A block walks down 64 columns, adding each 64x64 square of them to the one before, element by
// element. Row i of the result is partial sum i, and which thread holds it does not matter.
#include "common/arguments.h"
#include "linear/column_sums.h"
#include "quantize/elements.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

using X = Elements<Type::bf16>;

constexpr int kSide = 64;
constexpr int kThreads = kSide * kSide / X::kCount;
constexpr int kLoadsInFlight = 4;
/// Odd, so that neither a row nor a column of the square lies in one bank.
constexpr int kPitch = kSide + 1;

struct SumParams {
  const uint8_t* g;
  Extent extent;
  int64_t rows;
  int64_t cols;
  int64_t ld;
  bool by_rows;
  BiasGradient out;
};

__global__ void __launch_bounds__(kThreads) column_sums(const __grid_constant__ SumParams p) {
  const int line = static_cast<int>(threadIdx.x) / (kSide / X::kCount);
  const int first = static_cast<int>(threadIdx.x) % (kSide / X::kCount) * X::kCount;
  const auto cell = [](int row, int col) { return ptx::shared_base() + 4 * (row * kPitch + col); };

  for (int64_t col0 = int64_t{blockIdx.x} * kSide; col0 < p.cols;
       col0 += int64_t{gridDim.x} * kSide) {
    std::array<float, X::kCount> sums{};
    for (int64_t row0 = 0; row0 < p.rows; row0 += kLoadsInFlight * kSide) {
      std::array<Piece, kLoadsInFlight> pieces;
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        const int64_t my_line = line + (p.by_rows ? row0 + i * kSide : col0);
        const int64_t my_first = first + (p.by_rows ? col0 : row0 + i * kSide);
        const int count = available((p.by_rows ? p.cols : p.rows) - my_first, X::kCount);
        pieces[i] = {p.g + (my_line * p.ld + my_first) * X::kBytes,
                     my_line < (p.by_rows ? p.rows : p.cols) ? count * X::kBytes : 0};
      }
      const auto vectors = load_pieces(pieces, p.extent);
#pragma unroll
      for (const Vec16& vector : vectors) {
#pragma unroll
        for (int j = 0; j < X::kCount; ++j) sums[j] += X::value(vector, j);
      }
    }

#pragma unroll
    for (int j = 0; j < X::kCount; ++j) {
      ptx::store_shared(p.by_rows ? cell(line, first + j) : cell(first + j, line), sums[j]);
    }
    __syncthreads();
    const int col = static_cast<int>(threadIdx.x);
    if (col < available(p.cols - col0, kSide)) {
      float sum = 0;
      for (int row = 0; row < kSide; ++row) sum += ptx::load_shared<float>(cell(row, col));
      if (p.out.type == Type::f32) {
        ptx::store(static_cast<float*>(p.out.data) + col0 + col, sum);
      } else {
        ptx::store(static_cast<uint16_t*>(p.out.data) + col0 + col,
                   static_cast<uint16_t>(pack_16_bit(p.out.type, sum, 0)));
      }
    }
    __syncthreads();  // The next columns' sums overwrite these.
  }
}

}  // namespace

Status launch_column_sums(const Bf16Operand& g, int64_t rows, int64_t cols, const BiasGradient& out,
                          int max_blocks, Stream stream) {
  const bool by_rows = g.layout == Layout::row;
  const Strided lines(g.data, Type::bf16, by_rows ? rows : cols, by_rows ? cols : rows, g.ld);
  return launch(column_sums,
                {grid_for(ceil_div(cols, kSide), max_blocks), kThreads, 4 * kSide * kPitch}, stream,
                SumParams{static_cast<const uint8_t*>(g.data), lines.extent(), rows, cols, lines.ld,
                          by_rows, out});
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
