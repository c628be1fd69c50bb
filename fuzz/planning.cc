// Calls the kernels' host code with sizes that no memory could hold. The emulator checks each
// launch and runs none, and UBSan watches the arithmetic.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "device/device.h"
#include "library/kernel_library.h"
#include "support/support.h"

namespace fp8check::harness {
namespace {

using namespace kernels;
using kernels::Type;

/// The documented limit on a size, a stride and a tensor's span, in elements.
constexpr int64_t kLimit = int64_t{1} << 56;

/// Draws a call's arguments from the input, and notes what the call must then do.
class Arguments {
 public:
  explicit Arguments(std::string_view bytes) : rest_(bytes) {}

  /// Below `count`. Zero once the input has run out.
  int below(int count) {
    if (rest_.empty()) return 0;
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return byte % count;
  }
  bool flag() { return below(2) != 0; }
  template <class Enum>
  Enum between(Enum first, Enum last) {
    const int count = static_cast<int>(last) - static_cast<int>(first) + 1;
    return static_cast<Enum>(static_cast<int>(first) + below(count));
  }

  /// Near a small multiple of a power of two. It may be negative.
  int64_t number() {
    const uint64_t multiple = below(8);
    const int shift = below(64);
    return static_cast<int64_t>((multiple << shift) + static_cast<int8_t>(below(256)));
  }

  int64_t size(std::string_view name) {
    const int64_t value = number();
    text += fmt::format(" {}={}", name, value);
    unsound |= value < 0 || value > kLimit;
    return value;
  }

  /// The leading dimension of `lines` runs of `length` elements.
  int64_t leading(std::string_view name, int64_t lines, int64_t length) {
    const int64_t ld = flag() ? number() : 0;
    text += fmt::format(" {}.ld={}", name, ld);
    const int64_t pitch = ld == 0 || (lines <= 1 && ld > 0) ? length : ld;
    unsound |= pitch < length;
    spans(lines, pitch);
    return ld;
  }

  void spans(int64_t lines, int64_t pitch) {
    int64_t elements = 0;
    unsound |= __builtin_mul_overflow(lines, pitch, &elements) || elements > kLimit;
  }

  /// Aligned to any element, and perhaps to no more. Nothing reads through it.
  template <class T = void>
  T* pointer() {
    return std::bit_cast<T*>(uintptr_t{1} << 40 | 4 * below(8));
  }

  std::string text;
  bool unsound = false;   ///< Must be refused.
  bool doubtful = false;  ///< May be refused.

 private:
  std::string_view rest_;
};

int64_t blocks_of(int64_t size) { return size / 128 + (size % 128 > 0 ? 1 : 0); }

GemmOperand draw_operand(Arguments& draw, std::string_view name, int64_t rows, int64_t k) {
  GemmOperand operand{draw.pointer(), draw.between(Type::e4m3, Type::e5m2),
                      draw.between(Layout::row, Layout::col)};
  const bool by_rows = operand.layout == Layout::row;
  operand.ld = draw.leading(name, by_rows ? rows : k, by_rows ? k : rows);
  operand.scale = draw.pointer<float>();
  return operand;
}

GemmOutput draw_output(Arguments& draw, std::string_view name, int64_t rows, int64_t cols,
                       Type narrowest = Type::e4m3) {
  return {draw.pointer(), draw.between(narrowest, Type::f32), draw.leading(name, rows, cols)};
}

/// They may be refused for their own span, which is not worked out here.
Scales draw_scales(Arguments& draw) {
  draw.doubtful = true;
  return {draw.pointer(), draw.between(ScaleKind::none, ScaleKind::block_32x32),
          draw.between(ScaleType::f32, ScaleType::e8m0),
          draw.between(ScaleLayout::row, ScaleLayout::swizzled), draw.flag() ? draw.number() : 0};
}

GemmArgs draw_gemm(Arguments& draw) {
  GemmArgs args{draw.size("m"), draw.size("n"), draw.size("k")};
  args.a = draw_operand(draw, "a", args.m, args.k);
  args.b = draw_operand(draw, "b", args.n, args.k);
  args.out = draw_output(draw, "out", args.m, args.n);
  if (draw.flag()) {
    args.bias = {draw.pointer(), draw.between(Type::e4m3, Type::f32), draw.size("bias.stride")};
    draw.spans(args.n, args.n > 1 ? std::max<int64_t>(args.bias.stride, 1) : 1);
  }
  args.scaling = draw.between(Scaling::tensor, Scaling::block);
  if (args.scaling != Scaling::block && draw.flag()) args.accumulation = Accumulation::fast;
  args.kernel = draw.between(GemmKernel::automatic, GemmKernel::hopper);
  args.batch_invariant = draw.flag();
  // The Hopper kernel has limits of its own, and batch invariance ties a call to it.
  draw.doubtful = args.kernel == GemmKernel::hopper || args.batch_invariant;
  if (draw.flag()) {
    args.tuning = {64 * draw.below(4), 64 * draw.below(6), draw.below(10),
                   draw.between(Multicast::automatic, Multicast::b),
                   static_cast<int>(draw.number())};
    draw.doubtful = true;
  }
  return args;
}

Status call_gemm(Arguments& draw, const Device& device) {
  GemmArgs args = draw_gemm(draw);
  GemmPlan plan;
  const Status planned = libraries::emulated::kernel_library().plan_gemm(args, plan);
  args.workspace = draw.pointer();
  args.workspace_bytes = plan.workspace_bytes;
  const Status called = libraries::emulated::kernel_library().gemm(args, device.stream());
  expect(called.code == planned.code, "gemm and plan_gemm disagree:" + draw.text);
  if (!called.ok() || draw.unsound || args.m == 0 || args.n == 0) return called;

  const bool hopper = plan.kernel == GemmKernel::hopper;
  const uint64_t repacked = (hopper && !plan.path.a_direct ? args.m * args.k : 0) +
                            (hopper && !plan.path.b_direct ? args.n * args.k : 0);
  expect(plan.workspace_bytes >= repacked, "the workspace is too small:" + draw.text);
  expect(plan.slices >= 1 && plan.slices <= std::max<int64_t>(blocks_of(args.k), 1),
         "a slice of K is empty:" + draw.text);
  return called;
}

/// Its rules are many, so all that is asked is that what it plans, it can launch.
Status call_grouped_gemm(Arguments& draw, const Device& device) {
  GroupedGemmArgs args{draw_gemm(draw), draw.between(Grouping::batched, Grouping::masked),
                       draw.size("groups"), draw.pointer<int32_t>()};
  for (int64_t* stride : {&args.a_stride, &args.b_stride, &args.out_stride}) {
    if (draw.flag()) *stride = draw.number();
  }
  for (GemmOperand* operand : {&args.gemm.a, &args.gemm.b}) {
    if (draw.flag()) operand->scales = draw_scales(draw);
  }
  // With no group, nothing is asked of the items.
  if (args.groups == 0) draw.unsound = false;
  draw.doubtful = true;
  GemmPlan plan;
  const Status planned = libraries::emulated::kernel_library().plan_grouped_gemm(args, plan);
  args.gemm.workspace = draw.pointer();
  args.gemm.workspace_bytes = plan.workspace_bytes;
  const Status called = libraries::emulated::kernel_library().grouped_gemm(args, device.stream());
  expect(called.code == planned.code, "grouped_gemm and its plan disagree:" + draw.text);
  return called;
}

Input draw_input(Arguments& draw) {
  Input x{draw.pointer(), draw.between(Type::bf16, Type::f32), draw.size("rows"),
          draw.size("cols")};
  x.ld = draw.leading("x", x.rows, x.cols);
  return x;
}

Status call_quantize(Arguments& draw, const Device& device) {
  QuantizeArgs args{draw_input(draw), draw.between(Type::e4m3, Type::e5m2)};
  const int64_t rows = args.x.rows;
  const int64_t cols = args.x.cols;
  const int outputs = 1 + draw.below(3);
  if ((outputs & 1) != 0) args.out = {draw.pointer(), draw.leading("out", rows, cols)};
  if ((outputs & 2) != 0)
    args.transposed = {draw.pointer(), draw.leading("transposed", cols, rows)};
  args.mode = draw.between(ScaleMode::given, ScaleMode::block_128x128);
  args.scale = draw.pointer<float>();
  args.margin = (draw.below(256) ^ 128) - 128;
  args.delayed = {draw.pointer<DelayedState>(), draw.pointer<float>(),
                  static_cast<int>(draw.number())};
  const int length = args.delayed.history_length;
  draw.unsound |= std::abs(args.margin) > kMaxMargin ||
                  (args.mode == ScaleMode::delayed && (length < 1 || length > kMaxHistoryLength));
  if (draw.flag()) args.amax = {draw.pointer<float>(), draw.flag()};
  args.max_blocks = static_cast<int>(draw.number());
  return libraries::emulated::kernel_library().quantize(args, device.stream());
}

Status call_mx_or_dequantize(Arguments& draw, const Device& device) {
  const KernelLibrary& library = libraries::emulated::kernel_library();
  Input x = draw_input(draw);
  const Fp8Output out{draw.pointer(), draw.leading("out", x.rows, x.cols)};
  const Scales scales = draw_scales(draw);
  if (draw.flag()) {
    return library.quantize_mx(
        {x, Type::e4m3, out, MxRule::ceil, draw.pointer<uint8_t>(), scales.layout, scales.ld},
        device.stream());
  }
  const Type wide = x.type;
  x.type = Type::e5m2;
  return library.dequantize({x, scales, out.data, wide, out.ld}, device.stream());
}

Status call_fused_quantize(Arguments& draw, const Device& device) {
  const KernelLibrary& library = libraries::emulated::kernel_library();
  const Input x = draw_input(draw);
  const QuantizedOutput out{Type::e4m3,
                            {draw.pointer(), draw.leading("out", x.rows, x.cols)},
                            draw.between(ScaleMode::row, ScaleMode::block_1x128),
                            draw.pointer<float>()};
  if (draw.flag()) return library.rms_norm_quantize({x, draw.pointer(), 0, out}, device.stream());
  return library.silu_mul_quantize({x, draw.pointer(), draw.leading("up", x.rows, x.cols), out},
                                   device.stream());
}

Status call_amax(Arguments& draw, const Device& device) {
  return libraries::emulated::kernel_library().amax(
      {draw_input(draw), {draw.pointer<float>(), draw.flag()}, static_cast<int>(draw.number())},
      device.stream());
}

Bf16Operand draw_bf16(Arguments& draw, std::string_view name, int64_t rows, int64_t cols) {
  const GemmOperand operand = draw_operand(draw, name, rows, cols);
  return {operand.data, operand.scale, operand.layout, operand.ld, operand.type};
}

Status call_fused_gemm(Arguments& draw, const Device& device) {
  FusedGemmArgs args{draw.size("m"), draw.size("n"), draw.size("k")};
  args.a = draw_bf16(draw, "a", args.m, args.k);
  args.b = draw_bf16(draw, "b", args.n, args.k);
  args.out = draw_output(draw, "out", args.m, args.n);
  args.amax_a = {draw.pointer<float>()};
  return libraries::emulated::kernel_library().fused_gemm(args, device.stream());
}

/// Gives a linear call the buffers that its plan asks for, if the input wants any.
template <class Args, class Plan, class Call>
Status call_linear(Arguments& draw, Args& args, Plan plan_call, Call call, Stream stream) {
  const int buffers = draw.below(3);
  draw.text += fmt::format(" buffers={}", buffers);
  if (buffers > 0) args.workspace.data = draw.pointer();
  if (buffers > 1) args.saved.data = draw.pointer();
  // A copy has padded lines, and so may pass the limit where its source does not.
  draw.doubtful = buffers > 0 && std::max({args.m, args.n, args.k}) > kLimit >> 8;
  for (const auto& [rows, cols] : {std::pair(args.m, args.k), {args.n, args.k}, {args.m, args.n}}) {
    draw.spans(rows, cols);
    draw.doubtful |= buffers > 0 && !draw.unsound && rows * cols > kLimit >> 8;
  }
  LinearPlan plan;
  const Status planned = plan_call(args, plan);
  args.workspace.bytes = plan.workspace_bytes;
  args.saved.bytes = plan.saved_bytes;
  const Status called = call(args, stream);
  expect(called.code == planned.code, "a linear call and its plan disagree:" + draw.text);
  return called;
}

Status call_forward(Arguments& draw, const Device& device) {
  LinearForwardArgs args{draw.size("m"), draw.size("n"), draw.size("k")};
  args.x = draw_bf16(draw, "x", args.m, args.k);
  args.w = draw_bf16(draw, "w", args.n, args.k);
  args.out = draw_output(draw, "out", args.m, args.n);
  const KernelLibrary& library = libraries::emulated::kernel_library();
  return call_linear(draw, args, library.plan_linear_forward, library.linear_forward,
                     device.stream());
}

Status call_backward(Arguments& draw, const Device& device) {
  LinearBackwardArgs args{draw.size("m"), draw.size("n"), draw.size("k")};
  args.g = draw_bf16(draw, "g", args.m, args.n);
  // These two stay dense: whether they are read depends on the other arguments.
  args.x = {draw.pointer(), draw.pointer<float>(), draw.between(Layout::row, Layout::col)};
  args.w = {draw.pointer(), draw.pointer<float>(), draw.between(Layout::row, Layout::col)};
  if (draw.flag()) args.grad_x = draw_output(draw, "grad_x", args.m, args.k, Type::bf16);
  if (draw.flag()) args.grad_w = draw_output(draw, "grad_w", args.n, args.k, Type::bf16);
  if (draw.flag()) args.grad_bias = {draw.pointer()};
  args.amax_g = {draw.pointer<float>()};
  const KernelLibrary& library = libraries::emulated::kernel_library();
  return call_linear(draw, args, library.plan_linear_backward, library.linear_backward,
                     device.stream());
}

void try_call(std::string_view bytes) {
  Arguments draw(bytes);
  const std::unique_ptr<Device> device = open_emulator({.architecture = draw.flag() ? 89 : 90,
                                                        .multiprocessors = 1 + draw.below(200),
                                                        .runs_kernels = false});
  constexpr std::array kCalls{call_gemm,         call_quantize,         call_amax,
                              call_fused_gemm,   call_forward,          call_backward,
                              call_grouped_gemm, call_mx_or_dequantize, call_fused_quantize};
  constexpr std::array kNames{"gemm",         "quantize",         "amax",
                              "fused_gemm",   "linear_forward",   "linear_backward",
                              "grouped_gemm", "MX or dequantize", "fused quantize"};
  const int operation = draw.below(kCalls.size());
  const Status status = kCalls.at(operation)(draw, *device);

  const auto fail = [&](std::string_view what) {
    report_finding(fmt::format("{}: {} {}\n  {}{}", what, status.argument, status.reason,
                               kNames.at(operation), draw.text));
  };
  if (const auto fault = device->finish()) fail(fault->message);
  if (status.code == Status::Code::cuda_error) fail("the checks passed, but a launch failed");
  if (status.ok() && draw.unsound) fail("unsound arguments were accepted");
  if (!status.ok() && !draw.unsound && !draw.doubtful) fail("sound arguments were refused");
  if (!status.ok() && *status.argument == 0) fail("a refusal names no argument");
}

}  // namespace
}  // namespace fp8check::harness

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fp8check::harness::try_call(fp8check::harness::as_text(data, size));
  return 0;
}
