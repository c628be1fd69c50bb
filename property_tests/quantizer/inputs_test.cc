// Transposed inputs, padded scales and amaxes on an edge, and the kernels that they catch.
#include <gmock/gmock.h>

#include <cmath>

#include "foreign/host_kernels.h"
#include "fp8check/check.h"
#include "fp8check/reference/quantize.h"
#include "ops/quantize/quantize.h"
#include "ops/registry.h"
#include "support/program.h"

namespace fp8check::harness {
namespace {

using testing::HasSubstr;

/// Groups of 1 x 128. `change` may give it a wrong idea of its tensors.
template <void (*kChange)(fp8check_quantize&)>
const char* group_quantizer(const fp8check_quantize* given) {
  fp8check_quantize q = *given;
  kChange(q);
  const auto made = reference::quantize_current(
      host_kernels::view(q.x), static_cast<Type>(q.out.type), reference::Granularity::block_1x128);
  for (const auto& [tensor, values] : {std::pair(q.out, made.values), {q.scale, made.scales}}) {
    for (int64_t i = 0; i < tensor.rows * tensor.cols; ++i) {
      host_kernels::put(tensor, i / tensor.cols, i % tensor.cols,
                        values.bits(i / tensor.cols, i % tensor.cols));
    }
  }
  return nullptr;
}

void make_dense(fp8check_tensor& tensor) {
  tensor.row_stride = tensor.cols;
  tensor.col_stride = 1;
}
void change_nothing(fp8check_quantize& /*q*/) {}
void take_x_as_dense(fp8check_quantize& q) { make_dense(q.x); }
void take_scales_as_dense(fp8check_quantize& q) { make_dense(q.scale); }

template <void (*kChange)(fp8check_quantize&)>
Report check_under(const std::string& terms) {
  const std::string domain = "scaling=block block=1x128 x.type=f32 out.type=e4m3 " + terms;
  const auto only_groups = [](const fp8check_quantize* q) {
    const bool takes_it = q->scaling == FP8CHECK_BLOCK && q->block_rows == 1;
    return takes_it ? group_quantizer<kChange>(q) : "only groups";
  };
  return fp8check::check({.domain = domain.c_str(), .quantize = only_groups, .on_host = 1},
                         {.cases = 60});
}

TEST(HarderInputs, PassAKernelThatFollowsItsStrides) {
  const Report report = check_under<change_nothing>("x.layout=row,col scale.pad=0,3");
  EXPECT_EQ(report.verdict, "exact") << report.text;
}

TEST(HarderInputs, AskADeclaredDomainToRefuseATransposedInputOrGetItRight) {
  const Report report = check_under<take_x_as_dense>("x.ld=0");
  EXPECT_EQ(report.verdict, "wrong");
  EXPECT_THAT(report.failing_case, HasSubstr("x.layout=col"));
  EXPECT_EQ(check_under<take_x_as_dense>("x.ld=0 unchecked").verdict, "exact");
}

TEST(HarderInputs, DiagnoseAStrideThatIsIgnored) {
  EXPECT_THAT(check_under<take_x_as_dense>("unchecked").diagnosis,
              HasSubstr("It ignores a stride: it reads x as dense and row-major"));
  EXPECT_THAT(check_under<take_scales_as_dense>("unchecked").diagnosis,
              HasSubstr("It ignores a stride: it stores scale as dense and row-major"));
}

TEST(HarderInputs, PadScalesWhereADomainAsks) {
  EXPECT_EQ(check_under<take_scales_as_dense>("scale.layout=row unchecked").verdict, "exact");
  const Report padded = check_under<take_scales_as_dense>("scale.layout=row scale.pad=3 unchecked");
  EXPECT_EQ(padded.verdict, "wrong");
  EXPECT_THAT(padded.text, HasSubstr("the padding after line 0 of scale"));
}

TEST(HarderInputs, AreRefusedByOurKernelsWhereTheyHaveNoArgument) {
  for (const char* line : {"amax x.layout=col", "quantize scaling=block scale.pad=1"}) {
    EXPECT_THAT(run_program(std::string("replay --device cpu '") + line + "'").output,
                HasSubstr("it has no argument for"));
  }
}

TEST(HarderInputs, PutAmaxesOnAnEdgeAndOnEachSideOfIt) {
  for (const char* type : {"f32", "bf16", "f16"}) {
    std::set<int64_t> steps;
    Case c = parse_case(std::string("quantize rows=4 cols=256 values=edges x.type=") + type);
    for (int seed = 0; seed < 30; ++seed) {
      c.set(kSeed, seed);
      const float amax = reference::amax(c.operation().inputs(c).at("x"));
      const float edge = std::ldexp(1.75F, std::ilogb(amax));
      steps.insert(int64_t{encode(c[kXType], amax)} - encode(c[kXType], edge));
    }
    EXPECT_THAT(steps, testing::IsSupersetOf({-1, 0, 1, 2})) << type;
    EXPECT_GE(*steps.begin(), -3);
  }
}

}  // namespace
}  // namespace fp8check::harness
