#include "ops/quantize/subjects.h"

namespace fp8check::harness {
namespace {

using kernels::QuantizePath;

/// In the order of QuantizePath::Kernel.
constexpr std::array kKernelNames{"flat", "rows", "rows read twice", "tiles", "transposing"};

Path input_path(bool is_aligned) { return {"rows of x", is_aligned ? "aligned" : "shifted"}; }

bool rows_are_aligned(const kernels::Input& x, Type type) {
  const auto pitch =
      static_cast<uintptr_t>(x.rows > 1 ? std::max(x.ld, x.cols) * bytes_of(type) : 0);
  return (reinterpret_cast<uintptr_t>(x.data) | pitch) % 16 == 0;
}

/// Launches `kernel`, which then says what it did.
template <class Args>
Prepared prepare_reporting(kernels::Status (*kernel)(const Args&, kernels::Stream), Args args,
                           const Call& call) {
  const bool is_aligned = rows_are_aligned(args.x, call.spec[kXType]);
  const auto path = std::make_shared<QuantizePath>(QuantizePath{{}, !is_aligned});
  args.path = path.get();
  const Launch launch = [kernel, args, path, stream = call.stream] {
    return LaunchStatus::of(kernel(args, stream));
  };
  // A run's coverage rests on the report. The host makes it, so the emulator's check is enough.
  const Launch launch_and_check = [launch, path, is_aligned] {
    const LaunchStatus status = launch();
    return status.ok() && path->x_aligned != is_aligned
               ? LaunchStatus::failed("it misreports the alignment of x")
               : status;
  };
  return {
      .launches = call.device.is_gpu ? std::vector{launch} : std::vector{launch_and_check, launch},
      .paths_after_launch = [path, names_its_kernel = casts(call.spec)] {
        std::vector<Path> paths;
        if (names_its_kernel)
          paths.push_back({"kernel", kKernelNames.at(static_cast<size_t>(path->kernel))});
        paths.push_back(input_path(path->x_aligned));
        return paths;
      }};
}

/// The transposing kernel needs several things at once, which chance seldom supplies. Cases that
/// just miss it are made of those with no transposed copy, so that the tile kernel keeps its share.
void steer_quantize(Case& c, Random& random) {
  const bool asked = c[kTranspose] != Transpose::none;
  if (!random.percent(asked ? 50 : c[kScaling] == Scaling::tensor ? 25 : 0)) return;
  if (!asked) c.set(kTranspose, Transpose::also);
  c.set(kRows, round_up(c[kRows], 16));
  c.set(kCols, round_up(c[kCols], 16));
  c.set(kXType, random.pick({Type::bf16, Type::f16}));
  for (const std::string tensor : {"x", "out"}) {
    c.set_number(tensor + ".ld", c[kCols] + random.pick({0, 8}));
    c.set_number(tensor + ".offset", 0);
  }
  drop_short_lds(c);
  if (asked) return;
  if (random.percent(12)) {
    c.set(kXType, Type::f32);
  } else {
    step_aside(c, random,
               {{"rows", -4},
                {"cols", -4},
                {"x.offset", 4},
                {"x.ld", 4},
                {"out.offset", 4},
                {"out.ld", 4}});
  }
}

/// Columns: a vector, a block, a warp's share of a row, a block's step, and a row in registers.
Edges our_elementwise_edges() {
  return {{"rows", {4, 128}}, {"cols", {8, 128, 1024, 8192, 16384}}};
}

}  // namespace

kernels::AmaxArgs amax_args(const Call& call) {
  return {input_of(call, "x"), amax_of(call, "amax"), max_blocks_of(call)};
}

kernels::QuantizeArgs quantize_args(const Call& call) {
  const Case& c = call.spec;
  const kernels::AmaxArgs measuring = amax_args(call);
  kernels::QuantizeArgs args{
      .x = measuring.x,
      .out_type = to_kernels(c[kOutType]),
      .out = {call.data("out"), call.placement("out").ld},
      .transposed = {call.data("transposed"), call.placement("transposed").ld},
      .mode = scale_mode(c),
      .scale = call.data<float>("scale"),
      .scale_layout = call.placement("scale").layout,
      .margin = c[kMargin],
      .amax = measuring.amax,
      .max_blocks = measuring.max_blocks};
  if (args.mode == kernels::ScaleMode::delayed) {
    args.delayed = {call.data<kernels::DelayedState>("state"), call.data<float>("history"),
                    c[kHistory], c[kWarmStart] != WarmStart::no};
  }
  return args;
}

Subject quantize_subject(KernelSource kernels) {
  std::vector<Path> paths;
  paths.reserve(kKernelNames.size() + 2);
  for (const char* name : kKernelNames) paths.push_back({"kernel", name});
  paths.insert(paths.end(), {input_path(true), input_path(false)});
  return without_keys(
      {"x.layout", "scale.pad", "scale.dtype", "scale.packing", "scale.row_multiple",
       "scale.col_multiple"},
      {.name = "quantize",
       .summary = "quantize with amax: given, current, delayed, row and block scales",
       .operation = &quantize_operation(),
       .keys = {max_blocks_key()},
       .hints = {.edges = our_elementwise_edges(),
                 .steer = steer_quantize,
                 .refused_choices = {"1x32", "32x32"}},
       .paths = paths,
       .prepare = [kernels](const Call& call) {
         if (group_shape(call.spec).cols == 32) {
           return Prepared::ending_with(LaunchStatus::refused("it has no blocks of 32"));
         }
         return prepare_reporting(kernels(call.device.is_gpu).quantize, quantize_args(call), call);
       }});
}

Subject mx_subject(KernelSource kernels) {
  static constexpr KeyName<kernels::MxRule> kRule{"rule"};
  Subject subject{
      .name = "quantize_mx",
      .summary = "quantize to MXFP8, under both rules for the scale",
      .operation = &quantize_operation(),
      .keys = {max_blocks_key(),
               choice_key(kRule, {"floor", "ceil"}).sometimes(50, kernels::MxRule::ceil)}};
  const auto domain = subject.domain = std::make_shared<const Domain>(
      subject.default_case(),
      "scaling=block block=1x32 scale.dtype=e8m0 scale.packing=none,packed,swizzled x.layout=row "
      "scales=random,pow2,one,extreme unchecked");
  subject.hints = {team_edges(), [domain](Case& c, Random& random) {
                     domain->steer(c, random);
                     steer_to_plain_rows({"x"}, c, random);
                   }};
  subject.prepare = [kernels, domain](const Call& call) {
    const Case& c = call.spec;
    if (const std::string terms = domain->terms_broken_by(c); !terms.empty()) {
      return Prepared::ending_with(LaunchStatus::refused("it takes only " + terms));
    }
    const kernels::Scales scales = scales_of(call, "scale");
    Prepared prepared = prepare_call(kernels(call.device.is_gpu).quantize_mx, call,
                                     {input_of(call, "x"),
                                      to_kernels(c[kOutType]),
                                      {call.data("out"), call.placement("out").ld},
                                      c[kRule],
                                      call.data<uint8_t>("scale"),
                                      scales.layout,
                                      scales.ld,
                                      max_blocks_of(call)});
    prepared.rules.convention =
        reference::parse_convention(c[kRule] == kernels::MxRule::floor ? "mx" : "mx/mx-ceil");
    return prepared;
  };
  return subject;
}

// Columns: a run, an MX block, a block of 128, a warp's share, and the largest team's.
void steer_to_plain_rows(const std::vector<std::string>& inputs, Case& c, Random& random) {
  if (!random.percent(30)) return;
  Case plain = with_settings(c, "out.type=e4m3 out.offset=0 out.ld=0");
  plain.set(kCols, round_up(c[kCols] + (c[kCols] < 512 ? 512 : 0), 8));
  plain.set(kRows, std::min<int64_t>(c[kRows], 256));
  plain.set(kXType, Type::bf16);
  for (const std::string& input : inputs) {
    plain.set_number(input + ".offset", 0);
    if (plain.find(input + ".ld") != nullptr)
      plain.set_number(input + ".ld", plain[kCols] + random.pick({0, 8}));
  }
  drop_short_lds(plain);
  if (objection_to(plain)) return;
  c = plain;
  const std::string offset = random.pick(inputs) + ".offset";
  if (random.percent(30)) step_aside(c, random, {{"cols", -4}, {offset, 4}, {"out.offset", 4}});
}

Edges team_edges() { return {{"rows", {4, 32, 128}}, {"cols", {8, 32, 128, 1024, 16384}}}; }

Subject amax_subject(KernelSource kernels) {
  return without_keys({"x.layout"}, {.name = "amax",
                                     .summary = "the largest magnitude of a tensor",
                                     .operation = &amax_operation(),
                                     .keys = {max_blocks_key()},
                                     .hints = {our_elementwise_edges()},
                                     .paths = {input_path(true), input_path(false)},
                                     .prepare = [kernels](const Call& call) {
                                       return prepare_reporting(kernels(call.device.is_gpu).amax,
                                                                amax_args(call), call);
                                     }});
}

}  // namespace fp8check::harness
