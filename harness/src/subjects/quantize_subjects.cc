// Our quantize and amax kernels.
#include "check/quantize_trial.h"
#include "subjects/subject.h"

namespace fp8check::harness {
namespace {

/// The most of a row that the row kernel holds in registers.
constexpr int64_t kRowBytesHeld = 64 * 1024;

/// Columns: a vector, a block, a warp's share of a row, a block's step, and a row in registers.
Domain domain_of(Operation operation) {
  return {.operation = operation, .row_edges = {4, 128}, .col_edges = {8, 128, 1024, 8192, 16384}};
}

std::string input_path(const Case& c) {
  const int width = reference::bytes_of(c.x.type);
  const int64_t ld = c.x.ld != 0 ? c.x.ld : c.cols;
  const bool aligned = c.x.offset * width % 16 == 0 && (c.rows <= 1 || ld * width % 16 == 0);
  return aligned ? "rows of x: aligned" : "rows of x: shifted";
}

std::string kernel_path(const Case& c) {
  if (c.scaling == Scaling::block || c.transpose != Transpose::none) return "kernel: tiles";
  if (c.scaling == Scaling::tensor) return "kernel: flat";
  return c.cols * reference::bytes_of(c.x.type) > kRowBytesHeld ? "kernel: rows read twice"
                                                                : "kernel: rows";
}

}  // namespace

Subject quantize_subject() {
  return {.name = "quantize",
          .summary = "quantize with amax: given, current, delayed, row and block scales",
          .domain = domain_of(Operation::quantize),
          .paths = {"kernel: flat", "kernel: rows", "kernel: rows read twice", "kernel: tiles",
                    "rows of x: aligned", "rows of x: shifted"},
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
