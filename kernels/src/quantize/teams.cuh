// What one thread of a team does: finding its columns, loading them, and reducing with the rest.
#pragma once

#include "quantize/elements.cuh"
#include "quantize/plain_rows.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

using Values = std::array<std::array<float, kRunCols>, kRuns>;

/// A thread's share of the columns that its team holds.
struct Share {
  int64_t row;
  int64_t first;
  int stride;
  int64_t cols;  ///< Of its row; 0 if there is no such row.

  [[nodiscard]] __device__ int64_t col(int run) const { return first + run * stride; }
  /// How many of `wanted` columns there are, from this far past its first.
  [[nodiscard]] __device__ int present(int offset, int wanted) const {
    return larger(smaller(available(cols - first, kWarpSize * kThreadCols) - offset, wanted), 0);
  }
  [[nodiscard]] __device__ int count(int run) const { return present(run * stride, kRunCols); }
  [[nodiscard]] __device__ Share moved_by(int64_t step) const {
    return {row, first + step, stride, cols};
  }
};

/// Calls `body(share)` for each part of this thread's team. A team past the last part is still
/// called, since the others need it for their reductions.
template <class Body>
__device__ __forceinline__ void for_each_share(const Teams& teams, int64_t rows, int64_t cols,
                                               Body body) {
  const uint32_t in_a_block = blockDim.x / teams.size;
  const int first = first_col_of(threadIdx.x % teams.size);
  for (int64_t start = int64_t{blockIdx.x} * in_a_block; start < teams.parts;
       start += int64_t{gridDim.x} * in_a_block) {
    const int64_t part = start + threadIdx.x / teams.size;
    const int64_t row = teams.parts_of_a_row == 1 ? part : part / teams.parts_of_a_row;
    body(Share{row, (part - row * teams.parts_of_a_row) * teams.cols() + first,
               smaller(teams.size, kWarpSize) * kRunCols, row < rows ? cols : 0});
  }
}

/// Not inlined, so that its registers are not taken from the usual path.
[[maybe_unused]] static __device__ __noinline__ Vec16 load_awkward(const Piece piece,
                                                                   const Extent extent) {
  return load_pieces<1>({piece}, extent)[0];
}

/// A share as it lies in memory, with zeros past the end of its row.
template <Type kType>
class Loaded {
 public:
  __device__ __forceinline__ Loaded(const InputRows& x, const Share& share) {
    const uint8_t* const first = x.data + (share.row * x.ld + share.first) * X::kBytes;
    const auto load_all = [&](auto load) {
#pragma unroll
      for (int i = 0; i < kRuns * kVectors; ++i) {
        const int offset = i / kVectors * share.stride + i % kVectors * X::kCount;
        vectors_[i] =
            load(Piece{first + offset * X::kBytes, share.present(offset, X::kCount) * X::kBytes});
      }
    };
    if (x.in_whole_runs) {
      load_all([](const Piece& piece) {
        return piece.bytes != 0 ? ptx::load<Vec16>(piece.address) : Vec16{};
      });
    } else {
      load_all([&](const Piece& piece) { return load_awkward(piece, x.extent); });
    }
  }

  __device__ __forceinline__ Loaded(const InputRows& x, const PlainShare& share) {
    static_assert(kVectors == 1);
    const uint8_t* const first = x.data + (share.row * x.ld + share.first) * X::kBytes;
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      vectors_[run] =
          share.has(run) ? ptx::load<Vec16>(first + run * share.kStride * X::kBytes) : Vec16{};
    }
  }

  [[nodiscard]] __device__ float at(int run, int i) const {
    return X::value(vectors_[run * kVectors + i / X::kCount], i % X::kCount);
  }

 private:
  using X = Elements<kType>;
  static constexpr int kVectors = kRunCols / X::kCount;

  std::array<Vec16, kRuns * kVectors> vectors_;
};

/// `value_at(run, i)` for each column of a share.
template <class ValueAt>
__device__ __forceinline__ Values tabulate(ValueAt value_at) {
  Values values;
#pragma unroll
  for (int i = 0; i < kThreadCols; ++i) {
    values[i / kRunCols][i % kRunCols] = value_at(i / kRunCols, i % kRunCols);
  }
  return values;
}

/// Folds each warp's values in halves, and takes the warps' results into `carry` in their order.
/// Every thread of the block calls it, and gets its team's result.
template <class T, class Combine>
__device__ __forceinline__ T reduce_team(int size, T carry, T value, Combine combine) {
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    if (distance < size) value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  if (size <= kWarpSize) return combine(carry, value);

  const auto slot_of = [](uint32_t thread) { return ptx::shared_base() + thread / kWarpSize * 4; };
  if (threadIdx.x % kWarpSize == 0) ptx::store_shared(slot_of(threadIdx.x), value);
  __syncthreads();
  const uint32_t first = threadIdx.x / size * size;
  for (int i = 0; i < size; i += kWarpSize) {
    carry = combine(carry, ptx::load_shared<T>(slot_of(first + i)));
  }
  __syncthreads();  // Another reduction may follow.
  return carry;
}

/// For blocks of kBlockCols, whose threads each hold one run of four blocks. Gives a thread the
/// largest `key` in the block of run `lane % 4`, so that each block's scale is worked out once.
template <int kBlockCols, class Key>
__device__ __forceinline__ auto largest_in_own_block(const Values& values, Key key) {
  using T = decltype(key(0.0F));
  const auto combine = [](T a, T b) {
    if constexpr (std::is_same_v<T, float>) return ptx::max_number(a, b);
    return larger(a, b);
  };
  std::array<T, kRuns> of_runs{};
#pragma unroll
  for (int run = 0; run < kRuns; ++run) {
#pragma unroll
    for (const float value : values[run]) of_runs[run] = combine(of_runs[run], key(value));
  }
  // Each lane of a pair keeps one of two values, and hands over the other.
  const auto trade = [&](int distance, T of_lower, T of_upper) {
    const bool is_upper = (threadIdx.x & distance) != 0;
    return combine(is_upper ? of_upper : of_lower,
                   __shfl_xor_sync(kWholeWarp, is_upper ? of_lower : of_upper, distance));
  };
  const T of_first_pair = trade(1, of_runs[0], of_runs[1]);
  T mine = trade(2, of_first_pair, trade(1, of_runs[2], of_runs[3]));
#pragma unroll
  for (int distance = kRuns; distance < kBlockCols / kRunCols; distance *= 2) {
    mine = trade(distance, mine, mine);
  }
  return mine;
}

__device__ __forceinline__ void store_run(uint8_t* first, const Share& share, int run, Vec8 codes) {
  store_piece(first + run * share.stride, codes, share.count(run));
}

__device__ __forceinline__ void store_run(uint8_t* first, const PlainShare& share, int run,
                                          Vec8 codes) {
  if (share.has(run)) ptx::store(first + run * PlainShare::kStride, codes);
}

/// Stores cast(fl(value * factor_of(run))).
template <class AnyShare, class FactorOf>
__device__ __forceinline__ void store_fp8(const Values& values, const AnyShare& share, Type type,
                                          uint8_t* out, int64_t ld, FactorOf factor_of) {
  uint8_t* const first = out + share.row * ld + share.first;
#pragma unroll
  for (int run = 0; run < kRuns; ++run) {
    const auto& v = values[run];
    const float factor = factor_of(run);
    store_run(first, share, run,
              Vec8{pack_fp8(type, {v[0], v[1], v[2], v[3]}, factor),
                   pack_fp8(type, {v[4], v[5], v[6], v[7]}, factor)});
  }
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
