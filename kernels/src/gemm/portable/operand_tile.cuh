// kRows x 128 of an operand in shared memory: how it gets there, and how it becomes mma fragments.
//
// The tile keeps the operand's own layout, so cp.async can fetch either one. If K is not
// contiguous, ldmatrix.trans does the transposing. It moves 16-bit units, which here are two
// neighbouring rows, so a byte permutation leaves a thread with rows 2g and 2g + 1 where mma has g
// and g + 8. K-contiguous tiles are read in the same order of rows, and the epilogue undoes it.
#pragma once

#include "common/pieces.cuh"
#include "gemm/params.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

template <int kRows, int kThreads>
class OperandTile {
 public:
  static constexpr int kBytes = kRows * kBlock;

  __device__ OperandTile(const Operand& operand, int64_t row0) : operand_(operand), row0_(row0) {}

  /// Starts to fill `tile` with the 128 values of K from `k0`, and zeros past the operand's edges.
  __device__ __forceinline__ void fetch(Shared tile, int64_t k0) const {
    const bool along_k = operand_.k_contiguous;
    const int thread = static_cast<int>(threadIdx.x);
    const int my_line = along_k ? thread / kChunksAlongK : thread / kChunksAlongRows;
    const int my_chunk = along_k ? thread % kChunksAlongK : thread % kChunksAlongRows;
    const int lines_per_pass = along_k ? kThreads / kChunksAlongK : kThreads / kChunksAlongRows;

    const int64_t line0 = (along_k ? row0_ : k0) + my_line;
    const int64_t start = (along_k ? k0 : row0_) + 16 * my_chunk;
    const int lines = available((along_k ? operand_.rows : operand_.k) - line0, kBlock);
    const int bytes = available((along_k ? operand_.k : operand_.rows) - start, 16);

    std::array<Piece, kPasses> pieces;
#pragma unroll
    for (int i = 0; i < kPasses; ++i) {
      pieces[i] = {operand_.data + (line0 + i * lines_per_pass) * operand_.ld + start,
                   i * lines_per_pass < lines ? bytes : 0};
    }
    // A pass covers whole periods of the swizzle, so a thread's chunks lie evenly apart.
    const Shared target =
        tile + (along_k ? offset_along_k(my_line, my_chunk) : offset_along_rows(my_line, my_chunk));

    if (operand_.aligned) {
#pragma unroll
      for (int i = 0; i < kPasses; ++i) {
        ptx::cp_async<16>(target + i * kThreads * 16,
                          pieces[i].bytes != 0 ? pieces[i].address : operand_.data,
                          pieces[i].bytes);
      }
    } else {
      const auto vectors = load_pieces(pieces, operand_.extent);
#pragma unroll
      for (int i = 0; i < kPasses; ++i) ptx::store_shared(target + i * kThreads * 16, vectors[i]);
    }
  }

  /// The fragments of kCount runs of 16 rows from `first_row`, for K step `step` of the tile's
  /// four. Each is {even rows, odd rows} of the first 16 values of K, then the same of the last 16.
  template <int kCount>
  __device__ __forceinline__ std::array<Vec16, kCount> fragments(Shared tile, int first_row,
                                                                 int step) const {
    const int line = static_cast<int>(threadIdx.x % 8);
    const int odd = static_cast<int>(threadIdx.x / 8 % 2);
    const int half = 2 * step + static_cast<int>(threadIdx.x / 16 % 2);
    std::array<Vec16, kCount> result;
    if (operand_.k_contiguous) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        result[i] = ptx::ldmatrix(tile + (first_row + 16 * i) * kBlock +
                                  offset_along_k(2 * line + odd, half));
      }
    } else {
      // Lane t of a quad needs k = 4t to 4t + 3: two of them from each of a pair of matrices.
      const int k = 16 * half + 4 * (line / 2) + 2 * odd + line % 2;
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const Vec16 r = ptx::ldmatrix_transposed(tile + offset_along_rows(k, first_row / 16 + i));
        result[i] = {__byte_perm(r[0], r[1], 0x6420), __byte_perm(r[0], r[1], 0x7531),
                     __byte_perm(r[2], r[3], 0x6420), __byte_perm(r[2], r[3], 0x7531)};
      }
    }
    return result;
  }

 private:
  static constexpr int kChunksAlongK = kBlock / 16;
  static constexpr int kChunksAlongRows = kRows / 16;
  static constexpr int kPasses = kBytes / 16 / kThreads;

  // Each XOR sends the eight lines of one ldmatrix to eight different groups of banks.
  static constexpr int offset_along_k(int row, int chunk) {
    return row * kBlock + 16 * (chunk ^ (row >> 1 & 7));
  }
  static constexpr int offset_along_rows(int k, int chunk) {
    return k * kRows + 16 * ((chunk ^ (k >> 2 & 3) ^ (k & 1) << 2) & (kChunksAlongRows - 1));
  }

  const Operand& operand_;
  int64_t row0_;
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
