// What the operations that multiply matrices share: out [M,N] = a [M,K] * transpose(b [N,K]), with
// scales and a bias.
#pragma once

#include "fp8check/reference/gemm.h"
#include "ops/shared/operand_scales.h"

namespace fp8check::harness {

enum class Bias : uint8_t { none, e4m3, e5m2, bf16, f16, f32 };

inline constexpr KeyName<int64_t> kM{"m"};
inline constexpr KeyName<int64_t> kN{"n"};
inline constexpr KeyName<int64_t> kK{"k"};
inline constexpr KeyName<Type> kAType{"a.type"};
inline constexpr KeyName<Type> kBType{"b.type"};
inline constexpr KeyName<Bias> kBias{"bias"};
inline constexpr KeyName<Accumulation> kAccumulation{"accumulation"};
/// The result is added to what `out` holds.
inline constexpr KeyName<bool> kAccumulate{"accumulate"};

inline bool accumulates(const Case& c) { return value_or_default(c, kAccumulate); }

/// m, n and k, and then `others`.
Keys product_keys(const Keys& others);
KeyPtr product_out_type_key();
KeyPtr bias_key();
/// Fast accumulation is drawn that often, where the case has no block scales.
KeyPtr accumulation_key(int percent_fast);
Objection fast_accumulation_of_blocks(const Case& c);

/// Nothing if the case has no bias, or no such key.
std::optional<Type> bias_type(const Case& c);

/// `out`, with `out_scale` if it is FP8.
void add_product_output(std::vector<TensorSpec>& tensors, const Case& c, int64_t m);
/// `bias`, with `bias_scale` if it is FP8.
void add_bias(std::vector<TensorSpec>& tensors, const Case& c);
/// The values of those of these four that are inputs, and the first ones of `out` if it
/// accumulates.
void add_epilogue_values(Matrices& inputs, const Case& c);
/// Gives them to `problem`, if they are there.
void set_epilogue(reference::GemmProblem& problem, const Matrices& inputs);

/// Multiplications, counted in whole tiles.
double product_work(int64_t m, int64_t n, int64_t k);

inline const Tail kLastKTile{"k", "the last K tile"};

/// Such as "128x128x1024, row scales, fast".
std::string describe_product_probe(const Case& c);

/// For `Interface::make_judge`: every output is held to the Arithmetic of that name.
ProbingJudge make_product_judge(const std::shared_ptr<const Domain>& domain,
                                const std::string& held_to);

/// For each of `variants`: a usual shape, and one so deep and narrow that it invites a split of K
/// or a smaller instruction. Those that the domain has no room for are left out.
std::vector<Case> revealing_probes(const Domain& domain, const std::string& settings,
                                   const std::vector<std::string>& variants,
                                   const std::array<const char*, 2>& shapes = {"m=128 n=128 k=1024",
                                                                               "m=16 n=32 k=4096"});

Edges usual_product_edges();

}  // namespace fp8check::harness
