// The fused GEMM and the linear layer: how their routes agree, and what they refuse.
#include "fp8check/reference/quantize.h"
#include "judge/judge_tensor.h"
#include "ops/gemm/subjects.h"
#include "ops/linear/subjects.h"
#include "support/generators.h"
#include "support/on_device.h"

namespace fp8check::harness {
namespace {

using kernels::LinearBackwardArgs;
using kernels::LinearForwardArgs;

class Linear : public OnDevice {
 protected:
  Outcome run(const Case& c) { return check(find_subject(c.operation().name), c, device()); }

  /// Each mistake must be refused under its name, with nothing written.
  template <class Args, class Kernel>
  void expect_refused(Trial& trial, const Args& good, Kernel call,
                      const std::vector<std::pair<std::string, void (*)(Args&)>>& mistakes) {
    for (const auto& [name, spoil] : mistakes) {
      Args args = good;
      spoil(args);
      const Outcome outcome = execute_call(trial, call, args);
      EXPECT_EQ(outcome.verdict, Verdict::refused) << name;
      EXPECT_TRUE(outcome.detail.starts_with(name + " ")) << outcome.detail;
    }
  }
};

TEST_P(Linear, FusesToTheBitsOfQuantizeAndThePortableGemm) {
  EXPECT_TRUE(rc::check([&] {
    const Case c = *cases_of(find_subject("fused_gemm"), 1e7);
    Trial fused(c, device());
    RC_ASSERT(is_exact(check(find_subject("fused_gemm"), fused)));

    Case plain = find_subject("gemm_portable").default_case();
    for (const auto& [key, value] : c.settings()) {
      if (plain.find(key->name) != nullptr) plain.set(key->name, value);
    }
    Matrices inputs = fused.inputs();
    for (const std::string name : {"a", "b"}) {
      const reference::ScaledInput input = scaled_input(c, fused.inputs(), name);
      plain.set(KeyName<Type>{name + ".type"}, input.fp8);
      inputs[name] = quantize(input.values, input.fp8, input.scale);
    }
    Trial apart(plain, device(), std::move(inputs));
    RC_ASSERT(is_exact(check(find_subject("gemm_portable"), apart)));
    RC_ASSERT(is_exact(judge_tensor("out", apart.output("out"), fused.output("out"))));
  }));
}

TEST_P(Linear, TakesEveryMaskOnEveryRouteWithAndWithoutTokens) {
  Case c = parse_case("linear_backward n=7 k=33");
  for (int mask = 0; mask < 8; ++mask) {
    c.set(kGradX, (mask & 1) != 0);
    c.set(kGradW, (mask & 2) != 0);
    c.set(kGradBias, (mask & 4) != 0);
    for (const Route route : {Route::workspace, Route::fused, Route::saved}) {
      for (const int64_t tokens : {0, 5}) {
        c.set(kRoute, route);
        c.set(kM, tokens);
        EXPECT_TRUE(is_exact(run(c))) << to_text(c);
      }
    }
  }
}

TEST_P(Linear, HasTheGradientsOfItsDefinition) {
  // Whole numbers, summed here with no help from the reference.
  Trial trial(parse_case("linear_backward m=70 n=9 k=11 values=exact scales=pow2 "
                         "grad.type=f32 x.layout=col w.layout=col"),
              device());
  ASSERT_TRUE(is_exact(check(find_subject("linear_backward"), trial)));
  const MatrixView g = trial.inputs().at("g");
  const MatrixView x = trial.inputs().at("x");
  const MatrixView w = trial.inputs().at("w");
  float grad_x = 0;
  float grad_w = 0;
  float grad_bias = 0;
  for (int n = 0; n < 9; ++n) grad_x += g(69, n) * w(n, 10);
  for (int m = 0; m < 70; ++m) {
    grad_w += g(m, 8) * x(m, 3);
    grad_bias += g(m, 8);
  }
  EXPECT_EQ(trial.output("grad_x")(69, 10), grad_x);
  EXPECT_EQ(trial.output("grad_w")(8, 3), grad_w);
  EXPECT_EQ(trial.output("grad_bias")(0, 8), grad_bias);
}

TEST_P(Linear, DeclaresASplitForEachProduct) {
  if (!device().info().has_wgmma()) GTEST_SKIP() << "only the Hopper GEMM splits K";
  const Outcome outcome = run(parse_case("linear_backward m=8192 n=8 k=8 grad_x=no grad.type=f32"));
  EXPECT_TRUE(is_exact(outcome));
  EXPECT_NE(outcome.arithmetic.find("/split"), std::string::npos) << outcome.arithmetic;
}

const void* odd(const void* pointer) { return static_cast<const char*>(pointer) + 1; }

TEST_P(Linear, NamesWhatItRefusesInAForwardPass) {
  Trial trial(parse_case("linear_forward m=5 n=7 k=33 bias=bf16"), device());
  LinearForwardArgs good = linear_forward_args(call_of(trial));
  good.workspace = {call_of(trial).add_workspace(1 << 12).data(), 1 << 12};
  expect_refused<LinearForwardArgs>(trial, good, library().linear_forward,
                                    {{"m", [](auto& a) { a.m = -1; }},
                                     {"m", [](auto& a) { a.m = a.n = int64_t{1} << 40; }},
                                     {"x", [](auto& a) { a.x.data = odd(a.x.data); }},
                                     {"x.scale", [](auto& a) { a.x.scale = nullptr; }},
                                     {"w", [](auto& a) { a.w.ld = 32; }},
                                     {"w", [](auto& a) { a.w.fp8 = kernels::Type::bf16; }},
                                     {"bias", [](auto& a) { a.bias.data = odd(a.bias.data); }},
                                     {"out", [](auto& a) { a.out.data = nullptr; }},
                                     {"workspace", [](auto& a) { a.workspace.bytes = 64; }},
                                     {"saved",
                                      [](auto& a) {
                                        a.saved = {a.workspace.data, 64};
                                      }},
                                     {"saved", [](auto& a) { std::swap(a.saved, a.workspace); }}});
}

TEST_P(Linear, RefusesToPlanACopyThatPaddingMakesTooLarge) {
  Trial trial(parse_case("linear_forward m=2 n=114 k=16"), device());
  LinearForwardArgs args = linear_forward_args(call_of(trial));
  args.k = (int64_t{1} << 49) + 113;
  args.x.ld = args.w.ld = 0;
  args.workspace.data = args.saved.data = call_of(trial).add_workspace(16).data();
  kernels::LinearPlan plan;
  EXPECT_STREQ(library().plan_linear_forward(args, plan).argument, "saved");
}

TEST_P(Linear, NamesWhatItRefusesInABackwardPass) {
  Trial trial(parse_case("linear_backward m=5 n=7 k=33"), device());
  expect_refused<LinearBackwardArgs>(
      trial, linear_backward_args(call_of(trial)), library().linear_backward,
      {{"g", [](auto& a) { a.g.data = nullptr; }},
       {"g.scale", [](auto& a) { a.g.scale = nullptr; }},
       {"x", [](auto& a) { a.x.data = nullptr; }},
       {"w.scale", [](auto& a) { a.w.scale = nullptr; }},
       {"grad_x", [](auto& a) { a.grad_x.type = kernels::Type::e4m3; }},
       {"grad_w", [](auto& a) { a.grad_w.ld = 1; }},
       {"grad_bias", [](auto& a) { a.grad_bias.type = kernels::Type::e5m2; }},
       {"workspace", [](auto& a) {
          a.workspace = {a.grad_x.data, 1};
        }}});
}

TEST_P(Linear, NamesWhatItRefusesInAFusedGemm) {
  Trial trial(parse_case("fused_gemm m=5 n=7 k=33"), device());
  expect_refused<kernels::FusedGemmArgs>(trial, fused_gemm_args(call_of(trial)),
                                         library().fused_gemm,
                                         {{"a", [](auto& a) { a.a.data = odd(a.a.data); }},
                                          {"b.scale", [](auto& a) { a.b.scale = nullptr; }},
                                          {"out", [](auto& a) { a.out.ld = 6; }}});
}

FP8CHECK_ON_EVERY_DEVICE(Linear);

}  // namespace
}  // namespace fp8check::harness
