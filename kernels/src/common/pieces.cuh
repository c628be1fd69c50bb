// Moving bytes in pieces of up to 16, at any alignment, and never past a tensor's ends.
#pragma once

#include "target/ptx.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

struct Piece {
  const uint8_t* address;
  int bytes;  ///< 0 to 16.

  [[nodiscard]] __device__ int skew() const {
    return static_cast<int>(reinterpret_cast<uintptr_t>(address) % 16);
  }
};

/// Bytes [skew, skew + 16) of two consecutive vectors. Selects, since registers cannot be indexed.
__device__ __forceinline__ Vec16 shift_down(const Vec16& low, const Vec16& high, int skew) {
  uint32_t words[8] = {low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]};
#pragma unroll
  for (int i = 0; i < 6; ++i) words[i] = (skew & 8) != 0 ? words[i + 2] : words[i];
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] = (skew & 4) != 0 ? words[i + 1] : words[i];
  Vec16 shifted;
#pragma unroll
  for (int i = 0; i < 4; ++i) shifted[i] = __funnelshift_r(words[i], words[i + 1], 8 * skew);
  return shifted;
}

template <size_t kWords>
__device__ __forceinline__ void zero_from(std::array<uint32_t, kWords>& vector, int bytes) {
#pragma unroll
  for (int i = 0; i < static_cast<int>(kWords); ++i) {
    vector[i] &= __funnelshift_lc(0xFFFFFFFF, 0, larger(8 * bytes - 32 * i, 0));
  }
}

__device__ __forceinline__ Vec16 load_bytewise(const Piece& piece) {
  uint64_t low = 0;
  uint64_t high = 0;
#pragma unroll 1
  for (int i = piece.bytes - 1; i >= 0; --i) {
    high = high << 8 | low >> 56;
    low = low << 8 | ptx::load<uint8_t>(piece.address + i);
  }
  return ptx::bit_cast<Vec16>(std::array{low, high});
}

/// Loads the pieces, each filled up with zeros. One route serves them all, so that their loads are
/// in flight together.
template <size_t kCount>
__device__ __forceinline__ std::array<Vec16, kCount> load_pieces(
    const std::array<Piece, kCount>& pieces, const Extent& extent) {
  std::array<Vec16, kCount> vectors{};

  bool aligned = true;
#pragma unroll
  for (const Piece& piece : pieces) {
    aligned &= piece.bytes == 0 || (piece.bytes == 16 && piece.skew() == 0);
  }
  if (aligned) {
#pragma unroll
    for (size_t i = 0; i < kCount; ++i) {
      if (pieces[i].bytes != 0) vectors[i] = ptx::load<Vec16>(pieces[i].address);
    }
    return vectors;
  }

  // Two aligned vectors cover a piece, unless they would stick out of the tensor.
  bool covered = true;
#pragma unroll
  for (const Piece& piece : pieces) {
    const uintptr_t first = reinterpret_cast<uintptr_t>(piece.address) - piece.skew();
    covered &= piece.bytes == 0 || (first >= extent.begin && first + 32 <= extent.end);
  }
  if (!covered) {
#pragma unroll
    for (size_t i = 0; i < kCount; ++i) vectors[i] = load_bytewise(pieces[i]);
    return vectors;
  }

  std::array<Vec16, kCount> next{};
#pragma unroll
  for (size_t i = 0; i < kCount; ++i) {
    const uint8_t* const first = pieces[i].address - pieces[i].skew();
    if (pieces[i].bytes != 0) vectors[i] = ptx::load<Vec16>(first);
    if (pieces[i].bytes != 0) next[i] = ptx::load<Vec16>(first + 16);
  }
#pragma unroll
  for (size_t i = 0; i < kCount; ++i) {
    vectors[i] = shift_down(vectors[i], next[i], pieces[i].skew());
    if (pieces[i].bytes < 16) zero_from(vectors[i], pieces[i].bytes);
  }
  return vectors;
}

/// Asks for the bytes that lie `lookahead` past these. Registers alone hold too few loads in flight
/// to keep fast memory busy.
__device__ __forceinline__ void prefetch_ahead(const uint8_t* first, int bytes, int64_t lookahead,
                                               const Extent& extent) {
  const uintptr_t begin = (reinterpret_cast<uintptr_t>(first) + lookahead + 15) / 16 * 16;
  const uintptr_t end = smaller<uintptr_t>(begin + bytes, extent.end) / 16 * 16;
  if (lookahead != 0 && begin < end) ptx::prefetch(begin, static_cast<int>(end - begin));
}

/// Stores the first `bytes` bytes of `words`: in one access if it is whole and aligned.
template <size_t kWords>
__device__ __forceinline__ void store_piece(uint8_t* address, std::array<uint32_t, kWords> words,
                                            int bytes) {
  if (bytes == sizeof words && reinterpret_cast<uintptr_t>(address) % sizeof words == 0) {
    ptx::store(address, words);
    return;
  }
#pragma unroll 1
  for (int i = 0; i < bytes; ++i) {
    ptx::store(address + i, static_cast<uint8_t>(words[0]));
#pragma unroll
    for (size_t w = 0; w < kWords; ++w) {
      words[w] = __funnelshift_r(words[w], words[(w + 1) % kWords], 8);
    }
  }
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
