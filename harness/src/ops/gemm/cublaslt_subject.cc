// cuBLASLt as a subject, and as a benchmark's peer. It takes far fewer cases than our kernels do.
#include "ops/gemm/subjects.h"
#include "ops/shared/operand_scales.h"

namespace fp8check::harness {
namespace {

/// Moves most cases inside what its documentation allows. The rest show that it declines cleanly.
void steer_cublaslt(Case& c, Random& random) {
  c.set(kAccumulate, false);
  if (random.percent(5)) return;
  c.set(kK, round_up(c[kK], 16));
  c.set(kN, round_up(c[kN], 16));
  if (c[kScaling] == Scaling::block) c.set(kM, round_up(c[kM], 4));
  c = with_settings(c,
                    "a.layout=row b.layout=row a.offset=0 b.offset=0 out.offset=0 bias.stride=1 "
                    "bias.offset=0 scale_a.offset=0 scale_b.offset=0 out_scale.offset=0");
  for (const auto& [key, length] : line_lengths(c)) {
    c.set_number(key, random.percent(70) ? 0 : length + 16 * random.between(1, 3));
  }
  if (c[kAType] == Type::e5m2) c.set(kBType, Type::e4m3);
  if (is_fp8(c[kOutType]) && (c[kScaling] != Scaling::tensor || c[kOutType] == Type::e5m2)) {
    c.set(kOutType, Type::bf16);
  }
  if (c[kBias] != Bias::none) c.set(kBias, c[kOutType] == Type::f16 ? Bias::f16 : Bias::bf16);
}

/// Stored lines for cuBLASLt may have our kernels' keys, which it ignores.
Keys ignored_keys() {
  Keys keys;
  for (const KeyPtr& ours : hopper_gemm_subject(nullptr).keys) {
    Key key = *ours;
    key.role = Key::Role::option;
    key.counted_choices = 0;
    key.draw = {};
    keys.push_back(std::make_shared<const Key>(key));
  }
  return keys;
}

int64_t nearest_multiple_of_16(int64_t size) { return std::max<int64_t>((size + 8) / 16 * 16, 16); }

}  // namespace

Subject cublaslt_subject() {
  return {
      .name = "cublaslt",
      .summary = "NVIDIA's FP8 GEMM, as a peer; its arithmetic is found by search",
      .operation = &gemm_operation(),
      .keys = ignored_keys(),
      .hints = {{{"m", {8, 64, 128}}, {"n", {16, 128}}, {"k", {32, 128, 2048}}}, steer_cublaslt},
      .prepare = prepare_cublaslt,
      .runs_on = [](const DeviceInfo& device) { return device.is_gpu; },
      .is_peer = true};
}

Peer cublaslt_peer(Trial& ours, const Case& like) {
  Case c(gemm_operation());
  const int64_t m = like[kM];
  c.set(kM, m % 4 == 0 || m < 16 ? m : nearest_multiple_of_16(m));
  c.set(kN, nearest_multiple_of_16(like[kN]));
  c.set(kK, nearest_multiple_of_16(like[kK]));
  for (const char* key :
       {"a.type", "b.type", "out.type", "scaling", "accumulation", "bias", "values"}) {
    c.set(key, like.value(key));
  }
  // It has both pairs with 1x128 scales on B. For those that it lacks, its usual one stands in.
  if (&like.operation() == &c.operation() && has_block_scales(like) &&
      scale_specs(like)[1].value_or(ScaleSpec()).rows == 1) {
    for (const char* key : {"scale_a.per", "scale_b.per", "accumulate"})
      c.set(key, like.value(key));
  }

  // Where the cases are the same, both sides use the very same buffers.
  const auto own_trial = c == ours.spec() ? nullptr : std::make_shared<Trial>(c, ours.device());
  Trial& trial = own_trial ? *own_trial : ours;
  const Launch launch = fastest_of(trial.device(), prepare_cublaslt(trial.call(c)).launches);
  return {"cuBLASLt", launch, check_a_sample(trial, launch), own_trial};
}

}  // namespace fp8check::harness
