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

/// An operand of `kWidth` bytes an element. If that is 2, a fetch lands aside, to be quantized.
template <int kRows, int kThreads, int kWidth = 1>
class OperandTile {
 public:
  static constexpr int kBytes = kRows * kBlock;

  /// The tile starts at row `row0` of one item, and this warp reads it from its row `warp_row`.
  __device__ OperandTile(const Operand& operand, int64_t row0, int warp_row, int item = 0)
      : operand_(operand), rows_(available(operand.rows - row0, kRows)) {
    const int thread = static_cast<int>(threadIdx.x);
    const int line = thread % 8;
    const int odd = thread / 8 % 2;
    const int half = thread / 16 % 2;
    const uint8_t* const matrix = operand.data + item * operand.item_stride;
    if (operand.k_contiguous) {
      line_ = thread / kPiecesAlongK;
      first_ = thread % kPiecesAlongK * kPerPiece;
      source_ = matrix + (row0 + line_) * operand.ld + first_ * kWidth;
      write_at_ = offset_along_k(line_, first_ / 16) + first_ % 16;
      read_at_ = offset_along_k(warp_row + 2 * line + odd, half);
    } else {
      line_ = thread / kPiecesAlongRows;
      first_ = thread % kPiecesAlongRows * kPerPiece;
      source_ = matrix + line_ * operand.ld + (row0 + first_) * kWidth;
      write_at_ = offset_along_rows(line_, first_ / 16) + first_ % 16;
      // Lane t of a quad needs k = 4t to 4t + 3: two of them from each of a pair of matrices.
      read_at_ = offset_along_rows(16 * half + 4 * (line / 2) + 2 * odd + line % 2, warp_row / 16);
    }
  }

  /// Whether fetch_whole can serve: K is contiguous, and every row is there and aligned.
  [[nodiscard]] __device__ bool is_plain() const {
    return operand_.k_contiguous && operand_.aligned && rows_ == kRows;
  }

  /// As fetch_next, for a plain operand with 128 values of K left.
  __device__ __forceinline__ void fetch_whole(Shared stage) {
#pragma unroll
    for (int i = 0; i < kPasses; ++i) {
      ptx::cp_async<16>(landing(stage, i), source_ + i * (kThreads / kPiecesAlongK) * operand_.ld,
                        16);
    }
    source_ += kBlock * kWidth;
  }

  /// Starts to fill `stage` with the next `k` values of K, at most 128, and with zeros past them.
  __device__ __forceinline__ void fetch_next(Shared stage, int k) {
    const uint8_t* const source = source_;
    const int64_t pass_bytes = lines_per_pass() * operand_.ld;
    source_ += operand_.k_contiguous ? kBlock * kWidth : kBlock * operand_.ld;

    // In groups, since an operand that is not aligned passes through registers.
    constexpr int kGroup = kPasses / kWidth;
#pragma unroll
    for (int first = 0; first < kPasses; first += kGroup) {
      std::array<Piece, kGroup> pieces;
#pragma unroll
      for (int i = 0; i < kGroup; ++i) {
        pieces[i] = {source + (first + i) * pass_bytes, elements(first + i, k) * kWidth};
      }
      if (operand_.aligned) {
#pragma unroll
        for (int i = 0; i < kGroup; ++i) {
          ptx::cp_async<16>(landing(stage, first + i), pieces[i].address, pieces[i].bytes);
        }
      } else {
        const auto vectors = load_pieces(pieces, operand_.extent);
#pragma unroll
        for (int i = 0; i < kGroup; ++i) ptx::store_shared(landing(stage, first + i), vectors[i]);
      }
    }
  }

  /// The fragments of the warp's kCount runs of 16 rows, for K step `step` of the tile's four. Each
  /// is {even rows, odd rows} of the first 16 values of K, then the same of the last 16.
  template <int kCount>
  __device__ __forceinline__ std::array<Vec16, kCount> fragments(Shared tile, int step,
                                                                 bool k_contiguous) const {
    std::array<Vec16, kCount> result;
    if (k_contiguous) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        result[i] = ptx::ldmatrix(tile + (read_at_ ^ 32 * step) + 16 * i * kBlock);
      }
    } else {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const Vec16 r = ptx::ldmatrix_transposed(tile + (read_at_ ^ 16 * i) + 32 * step * kRows);
        result[i] = {__byte_perm(r[0], r[1], 0x6420), __byte_perm(r[0], r[1], 0x7531),
                     __byte_perm(r[2], r[3], 0x6420), __byte_perm(r[2], r[3], 0x7531)};
      }
    }
    return result;
  }

 protected:
  static constexpr int kPerPiece = 16 / kWidth;
  static constexpr int kPasses = kBytes / kPerPiece / kThreads;

  /// How many elements of this thread's piece lie inside the operand.
  [[nodiscard]] __device__ int elements(int pass, int k) const {
    const bool along_k = operand_.k_contiguous;
    const int in_line = larger(smaller((along_k ? k : rows_) - first_, kPerPiece), 0);
    return pass * lines_per_pass() < (along_k ? rows_ : k) - line_ ? in_line : 0;
  }

  /// Where the piece's FP8 bytes belong. A pass covers whole periods of the swizzle, so a thread's
  /// pieces lie evenly apart.
  [[nodiscard]] __device__ Shared target(Shared tile, int pass) const {
    return tile + write_at_ + pass * kThreads * kPerPiece;
  }

  /// Where a fetch puts the piece.
  [[nodiscard]] __device__ Shared landing(Shared stage, int pass) const {
    return kWidth == 1 ? target(stage, pass) : stage + 16 * (pass * kThreads + threadIdx.x);
  }

 private:
  static constexpr int kPiecesAlongK = kBlock / kPerPiece;
  static constexpr int kPiecesAlongRows = kRows / kPerPiece;

  [[nodiscard]] __device__ int lines_per_pass() const {
    return operand_.k_contiguous ? kThreads / kPiecesAlongK : kThreads / kPiecesAlongRows;
  }

  // Each XOR sends the eight lines of one ldmatrix to eight different groups of banks.
  static constexpr int offset_along_k(int row, int chunk) {
    return row * kBlock + 16 * (chunk ^ (row >> 1 & 7));
  }
  static constexpr int offset_along_rows(int k, int chunk) {
    return k * kRows + 16 * ((chunk ^ (k >> 2 & 3) ^ (k & 1) << 2) & (kRows / 16 - 1));
  }

  const Operand& operand_;
  int rows_;
  // This thread's first piece of a fetch: its line and element, and its two addresses.
  int line_;
  int first_;
  const uint8_t* source_;
  int write_at_;
  int read_at_;  ///< Its line of the warp's first ldmatrix. The others differ by an XOR and a sum.
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
