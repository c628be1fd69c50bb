// Our quantize and amax kernels.
#include "model/subject.h"
#include "ops/quantize/quantize.h"

namespace fp8check::harness {
namespace {

/// The most of a row that the row kernel holds in registers.
constexpr int64_t kRowBytesHeld = 64 * 1024;

std::string input_path(const Case& c) {
  const int width = reference::bytes_of(c.x.type);
  const int64_t ld = c.x.ld != 0 ? c.x.ld : c.cols;
  const bool aligned = c.x.offset * width % 16 == 0 && (c.rows <= 1 || ld * width % 16 == 0);
  return aligned ? "rows of x: aligned" : "rows of x: shifted";
}

bool suits_transposing(const Case& c) {
  const bool out_aligned =
      c.transpose == Transpose::only || (c.out.offset % 8 == 0 && c.out.ld % 8 == 0);
  return c.scaling == Scaling::tensor && c.transpose != Transpose::none && c.x.type != Type::f32 &&
         c.rows % 16 == 0 && c.cols % 16 == 0 && c.x.offset % 8 == 0 && c.x.ld % 8 == 0 &&
         out_aligned;
}

/// The transposing kernel needs several things at once, which chance seldom supplies. Cases that
/// just miss it are made of those with no transposed copy, so that the tile kernel keeps its share.
void steer_quantize(Case& c, Random& random) {
  const bool asked = c.transpose != Transpose::none;
  if (!random.percent(asked ? 50 : c.scaling == Scaling::tensor ? 25 : 0)) return;
  if (!asked) c.transpose = Transpose::also;
  c.rows = round_up(c.rows, 16);
  c.cols = round_up(c.cols, 16);
  c.x = {.type = random.pick({Type::bf16, Type::f16}), .ld = c.cols + random.pick({0, 8})};
  c.out = {.type = c.out.type, .ld = c.cols + random.pick({0, 8})};
  if (c.transposed.ld < c.rows) c.transposed.ld = 0;
  if (asked) return;
  if (random.percent(12)) {
    c.x.type = Type::f32;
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

std::string kernel_path(const Case& c) {
  if (suits_transposing(c)) return "kernel: transposing";
  if (c.scaling == Scaling::block || c.transpose != Transpose::none) return "kernel: tiles";
  if (c.scaling == Scaling::tensor) return "kernel: flat";
  return c.cols * reference::bytes_of(c.x.type) > kRowBytesHeld ? "kernel: rows read twice"
                                                                : "kernel: rows";
}

/// Columns: a vector, a block, a warp's share of a row, a block's step, and a row in registers.
Domain domain_of(Operation operation) {
  return {.operation = operation,
          .row_edges = {4, 128},
          .col_edges = {8, 128, 1024, 8192, 16384},
          .steer = operation == Operation::quantize ? steer_quantize : nullptr};
}

}  // namespace

Subject quantize_subject() {
  return {.name = "quantize",
          .summary = "quantize with amax: given, current, delayed, row and block scales",
          .domain = domain_of(Operation::quantize),
          .paths = {"kernel: flat", "kernel: rows", "kernel: rows read twice", "kernel: tiles",
                    "kernel: transposing", "rows of x: aligned", "rows of x: shifted"},
          .prepare = [](Trial& trial) -> Prepared {
            const kernels::QuantizeArgs args = static_cast<QuantizeTrial&>(trial).args();
            Device& device = trial.device();
            return {{[&device, args] { return device.kernels().quantize(args, device.stream()); }},
                    {},
                    {kernel_path(trial.spec()), input_path(trial.spec())}};
          }};
}

Subject amax_subject() {
  return {.name = "amax",
          .summary = "the largest magnitude of a tensor",
          .domain = domain_of(Operation::amax),
          .paths = {"rows of x: aligned", "rows of x: shifted"},
          .prepare = [](Trial& trial) -> Prepared {
            const kernels::QuantizeArgs& all = static_cast<QuantizeTrial&>(trial).args();
            const kernels::AmaxArgs args{all.x, all.amax, all.max_blocks};
            Device& device = trial.device();
            return {{[&device, args] { return device.kernels().amax(args, device.stream()); }},
                    {},
                    {input_path(trial.spec())}};
          }};
}

}  // namespace fp8check::harness
