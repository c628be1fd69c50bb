// Transposes a 128x128 tile of bytes through shared memory, for a block of 256 threads.
#pragma once

#include "common/pieces.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

/// Holds the tile already transposed: a line of shared memory is a column of the source.
class TransposeTile {
 public:
  static constexpr int kThreads = 256;
  static constexpr int kSharedBytes = kBlock * kBlock;

  __device__ explicit TransposeTile(Shared base) : base_(base) {}

  /// Takes the 4x4 bytes at (row, col) of the source, a word for each row.
  __device__ __forceinline__ void put(int row, int col, const Vec16& rows) const {
    const uint32_t upper_left = __byte_perm(rows[0], rows[1], 0x5140);
    const uint32_t upper_right = __byte_perm(rows[0], rows[1], 0x7362);
    const uint32_t lower_left = __byte_perm(rows[2], rows[3], 0x5140);
    const uint32_t lower_right = __byte_perm(rows[2], rows[3], 0x7362);
    ptx::store_shared(at(col + 0, row), __byte_perm(upper_left, lower_left, 0x5410));
    ptx::store_shared(at(col + 1, row), __byte_perm(upper_left, lower_left, 0x7632));
    ptx::store_shared(at(col + 2, row), __byte_perm(upper_right, lower_right, 0x5410));
    ptx::store_shared(at(col + 3, row), __byte_perm(upper_right, lower_right, 0x7632));
  }

  /// After every thread's `put`s: writes up to `lines` lines of `length` bytes, `ld` apart.
  __device__ __forceinline__ void flush(uint8_t* out, int64_t ld, int64_t lines,
                                        int64_t length) const {
    __syncthreads();
    const int first = static_cast<int>(threadIdx.x % 8) * 16;
#pragma unroll
    for (int pass = 0; pass < kBlock / (kThreads / 8); ++pass) {
      const int line = pass * (kThreads / 8) + static_cast<int>(threadIdx.x / 8);
      if (line >= lines || first >= length) break;
      store_piece(out + line * ld + first, ptx::load_shared<Vec16>(at(line, first)),
                  available(length - first, 16));
    }
    __syncthreads();  // The next tile's `put`s overwrite these lines.
  }

 private:
  /// Neighbouring threads put lines 8 or 16 apart; the XOR spreads those over the banks.
  [[nodiscard]] __device__ Shared at(int line, int byte) const {
    return base_ + line * kBlock + (byte ^ (line & 0x70));
  }

  Shared base_;
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
