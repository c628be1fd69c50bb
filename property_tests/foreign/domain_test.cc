// Declared domains, and the probes that tell arithmetics and conventions apart.
#include <gmock/gmock.h>

#include "adapters/foreign.h"
#include "base/errors.h"
#include "fp8check/reference/bound.h"
#include "fp8check/reference/convention.h"
#include "judge/search.h"
#include "model/domain.h"
#include "ops/registry.h"
#include "support/gemm_inputs.h"
#include "support/generators.h"

namespace fp8check::harness {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Subject gemm_taking(const std::string& domain) {
  return foreign_subject({"mine", &gemm_operation(), domain});
}

TEST(Domain, KeepsMostCasesInsideAndTriesEachTermFromOutside) {
  const Subject subject = gemm_taking(
      "K % 16  m>=1 n<=200 [ab].ld%16 (scaling=tensor, row | scaling=block m%4) out.type=bf16");
  std::map<std::string, int> outside;
  for (uint64_t seed = 0; seed < 4000; ++seed) {
    const Case c = subject.generate(Random(seed), 3e7);
    ASSERT_EQ(parse_case(to_text(c)), c);
    const auto ld = [&](const std::string& name, int64_t rows) {
      return std::max(c.number(name + ".ld"), c.number(name + ".layout") == 0 ? c[kK] : rows);
    };
    const bool inside = c[kK] % 16 == 0 && c[kM] >= 1 && c[kN] <= 200 && ld("a", c[kM]) % 16 == 0 &&
                        ld("b", c[kN]) % 16 == 0 && c[kOutType] == Type::bf16 &&
                        (c[kScaling] != Scaling::block || c[kM] % 4 == 0);
    ASSERT_EQ(subject.terms_broken_by(c).empty(), inside) << to_text(c);
    ASSERT_FALSE(is_fp8(c[kOutType]));
    ++outside[subject.terms_broken_by(c)];
  }
  EXPECT_GT(outside[""], 3700);
  for (const char* term : {"k%16", "m>=1", "n<=200", "a.ld%16", "b.ld%16", "out.type=bf16"}) {
    EXPECT_GT(outside[term], 0) << term;
  }
}

TEST(Domain, NamesItsMistake) {
  std::string many;
  for (int i = 0; i < 9; ++i) many += "(m=1|m=2) ";
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"k", "is not key=a,b"},      {"k<16", "is not key=a,b"},
      {"q%2", "no key 'q'"},        {"k%0", "multiples of nothing"},
      {"bias%2", "cannot be '2'"},  {"k>=1,2", "one value"},
      {"k=", "k cannot be ''"},     {"(k=1", "not closed"},
      {"k=1 | k=2", "do not nest"}, {"split=2", "admits no case"},
      {many, "256 alternatives"},   {std::string(5000, ' '), "limit of 4096"}};
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { gemm_taking(mistake.first); },
                ThrowsMessage<InputError>(HasSubstr(mistake.second)));
  }
}

TEST(Probes, TellEachWayOfSummingEvenThroughBf16) {
  const Case c = parse_case("gemm m=48 n=16 k=1024 values=revealing scales=one");
  const GemmInputs inputs(c);
  for (const std::string instruction :
       {"wgmma", "mma-hopper", "mma-ada", "f16-chain", "f16-k16", "f32"}) {
    for (const char* rest : {"/fast", "/promote64", "/promote128", "/promote64/split3"}) {
      const Arithmetic used = reference::parse_arithmetic(instruction + rest);
      const Matrix out = gemm(inputs.problem(c), used);
      EXPECT_EQ(name_of(find_exact_arithmetic({inputs.problem(c), out}).value()), name_of(used));
    }
  }
}

RC_GTEST_PROP(Bound, HoldsAKernelThatScalesItsOperandsFirst, ()) {
  Case c = *small_gemms();
  c.set(kOutType, Type::f32);
  c.set(kN, c[kN] % 9);
  const GemmInputs inputs(c);
  const GemmProblem p = inputs.problem(c);
  for (int64_t i = 0; i < c[kM] * c[kN]; ++i) {
    const int64_t row = i / c[kN];
    const int64_t col = i % c[kN];
    float sum = 0;
    for (int64_t k = 0; k < c[kK]; ++k) {
      const int64_t block = p.block_scales ? k / reference::kBlock : 0;
      sum += p.a(row, k) * p.scale_a_at(row, block) * (p.b(col, k) * p.scale_b_at(col, block));
    }
    RC_ASSERT(error_bound(p, row, col).contains(sum + p.bias_of_element(row, col)));
  }
}

TEST(Convention, HasANameThatReadsBack) {
  for (const char* name : {"fp8check", "pytorch", "transformer-engine/step", "deepgemm/pow2",
                           "fp8check/divide/amax-plus=1e-06"}) {
    EXPECT_EQ(name_of(reference::parse_convention(name)), name);
  }
  for (const char* name : {"", "fp8check/", "divide/pytorch", "amax-floor=nan", "zero-is-one=1"}) {
    EXPECT_THROW(reference::parse_convention(name), std::invalid_argument) << name;
  }
}

}  // namespace
}  // namespace fp8check::harness
