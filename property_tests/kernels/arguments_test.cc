// A call that is refused names the argument and writes nothing.
#include "ops/gemm/grouped_subjects.h"
#include "ops/quantize/subjects.h"
#include "support/on_device.h"

namespace fp8check::harness {
namespace {

using kernels::GemmArgs;
using kernels::GemmKernel;
using kernels::QuantizeArgs;
using kernels::Status;

template <class Args>
struct Mistake {
  const char* argument;
  std::function<void(Args&)> make;
};

template <class Pointer>
Pointer* one_byte_on(Pointer* pointer) {
  return std::bit_cast<Pointer*>(std::bit_cast<uintptr_t>(pointer) + 1);
}

class Arguments : public OnDevice {
 protected:
  template <class Args, class Kernel>
  void expect_refusals(Trial& trial, const Args& good, Kernel call,
                       const std::vector<Mistake<Args>>& mistakes) {
    ASSERT_TRUE(is_exact(execute_call(trial, call, good)));
    for (const Mistake<Args>& mistake : mistakes) {
      Args args = good;
      mistake.make(args);
      const Outcome outcome = execute_call(trial, call, args);
      EXPECT_EQ(outcome.verdict, Verdict::refused) << mistake.argument << ": " << outcome.detail;
      EXPECT_TRUE(outcome.detail.starts_with(std::string(mistake.argument) + " "))
          << outcome.detail;
    }
  }
};

TEST_P(Arguments, OfGemm) {
  Trial trial(parse_case("gemm m=4 n=8 k=32 bias=bf16 scaling=block"), device());
  expect_refusals<GemmArgs>(
      trial, gemm_args(call_of(trial)), library().gemm,
      {{"m", [](GemmArgs& a) { a.m = -1; }},
       {"k", [](GemmArgs& a) { a.k = INT64_MAX; }},
       {"a", [](GemmArgs& a) { a.a.data = nullptr; }},
       {"a", [](GemmArgs& a) { a.a.ld = 31; }},
       {"a", [](GemmArgs& a) { a.a.ld = INT64_MAX; }},
       {"b", [](GemmArgs& a) { a.b.ld = -32; }},
       {"b", [](GemmArgs& a) { a.b.type = kernels::Type::f16; }},
       {"b.scale", [](GemmArgs& a) { a.b.scale = nullptr; }},
       {"a.scale", [](GemmArgs& a) { a.a.scale = one_byte_on(a.a.scale); }},
       {"out", [](GemmArgs& a) { a.out.data = one_byte_on(a.out.data); }},
       {"out.scale", [](GemmArgs& a) { a.out.scale = a.a.scale; }},
       {"bias.stride", [](GemmArgs& a) { a.bias.stride = -1; }},
       {"bias.scale", [](GemmArgs& a) { a.bias.scale = a.a.scale; }},
       {"accumulation", [](GemmArgs& a) { a.accumulation = Accumulation::fast; }},
       {"accumulate", [](GemmArgs& a) { a.accumulate = true; }},
       {"a.scale",
        [](GemmArgs& a) {
          a.a.scales = {nullptr, kernels::ScaleKind::row};
        }},
       {"b.scale",
        [](GemmArgs& a) {
          a.b.scales = {
              a.b.scale, kernels::ScaleKind::block_1x128, {}, kernels::ScaleLayout::packed};
        }},
       {"a.scale",
        [](GemmArgs& a) {
          a.a.scales = {
              a.a.scale, kernels::ScaleKind::block_1x128, {}, kernels::ScaleLayout::col, -3};
        }},
       {"tuning", [](GemmArgs& a) { a.tuning.tile_m = 7; }}});
}

TEST_P(Arguments, OfQuantize) {
  Trial trial(parse_case("quantize rows=3 cols=8 scale=delayed transpose=also"), device());
  expect_refusals<QuantizeArgs>(
      trial, quantize_args(call_of(trial)), library().quantize,
      {{"x.cols", [](QuantizeArgs& a) { a.x.cols = -1; }},
       {"x", [](QuantizeArgs& a) { a.x.type = kernels::Type::e4m3; }},
       {"x", [](QuantizeArgs& a) { a.x.data = one_byte_on(a.x.data); }},
       {"out_type", [](QuantizeArgs& a) { a.out_type = kernels::Type::bf16; }},
       {"out", [](QuantizeArgs& a) { a.out.data = a.transposed.data = nullptr; }},
       {"transposed", [](QuantizeArgs& a) { a.transposed.ld = 2; }},
       {"scale", [](QuantizeArgs& a) { a.mode = kernels::ScaleMode::row; }},
       {"margin", [](QuantizeArgs& a) { a.margin = 65; }},
       {"amax", [](QuantizeArgs& a) { a.amax.data = one_byte_on(a.amax.data); }},
       {"delayed.history_length", [](QuantizeArgs& a) { a.delayed.history_length = 4097; }},
       {"delayed.state", [](QuantizeArgs& a) { a.delayed.state = nullptr; }}});
}

TEST_P(Arguments, ChooseTheKernelAndNeverTheWorkspace) {
  Trial trial(parse_case("gemm m=20 n=8 k=32 a.layout=col"), device());
  GemmArgs args = gemm_args(call_of(trial));
  kernels::GemmPlan plan;
  ASSERT_TRUE(library().plan_gemm(args, plan).ok());
  if (!device().info().has_wgmma()) {
    EXPECT_EQ(plan.kernel, GemmKernel::portable);
    args.kernel = GemmKernel::hopper;
    EXPECT_EQ(library().plan_gemm(args, plan).code, Status::Code::unsupported_device);
    return;
  }
  EXPECT_EQ(plan.kernel, GemmKernel::hopper);
  args.workspace = call_of(trial).add_workspace(plan.workspace_bytes, 1).data();
  args.workspace_bytes = plan.workspace_bytes;
  expect_refusals<GemmArgs>(trial, args, library().gemm,
                            {{"workspace_bytes", [](GemmArgs& a) { --a.workspace_bytes; }},
                             {"workspace", [](GemmArgs& a) { a.workspace = nullptr; }}});
}

TEST_P(Arguments, PastWhatTmaCountsPlanThePortableKernel) {
  Trial trial(parse_case("gemm"), device());
  GemmArgs args = gemm_args(call_of(trial));
  args.m = int64_t{1} << 33;
  kernels::GemmPlan plan;
  ASSERT_TRUE(library().plan_gemm(args, plan).ok());
  EXPECT_EQ(plan.kernel, GemmKernel::portable);
  args.batch_invariant = true;
  EXPECT_EQ(library().plan_gemm(args, plan).ok(), !device().info().has_wgmma());
}

TEST_P(Arguments, MayLeaveScalesOut) {
  for (const Subject* subject : subjects("gemm")) {
    Trial trial(parse_case("gemm scaling=row bias=e4m3 out.type=e5m2 scales=one"), device());
    GemmArgs args = gemm_args(call_of(trial));
    args.kernel = subject->name == "gemm_hopper" ? GemmKernel::hopper : GemmKernel::portable;
    args.a.scale = args.b.scale = args.bias.scale = args.out.scale = nullptr;
    ASSERT_TRUE(is_exact(execute_call(trial, library().gemm, args)));
    EXPECT_TRUE(is_exact(trial.judge(trial.prepare(*subject).rules)));
  }
}

TEST_P(Arguments, OfGroupedGemm) {
  using Args = kernels::GroupedGemmArgs;
  Trial trial(parse_case("grouped_gemm group_m=3,2 n=16 k=32 scaling=block"), device());
  Args good = grouped_gemm_args(call_of(trial));
  good.gemm.workspace_bytes = 1024;
  good.gemm.workspace = call_of(trial).add_workspace(good.gemm.workspace_bytes).data();
  expect_refusals<Args>(trial, good, library().grouped_gemm,
                        {{"groups", [](Args& a) { a.groups = -1; }},
                         {"groups", [](Args& a) { a.groups = int64_t{1} << 32; }},
                         {"rows", [](Args& a) { a.rows = nullptr; }},
                         {"b", [](Args& a) { a.b_stride = 16 * 32 - 1; }},
                         {"b", [](Args& a) { a.b_stride = INT64_MAX; }},
                         {"a.scale",
                          [](Args& a) {
                            a.gemm.a.scales = {a.gemm.a.scale, kernels::ScaleKind::block_128x128};
                          }},
                         {"gemm", [](Args& a) { a.gemm.accumulate = true; }},
                         {"workspace_bytes", [](Args& a) { a.gemm.workspace_bytes = 0; }}});
}

TEST_P(Arguments, OfMxAndDequantize) {
  using Mx = kernels::MxQuantizeArgs;
  Trial to_mx(
      parse_case("quantize rows=3 cols=64 scaling=block block=1x32 scale.dtype=e8m0 amax=none"),
      device());
  const Call mx = call_of(to_mx);
  expect_refusals<Mx>(
      to_mx, {.x = input_of(mx, "x"), .out = {mx.data("out")}, .scale = mx.data<uint8_t>("scale")},
      library().quantize_mx,
      {{"x.rows", [](Mx& a) { a.x.rows = -1; }},
       {"x", [](Mx& a) { a.x.type = kernels::Type::e4m3; }},
       {"out", [](Mx& a) { a.out.ld = 63; }},
       {"scale", [](Mx& a) { a.scale_ld = 1; }},
       {"scale", [](Mx& a) { a.scale = nullptr; }}});

  using Back = kernels::DequantizeArgs;
  Trial from_fp8(parse_case("dequantize rows=3 cols=64 scaling=row"), device());
  const Call back = call_of(from_fp8);
  expect_refusals<Back>(from_fp8, {input_of(back, "x"), scales_of(back, "scale"), back.data("out")},
                        library().dequantize,
                        {{"x", [](Back& a) { a.x.type = kernels::Type::f16; }},
                         {"scales", [](Back& a) { a.scales.kind = kernels::ScaleKind::unset; }},
                         {"out_type", [](Back& a) { a.out_type = kernels::Type::e5m2; }},
                         {"out", [](Back& a) { a.out = one_byte_on(a.out); }}});
}

TEST_P(Arguments, OfTheFusedQuantizers) {
  using Silu = kernels::SiluMulQuantizeArgs;
  using Norm = kernels::RmsNormQuantizeArgs;
  Trial trial(parse_case("silu_mul_quantize rows=3 cols=64"), device());
  const Call call = call_of(trial);
  const kernels::QuantizedOutput out{.values = {call.data("out")},
                                     .scale = call.data<float>("scale")};
  expect_refusals<Silu>(trial, {input_of(call, "gate"), call.data("up"), 0, out},
                        library().silu_mul_quantize,
                        {{"gate.cols", [](Silu& a) { a.gate.cols = -1; }},
                         {"up", [](Silu& a) { a.up_ld = 63; }},
                         {"out.mode", [](Silu& a) { a.out.mode = kernels::ScaleMode::tensor; }},
                         {"out.scale", [](Silu& a) { a.out.scale = nullptr; }}});
  expect_refusals<Norm>(trial, {input_of(call, "gate"), call.data("up"), 0, out},
                        library().rms_norm_quantize,
                        {{"weight", [](Norm& a) { a.weight = nullptr; }},
                         {"eps", [](Norm& a) { a.eps = NAN; }},
                         {"out.values", [](Norm& a) { a.out.values.data = nullptr; }}});
}

FP8CHECK_ON_EVERY_DEVICE(Arguments);

TEST(DeviceWithoutFp8, IsRefusedByEveryCall) {
  const auto ampere = open_emulator({.architecture = 80});
  for (const char* line : {"gemm", "quantize", "amax"}) {
    const Case c = parse_case(line);
    const Outcome outcome =
        check(find_subject(c.operation().name == "gemm" ? "gemm_portable" : line), c, *ampere);
    EXPECT_EQ(outcome.verdict, Verdict::refused);
    EXPECT_EQ(outcome.detail, "device has no FP8 instructions; sm_89 or later is needed\n");
  }
}

}  // namespace
}  // namespace fp8check::harness
