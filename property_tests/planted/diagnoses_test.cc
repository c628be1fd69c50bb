// How often the diagnosis of a planted fault names its cause. docs/diagnoses.md has the figures.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "cli/selftest/hunt.h"
#include "engine/check.h"
#include "engine/second_opinion.h"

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
    {"k-tail-not-zeroed", "last K tile is at fault"},
    {"lines-masked-by-length", "never written"},
    {"transposing-rows-masked-by-cols", "never written"},
    {"empty-k-writes-nothing", "never written"},
    {"empty-output-skips-the-amax", "never written"},
    {"tensor-map-assumes-dense", "ignores the stride of"},
    {"input-assumed-dense", "reads x as dense"},
    {"scale-of-zero", "its scale has no floor"},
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
    {"floor-only-for-zero", "slips past its floor"},
    {"element-divided-by-scale", "divides each element"},
    {"amax-times-a-reciprocal", "scale multiplies by a reciprocal"},
    {"warm-start-on-every-call", "takes a warm start"},
    {"running-amax-kept", "does not reset the state's running amax"},
    {"oldest-entry-still-counts", "leaves its history still counts"},
    {"inf-enters-the-history", "Inf enters its history"},
    {"margin-negated", "sign of margin"}};

// A measurement that takes minutes, so it is run on request.
TEST(PlantedFaults, DISABLED_AreDiagnosedAndSeldomMisread) {
  std::vector<const planted::Fault*> faults;
  for (const planted::Fault& fault : planted::faults()) {
    // The race detector stops those of this class before they change a value.
    if (!fault.needs_gpu && !fault.fault_class.starts_with("Missing barrier"))
      faults.push_back(&fault);
  }
  const std::vector<Hunt> hunts =
      hunt(Target::inspect({DeviceChoice::Kind::cpu}), faults, {1, 5000, 2});
  const std::unique_ptr<Device> device = open_emulator({});
  int changed = 0;
  int named = 0;
  int misled = 0;
  for (const Hunt& found : hunts) {
    if (!found.catcher || found.catcher->outcome.failure != Failure::wrong_bits) continue;
    const auto run = [&](const Case& c) { return check(faulty_subject(*found.fault), c, *device); };
    const std::string diagnosis =
        diagnose_failure(found.catcher->job.spec, run(found.catcher->job.spec), run);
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
