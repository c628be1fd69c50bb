// How often the diagnosis of a planted fault names its cause. docs/diagnoses.md has the figures.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "cli/selftest/hunt.h"
#include "engine/check.h"
#include "engine/second_opinion.h"
#include "ops/registry.h"

namespace fp8check::harness {
namespace {

/// Model-labelled, from what each fault does to the source: words of a diagnosis that names it.
const std::multimap<std::string_view, std::string_view> kCauses{
    {"out-scale-dropped", "leaves out out_scale"},
    {"bias-scale-dropped", "leaves out bias_scale"},
    {"fast-accumulation-dropped", "it promotes its accumulator"},
    {"invariance-dropped", "splits K in another way"},
    {"accumulate-dropped", "ignores amax=accumulate"},
    {"amax-of-g-dropped", "never written"},
    {"first-column-block-for-all", "scale_b of another block of columns"},
    {"first-k-block-for-all", "scale_b of another block of K"},
    {"tile-straddles-two-blocks", "scale_b of another block of columns"},
    {"scale-layout-ignored", "stores scale as dense"},
    {"scale-layout-ignored", "strides of scale, which is column-major"},
    {"k-tail-not-zeroed", "last K tile is at fault"},
    {"lines-masked-by-length", "never written"},
    {"transposing-rows-masked-by-cols", "never written"},
    {"empty-k-writes-nothing", "never written"},
    {"empty-output-skips-the-amax", "never written"},
    {"tensor-map-assumes-dense", "ignores the stride of"},
    {"input-assumed-dense", "reads x as dense"},
    {"scale-of-zero", "has no floor"},
    {"bias-stride-ignored", "ignores the stride of bias"},
    {"transposed-view-copied-as-is", "which is column-major"},
    {"transposed-g-summed-along-rows", "which is column-major"},
    {"plain-loop-takes-any-layout", "which is column-major"},
    {"one-tile-a-block", "never written"},
    {"one-step-of-rows-a-block", "never written"},
    {"clamp-in-one-lane", "should be NaN"},
    {"cast-by-way-of-f16", "extra rounding"},
    {"bias-added-unfused", "extra rounding"},
    {"hopper-never-promotes", "never promoted"},
    {"portable-promotes-once", "never promoted"},
    {"amax-slot-not-cleared", "never cleared"},
    {"amax-without-abs", "not the largest magnitude"},
    {"floor-only-for-zero", "for an amax of zero only"},
    {"element-divided-by-scale", "divides each element"},
    {"amax-times-a-reciprocal", "scale multiplies by a reciprocal"},
    {"warm-start-on-every-call", "takes a warm start"},
    {"running-amax-kept", "does not reset the state's running amax"},
    {"oldest-entry-still-counts", "leaves its history still counts"},
    {"inf-enters-the-history", "Inf enters its history"},
    {"input-offset-in-32-bits", "overflows 32 bits"},
    {"operand-offset-in-32-bits", "overflows 32 bits"},
    {"output-offset-in-32-bits", "overflows 32 bits"},
    {"output-overwritten", "overwrites its output"},
    {"next-expert-at-an-edge", "takes the wrong group"},
    {"first-items-scales-for-all", "with the scales of item 0"},
    {"item-stride-ignored", "ignores the stride"},
    {"column-scales-taken-as-blocks", "scale_b of another"},
    {"promotion-spans-blocks-of-32", "one scale for each 128 of K"},
    {"swizzle-forgets-its-quarters", "a neighbour's scale"},
    {"e8m0-zero-read-as-zero", "E8M0 scale 0 as zero"},
    {"mx-rule-ignored", "follows OCP's floor rule"},
    {"mx-exponent-of-e4m3-for-both", "as for E4M3"},
    {"mean-over-padded-columns", "counts the padding"},
    {"eps-dropped", "leaves out eps"},
    {"margin-negated", "sign of margin"}};

std::string diagnosis_of(const planted::Fault& fault, const Case& failing, Device& device) {
  const auto run = [&](const Case& c) { return check(faulty_subject(fault), c, device); };
  return diagnose_failure(failing, run(failing), run);
}

std::string diagnosis_of(std::string_view name, std::string_view line) {
  static const std::unique_ptr<Device> device = Target::inspect({DeviceChoice::Kind::cpu}).open();
  const planted::Fault& fault = *std::ranges::find(planted::faults(), name, &planted::Fault::name);
  return diagnosis_of(fault, faulty_subject(fault).adopt(parse_case(line)), *device);
}

TEST(PlantedFaults, AreNamedFromOneCase) {
  constexpr const char* kDelayed = "quantize rows=4 cols=64 scale=delayed history=1 ";
  const std::vector<std::pair<std::string_view, std::string>> cases{
      {"amax-without-abs", "amax rows=8 cols=64 seed=1"},
      {"accumulate-dropped", "amax rows=2 cols=64 amax=accumulate seed=1"},
      {"empty-output-skips-the-amax", "fused_gemm m=4 n=0 k=64"},
      {"amax-times-a-reciprocal", "quantize rows=64 cols=64 scaling=row"},
      {"floor-only-for-zero", "quantize rows=64 cols=64 scaling=row values=subnormal"},
      {"cast-by-way-of-f16", "quantize rows=64 cols=512 x.type=f32 scaling=row"},
      {"element-divided-by-scale", "quantize rows=64 cols=512 x.type=f32 values=ties"},
      {"input-offset-in-32-bits", "quantize rows=4 cols=8 x.ld=4294967296"},
      {"tensor-map-assumes-dense", "gemm m=8 n=16 k=272 b.ld=536870912"},
      {"invariance-dropped", "gemm m=8 n=12 k=4096 accumulation=fast invariant=yes"},
      {"scale-of-zero", "quantize rows=4 cols=0 scaling=row transpose=only"},
      {"output-overwritten", "gemm m=8 n=16 k=32 out.type=f32 accumulate=yes"},
      {"promotion-spans-blocks-of-32", "gemm m=8 n=16 k=256 scale_a.per=1x32 scale_b.per=1x32"},
      {"e8m0-zero-read-as-zero",
       "dequantize rows=64 cols=32 out.type=f32 scaling=row scale.dtype=e8m0 scales=extreme"},
      {"mx-rule-ignored",
       "quantize rows=64 cols=64 scaling=block block=1x32 scale.dtype=e8m0 amax=none rule=ceil"},
      {"mean-over-padded-columns", "rms_norm_quantize rows=16 cols=35"},
      {"eps-dropped", "rms_norm_quantize rows=64 cols=32"},
      {"running-amax-kept", kDelayed},
      {"warm-start-on-every-call", kDelayed + std::string("warm_start=idle")},
      {"oldest-entry-still-counts", kDelayed + std::string("seed=1")},
      {"inf-enters-the-history", kDelayed + std::string("values=special seed=4")}};
  for (const auto& [fault, line] : cases) {
    EXPECT_THAT(diagnosis_of(fault, line), testing::HasSubstr(kCauses.find(fault)->second))
        << fault;
  }
}

TEST(PlantedFaults, ThatFitAnotherCauseByChanceAreNotMisread) {
  // Its one wrong element is a tie, and the other ties are right.
  EXPECT_THAT(diagnosis_of("element-divided-by-scale",
                           "quantize rows=12 cols=16384 x.type=f16 out.type=e5m2 scaling=block "
                           "block=128x128 margin=2 scales=pow2 seed=16433"),
              testing::Not(testing::HasSubstr("ties")));
  // Every output is NaN, as it would be for a dense B.
  EXPECT_THAT(diagnosis_of("plain-loop-takes-any-layout",
                           "gemm m=64 n=128 k=521 a.ld=528 b.layout=col b.ld=544 out.type=f16"),
              testing::Not(testing::HasSubstr("the stride of")));
  // With the same padding, k=1024 would misalign B and so pass.
  EXPECT_THAT(diagnosis_of("plain-loop-takes-any-layout",
                           "gemm m=128 n=128 k=1020 a.layout=col a.ld=1024 b.ld=1040 poison=huge"),
              testing::Not(testing::HasSubstr("K tile")));
  // The padding of x holds the same poison as the slot.
  EXPECT_THAT(
      diagnosis_of("amax-slot-not-cleared", "amax rows=9 cols=33 x.type=f32 x.ld=48 poison=huge"),
      testing::Not(testing::HasSubstr("stride")));
  // F16 would overflow on most of the elements that are wrong.
  EXPECT_THAT(diagnosis_of("out-scale-dropped",
                           "gemm m=128 n=830 k=129 a.type=e5m2 b.type=e5m2 out.type=e5m2 bias=e5m2 "
                           "values=saturating seed=569117"),
              testing::HasSubstr("leaves out out_scale"));
  // It is as wrong where there is no NaN.
  EXPECT_THAT(
      diagnosis_of(
          "transposed-g-summed-along-rows",
          "linear_backward m=257 n=1 k=5 g.layout=col grad_w=no values=special seed=760322"),
      testing::Not(testing::HasSubstr("NaN")));
  // Its errors are within an F32 accumulator's noise.
  EXPECT_THAT(diagnosis_of("portable-promotes-once",
                           "gemm m=128 n=128 k=763 a.type=e5m2 a.ld=768 b.type=e5m2 b.ld=784 "
                           "out.type=f32 scaling=row bias=f16 seed=885794"),
              testing::Not(testing::HasSubstr("subnormal")));
}

// A measurement that takes a minute, so it is run on request.
TEST(PlantedFaults, DISABLED_AreDiagnosedAndSeldomMisread) {
  std::vector<const planted::Fault*> faults;
  for (const planted::Fault& fault : planted::faults()) {
    // The race detector stops those of this class before they change a value.
    if (!fault.needs_gpu && !fault.fault_class.starts_with("Missing barrier"))
      faults.push_back(&fault);
  }
  const Target target = Target::inspect({DeviceChoice::Kind::cpu});
  // --gtest_random_seed chooses other cases to catch them with.
  const int64_t seed = std::max(GTEST_FLAG_GET(random_seed), 1);
  const std::vector<Hunt> hunts = hunt(target, faults, {seed, 5000, 2});
  const std::unique_ptr<Device> device = target.open();
  int changed = 0;
  int named = 0;
  int misled = 0;
  for (const Hunt& found : hunts) {
    if (!found.catcher || found.catcher->outcome.failure != Failure::wrong_bits) continue;
    const std::string diagnosis = diagnosis_of(*found.fault, found.catcher->job.spec, *device);
    const auto [first, last] = kCauses.equal_range(found.fault->name);
    const bool is_named = std::any_of(first, last, [&](const auto& cause) {
      return diagnosis.find(cause.second) != std::string::npos;
    });
    ++changed;
    named += is_named ? 1 : 0;
    misled += is_named || diagnosis.empty() ? 0 : 1;
    fmt::print("{:<8}{:<34}{}\n",
               is_named            ? "named"
               : diagnosis.empty() ? "silent"
                                   : "MISLED",
               found.fault->name, diagnosis);
    if (!is_named) fmt::print("        {}\n", to_text(found.catcher->job.spec));
  }
  fmt::print("{} faults change values: {} named, {} misled\n", changed, named, misled);
  EXPECT_GE(changed, 30);
  EXPECT_GE(100 * named, 80 * changed);
  EXPECT_LE(100 * misled, 2 * changed);
}

}  // namespace
}  // namespace fp8check::harness
