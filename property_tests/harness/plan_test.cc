// The default plan: what it reaches, and faults that show only at the sizes of production.
#include "engine/plan.h"

#include <gmock/gmock.h>

#include <set>

#include "adapters/foreign.h"
#include "base/errors.h"
#include "engine/check.h"
#include "engine/cover.h"
#include "foreign/host_kernels.h"
#include "fp8check/check.h"
#include "model/classes.h"
#include "model/production.h"
#include "ops/gemm/gemm.h"
#include "ops/registry.h"
#include "support/program.h"

namespace fp8check::harness {
namespace {

using reference::Arithmetic;
using reference::GemmProblem;
using testing::HasSubstr;

const DeviceInfo kSomeGpu{.is_gpu = true,
                          .name = "a GPU",
                          .architecture = 90,
                          .driver = "",
                          .mma = reference::Instruction{},
                          .wgmma = reference::Instruction{}};

/// Whether some case has these settings.
bool plans(const std::vector<Case>& cases, const std::string& settings) {
  return std::ranges::any_of(cases, [&](const Case& c) { return with_settings(c, settings) == c; });
}

Subject foreign_gemm(const std::string& domain, const Keys& keys = {}) {
  return foreign_subject(
      {.name = "theirs", .operation = &gemm_operation(), .domain = domain, .keys = keys});
}

TEST(Plan, ReachesEveryClassOfEachOfOurKernels) {
  for (const char* name : {"gemm_hopper", "quantize", "linear_backward"}) {
    const Subject& subject = find_subject(name);
    const std::vector<Case> cases = plan_for(subject, kSomeGpu, {.seed = 3}).cases;
    std::vector<CaseClass> classes = classes_for(subject);
    std::ranges::copy(production_classes(subject, kSomeGpu), back_inserter(classes));
    for (const CaseClass& each : classes) {
      EXPECT_TRUE(std::ranges::any_of(cases, each.holds))
          << name << ": " << each.group << " " << each.name;
    }
    for (const Case& c : cases) ASSERT_EQ(objection_to(c), std::nullopt) << to_text(c);
  }
}

TEST(Plan, ReachesRarePairs) {
  const std::vector<Case> gemms = plan_for(find_subject("gemm_hopper"), {}, {.seed = 5}).cases;
  EXPECT_TRUE(std::ranges::any_of(gemms, [](const Case& c) {
    return c[kK] == 0 && c.number("tile.n") == 256 && c[kM] > 0 && c[kN] > 0;
  }));
  const std::vector<Case> casts = plan_for(find_subject("quantize"), {}, {.seed = 5}).cases;
  for (const int64_t last : {1, 2}) {
    EXPECT_TRUE(std::ranges::any_of(casts, [&](const Case& c) {
      return c.number("out.offset") % 8 == 7 && c.number("cols") % 8 == last &&
             c.number("cols") > 8 && c.number("rows") > 0;
    }));
  }
}

TEST(Plan, GivesEachKindOfScaleManyBlocksToARow) {
  std::vector<Case> cases = plan_for(find_subject("quantize"), {}, {.seed = 1}).cases;
  std::erase_if(cases, [](const Case& c) { return c.number("cols") < 16400; });
  for (const char* settings : {"scaling=tensor", "scaling=row", "scaling=block block=1x128",
                               "scaling=block block=128x128"}) {
    EXPECT_TRUE(plans(cases, std::string("rows=2 ") + settings)) << settings;
  }
}

TEST(Plan, HasTheUsualCallOfEachVariant) {
  const Subject any = foreign_gemm("unchecked");
  const std::vector<Case> cases = plan_for(any, {}, {.seed = 1}).cases;
  const std::string usual =
      " a.layout=row a.ld=0 a.offset=0 b.ld=0 out.ld=0 out.type=bf16 bias=none";
  for (const char* sizes : {"m=2048 n=2048 k=144", "m=255 n=383 k=656"}) {
    for (const char* scaling : {" scaling=tensor", " scaling=row", " scaling=block"})
      EXPECT_TRUE(plans(cases, sizes + usual + scaling + " fence=end")) << sizes << scaling;
  }
}

TEST(Plan, DependsOnItsSeedAlone) {
  const Subject& subject = find_subject("amax");
  const std::vector<Case> first = plan_for(subject, {}, {.seed = 1}).cases;
  EXPECT_TRUE(first == plan_for(subject, {}, {.seed = 1}).cases);
  EXPECT_FALSE(first == plan_for(subject, {}, {.seed = 2}).cases);
}

TEST(Plan, OnAGpuHasModelsShapesAndFarOffsetsInsideTheDomain) {
  const Subject dense = foreign_gemm("k%16 n%16 *.ld=0 *.offset=0 scaling=row,block unchecked");
  const std::vector<Case> cases = plan_for(dense, kSomeGpu, {.shapes = {{5120, 13824}}}).cases;
  for (const char* settings :
       {"m=4096 n=4096 k=4096 repeats=yes values=exact", "n=28672 k=4096", "n=576 k=7168",
        "k=65536", "m=1 n=5120 k=13824 scaling=row", "m=2048 n=5120 k=13824 scaling=block"}) {
    EXPECT_TRUE(plans(cases, settings)) << settings;
  }
  EXPECT_TRUE(std::ranges::any_of(cases, [](const Case& c) { return c[kM] * c[kK] > kFarOffset; }));
  EXPECT_TRUE(std::ranges::any_of(cases, [](const Case& c) { return c[kM] * c[kN] > kFarOffset; }));
  for (const Case& c : cases) ASSERT_EQ(dense.terms_broken_by(c), "") << to_text(c);
}

TEST(Plan, NeedsFewSpecializationsAndMeetsEachConfiguration) {
  const KeyName<int64_t> config{"config"};
  Subject subject = foreign_gemm("scaling=row unchecked", {choice_key(config, {"0", "1", "2"})});
  const auto specializations_in = [](const std::vector<Case>& cases) {
    std::set<Value> all;
    for (const Case& c : cases) all.insert(specialization_of(c));
    return all.size();
  };
  const size_t without_care = specializations_in(plan_for(subject, kSomeGpu, {}).cases);
  subject.compiles = true;
  const std::vector<Case> cases = plan_for(subject, kSomeGpu, {}).cases;
  EXPECT_LT(2 * specializations_in(cases), without_care);
  for (const char* sizes : {"m=3344 n=3344", "m=275 n=403 k=659"}) {
    EXPECT_TRUE(plans(cases, sizes + std::string(" config=2"))) << sizes;
  }
}

TEST(Plan, SaysWhyItCannotTakeAShape) {
  const Subject subject = foreign_gemm("k%16");
  const auto error_for = [&](const Shape& shape) -> std::string {
    try {
      return to_text(Schedule({&subject}, {}, {.shapes = {shape}, .cases = 1}).job(0)->spec);
    } catch (const InputError& error) {
      return error.what();
    }
  };
  EXPECT_THAT(error_for({3, 64, 48}), HasSubstr("gemm m=3 n=64 k=48"));
  EXPECT_THAT(error_for({64, 40}), HasSubstr("no case of the shape 64x40: it needs k%16"));
  EXPECT_THAT(error_for({64}), HasSubstr("must have 2 to 3 sizes"));
  EXPECT_THAT(run_program("run --shapes 4096,4096x").output, HasSubstr("a size in --shapes"));
}

enum class LargeFault : uint8_t { none, wrong_tile, second_wave, depth, last_element, one_shape };

/// The reference itself, until the fault's sizes are reached.
template <LargeFault kFault>
const char* large_gemm(const fp8check_gemm* g) {
  using host_kernels::view;
  const int64_t depth = kFault == LargeFault::depth ? std::min<int64_t>(g->k, 4096) : g->k;
  const Matrix out = reference::gemm({.a = view(g->a).block(0, 0, g->m, depth),
                                      .b = view(g->b).block(0, 0, g->n, depth),
                                      .scale_a = view(g->scale_a),
                                      .scale_b = view(g->scale_b)},
                                     reference::parse_arithmetic("wgmma/promote128"));
  constexpr int64_t kTile = 128;
  constexpr int64_t kBlocks = 132;
  const int64_t tiles_across = reference::ceil_div(g->n, kTile);
  for (int64_t i = 0; i < g->m; ++i) {
    for (int64_t j = 0; j < g->n; ++j) {
      float value = out(i, j);
      const int64_t before = i / kTile * tiles_across + j / kTile - kBlocks;
      if (kFault == LargeFault::second_wave && before >= 0 && std::min(g->m, g->n) > kTile) {
        value += out(before / tiles_across * kTile + i % kTile,
                     std::min(before % tiles_across * kTile + j % kTile, g->n - 1));
      }
      if (kFault == LargeFault::wrong_tile && g->m > 512 && g->n > 2048)
        value = j < 2048 ? value : 0;
      if (kFault == LargeFault::last_element && i == 2047 && j == 2047) value += 1000;
      if (kFault == LargeFault::one_shape && g->n == 1234 && g->k == 96) value *= 2;
      host_kernels::put(g->out, i, j, encode(Type::f32, value));
    }
  }
  return nullptr;
}

template <LargeFault kFault>
Report check_large(const Options& options = {}) {
  return fp8check::check({.name = "large",
                          .domain = "scaling=tensor bias=none out.type=f32 unchecked",
                          .gemm = large_gemm<kFault>,
                          .on_host = 1},
                         options);
}

Options ones_at(const std::string& sizes) {
  return {.replay = "gemm " + sizes + " out.type=f32 repeats=yes values=ones scales=one"};
}

TEST(ProductionSizes, PassARightKernel) {
  const Report report = check_large<LargeFault::none>();
  EXPECT_EQ(report.verdict, "exact") << report.text;
  EXPECT_THAT(report.text, testing::Not(HasSubstr("production")));
}

TEST(ProductionSizes, CatchAWrongTileThatOnlyAModelsSizeChooses) {
  EXPECT_EQ(check_large<LargeFault::wrong_tile>().verdict, "wrong");
  const Options ones = ones_at("m=513 n=2049 k=16");
  EXPECT_THAT(check_large<LargeFault::wrong_tile>(ones).text, HasSubstr("513 of 1051137 elements"));
}

TEST(ProductionSizes, CatchAnAccumulatorThatIsStaleInTheSecondWave) {
  EXPECT_EQ(check_large<LargeFault::second_wave>().verdict, "wrong");
  EXPECT_EQ(check_large<LargeFault::second_wave>(ones_at("m=2048 n=2048 k=128")).verdict, "wrong");
}

TEST(ProductionSizes, CatchADepthThatIsIgnored) {
  EXPECT_EQ(check_large<LargeFault::depth>().verdict, "wrong");
}

TEST(ProductionSizes, HaveEveryElementChecked) {
  const Report report = check_large<LargeFault::last_element>(
      {.replay = "gemm m=2048 n=2048 k=16 out.type=f32 repeats=yes values=exact scales=one"});
  EXPECT_THAT(report.text, HasSubstr("but 1 of 4194304 elements differ"));
}

TEST(ProductionSizes, IncludeTheUsersOwn) {
  const Report few = check_large<LargeFault::one_shape>({.cases = 20});
  EXPECT_TRUE(few.passed);
  EXPECT_THAT(few.text, testing::ContainsRegex("NEVER HIT.*production several waves"));
  EXPECT_EQ(check_large<LargeFault::one_shape>({.cases = 20, .shapes = {{1234, 96}}}).verdict,
            "wrong");
}

TEST(Repeats, GiveWhatTheReferenceGivesOnTheWholeInputs) {
  for (const char* settings :
       {"scaling=row bias=e4m3", "scaling=block out.type=e5m2 values=special"}) {
    const Case c = parse_case("gemm m=300 n=1400 k=200 repeats=yes " + std::string(settings));
    const Matrices inputs = c.operation().inputs(c);
    const Arithmetic arithmetic = reference::parse_arithmetic("wgmma/promote128");
    Matrix out = reference::gemm(gemm_problem(c, inputs), arithmetic);
    const auto verdict = [&] {
      return c.operation().judge({c, inputs, {{"out", out}}}, {{{"out", arithmetic}}}).verdict;
    };
    EXPECT_EQ(verdict(), Verdict::exact) << settings;
    out.set(299, 1399, out(299, 1399) == 1 ? 2 : 1);
    EXPECT_EQ(verdict(), Verdict::wrong) << settings;
  }
}

TEST(Repeats, LetTilesAddInDifferentOrders) {
  const Case c = parse_case("gemm m=200 n=130 k=512 out.type=f32 repeats=yes");
  const Matrices inputs = c.operation().inputs(c);
  const GemmProblem problem = gemm_problem(c, inputs);
  Matrix out = reference::gemm(problem, reference::parse_arithmetic("wgmma/promote128"));
  const Matrix other = reference::gemm(problem, reference::parse_arithmetic("f32/fast"));
  for (int64_t j = 0; j < c[kN]; ++j) out.set_bits(150, j, other.bits(150, j));
  EXPECT_EQ(c.operation().judge({c, inputs, {{"out", out}}}, {}).verdict, Verdict::bounded);
}

TEST(Replay, TakesARecordSoThatItStaysABase) {
  const Scratch scratch;
  const std::string base = scratch.path("base.json");
  const std::string next = scratch.path("next.json");
  ASSERT_EQ(run_program("run --device cpu --kernel amax --seed 4 --cases 12 --json " + base).code,
            0);
  const ProgramRun replay = run_program("replay --device cpu --json " + next + " " + base);
  EXPECT_EQ(replay.code, 0) << replay.output;
  const ProgramRun compare = run_program("compare " + base + " " + next);
  EXPECT_EQ(compare.code, 0) << compare.output;
  EXPECT_THAT(compare.output, HasSubstr("12"));
}

}  // namespace
}  // namespace fp8check::harness
