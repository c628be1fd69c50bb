// What the fused quantizers compute. Each formula gives the values of any share of one row.
#pragma once

#include "fp8check/kernels/fused_quantize.h"
#include "quantize/teams.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

struct FusedQuantizeParams {
  InputRows x;      ///< Or the gate.
  InputRows other;  ///< `up`, or the weight as a matrix with an ld of 0.
  int64_t rows = 0;
  int64_t cols = 0;
  float eps = 0;
  Type out_type = Type::e4m3;
  uint8_t* out = nullptr;
  int64_t out_ld = 0;
  bool in_blocks = false;
  ScaleGrid scales;
  Teams teams;

  /// The columns of a row that one team goes through.
  [[nodiscard]] constexpr int64_t span() const {
    return teams.parts_of_a_row > 1 ? teams.cols() : cols;
  }
  [[nodiscard]] constexpr bool holds_its_span() const { return span() <= teams.cols(); }
};

/// exp(-x) is 2^n times a Taylor series. Past 86 either way, the sigmoid is 1 or next to nothing.
__device__ __forceinline__ float silu(float x) {
  constexpr float kLimit = 86;
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves an integer in the lowest bits.
  const float negated = ptx::max_number(-x, -kLimit);
  const float rounded = __fmaf_rn(negated, 0x1.715476p0F, kRounder);
  const float rest = __fmaf_rn(rounded - kRounder, -0x1.62e43p-1F, negated);
  float series = 1.0F / 720;
#pragma unroll
  for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
    series = __fmaf_rn(series, rest, term);
  }
  const auto power = ptx::bit_cast<float>((ptx::bit_cast<uint32_t>(rounded) + 127) << 23);
  const float product = x * ptx::reciprocal_in_range(__fmaf_rn(series, power, 1));
  return x < -kLimit ? -0.0F : product;
}

template <Type kType>
struct SiluMul {
  __device__ SiluMul(const FusedQuantizeParams& /*p*/, const Share& /*first*/, Values& /*held*/) {}

  __device__ __forceinline__ void compute(const FusedQuantizeParams& p, const Share& share,
                                          Values& values) const {
    values = multiply({p.x, share}, {p.other, share});
  }

  static __device__ __forceinline__ Values of_plain(const FusedQuantizeParams& p,
                                                    const PlainShare& share) {
    const Loaded<kType> gate(p.x, share);
    const Loaded<kType> up(p.other, share);
    share.prefetch_a_later_row(p.x);
    share.prefetch_a_later_row(p.other);
    return multiply(gate, up);
  }

  static __device__ __forceinline__ Values multiply(const Loaded<kType>& gate,
                                                    const Loaded<kType>& up) {
    return tabulate([&](int run, int i) { return silu(gate.at(run, i)) * up.at(run, i); });
  }
};

template <Type kType>
class RmsNorm {
 public:
  /// Reads the row. If the team can hold it, it stays in `held`.
  __device__ __forceinline__ RmsNorm(const FusedQuantizeParams& p, const Share& first,
                                     Values& held) {
    float total = 0;
    for (int64_t start = 0; start < p.cols; start += p.teams.cols()) {
      held = load(p, first.moved_by(start));
      total = reduce_team(p.teams.size, total, squares_of(held),
                          [](float a, float b) { return a + b; });
    }
    inverse_root_ = inverse_root_of(p, total);
  }

  __device__ __forceinline__ void compute(const FusedQuantizeParams& p, const Share& share,
                                          Values& values) const {
    if (!p.holds_its_span()) values = load(p, share);
    values = normalize(values, inverse_root_, Loaded<kType>(p.other, share));
  }

  static __device__ __forceinline__ Values of_plain(const FusedQuantizeParams& p,
                                                    const PlainShare& share) {
    const Values x = load(p, share);
    const Loaded<kType> weight(p.other, share);
    share.prefetch_a_later_row(p.x);
    return normalize(x, inverse_root_of(p, sum_over_block(squares_of(x))), weight);
  }

 private:
  template <class AnyShare>
  static __device__ __forceinline__ Values load(const FusedQuantizeParams& p,
                                                const AnyShare& share) {
    const Loaded<kType> x(p.x, share);
    return tabulate([&](int run, int i) { return x.at(run, i); });
  }

  static __device__ __forceinline__ float squares_of(const Values& x) {
    Float4 squares{};
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
#pragma unroll
      for (const float value : x[run]) squares[run] = __fmaf_rn(value, value, squares[run]);
    }
    return (squares[0] + squares[2]) + (squares[1] + squares[3]);
  }

  static __device__ __forceinline__ float inverse_root_of(const FusedQuantizeParams& p,
                                                          float total) {
    return __frcp_rn(__fsqrt_rn(__fdiv_rn(total, static_cast<float>(p.cols)) + p.eps));
  }

  static __device__ __forceinline__ Values normalize(const Values& x, float inverse_root,
                                                     const Loaded<kType>& weight) {
    return tabulate([&](int run, int i) { return x[run][i] * inverse_root * weight.at(run, i); });
  }

  float inverse_root_;
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
