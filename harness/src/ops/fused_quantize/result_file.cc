#include "ops/fused_quantize/result_file.h"

#include <fmt/core.h>

#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "model/result_file.h"
#include "ops/fused_quantize/formulas.h"
#include "ops/quantize/result_file.h"

namespace fp8check::harness {
namespace {

using Needs = ResultTensors::Needs;
using FusedJudge = std::function<Judgement(const ComputedQuantizeResult&)>;

/// Its leading dimensions count as rows.
MatrixView finite_rows_of(const std::string& name, const StoredTensor& tensor) {
  if (tensor.elements() == 0) throw InputError("it is empty, so there is nothing to check");
  const int64_t cols = tensor.shape.empty() ? 1 : tensor.shape.back();
  const MatrixView view = as_matrix(tensor, tensor.elements() / cols, cols);
  for (int64_t i = 0; i < tensor.elements(); ++i) {
    if (std::isfinite(view(i / cols, i % cols))) continue;
    throw InputError(fmt::format("tensor '{}' holds {} at [{},{}], which has no right result", name,
                                 view(i / cols, i % cols), i / cols, i % cols));
  }
  return view;
}

/// Each way in which a tensor of that shape can hold the scales of `out`.
std::vector<ComputedQuantizeResult> ways_to_scale(const MatrixView& out, const StoredTensor& stored,
                                                  const Matrix& scales) {
  std::vector<ComputedQuantizeResult> ways;
  const int64_t across = scales.cols() / out.rows;
  for (const int64_t cols : {out.cols, int64_t{128}, int64_t{32}, int64_t{64}, int64_t{256}}) {
    if (out.rows * reference::ceil_div(out.cols, cols) != scales.cols()) continue;
    const MatrixView view{Type::f32, scales.bytes().data(), out.rows, across, across, 1};
    if (across == 1) return {{out, view, out.cols}};
    if (stored.shape.back() == across) ways.push_back({out, view, cols});
    if (stored.shape == Shape{across, out.rows}) {
      ways.push_back({out, {Type::f32, view.data, out.rows, across, 1, out.rows}, cols});
    }
  }
  if (!ways.empty()) return ways;
  wrong_shape("scale", stored,
              fmt::format("[{0},1] for rows, or [{0},{1}] for blocks of 128", out.rows,
                          reference::ceil_div(out.cols, 128)));
}

StoredResult read_quantized(const Safetensors& file, ResultTensors& tensors, const char* what,
                            const StoredTensor& input, const FusedJudge& judge) {
  const StoredTensor out = tensors.require("out", Needs::fp8);
  if (out.shape != input.shape) wrong_shape("out", out, input.shape_text() + " to match its input");
  if (!file.tensors.contains("scale")) throw InputError("it has no tensor 'scale'");
  const StoredTensor& scale = file.tensors.at("scale");
  const auto scales = std::make_shared<const Matrix>(widened_scales(scale));
  const int64_t cols = out.shape.empty() ? 1 : out.shape.back();
  const auto ways = ways_to_scale(as_matrix(out, out.elements() / cols, cols), scale, *scales);
  StoredResult stored{
      .description = fmt::format("{} and quantize {} x {}, {} -> {}, {}\n", what,
                                 out.elements() / cols, cols, name_of(input.type().value()),
                                 name_of(out.type().value()), counted(scales->cols(), "scale")),
      .ignored = tensors.left_over(),
      .elements = out.elements(),
      .judge =
          [ways, scales, judge] {
            Judgement first = judge(ways.front());
            for (size_t i = 1; i < ways.size() && first.verdict == Verdict::wrong; ++i) {
              if (Judgement other = judge(ways[i]); other.verdict != Verdict::wrong) return other;
            }
            return first;
          },
      .has_no_single_answer = true};
  std::erase(stored.ignored, "scale");
  return stored;
}

}  // namespace

void refuse_to_be_held_to(const std::string& convention) {
  if (convention.empty()) return;
  throw InputError(fmt::format("a fused quantizer is judged by intervals, and cannot be held to {}",
                               in_quotes(convention)));
}

std::optional<StoredResult> read_stored_silu_mul(const Safetensors& file,
                                                 const std::string& held_to) {
  if (!file.tensors.contains("gate") || file.tensors.contains("a")) return std::nullopt;
  refuse_to_be_held_to(held_to);
  ResultTensors tensors(file);
  const StoredTensor gate = tensors.require("gate", Needs::any_float);
  const StoredTensor up = tensors.require("up", Needs::any_float);
  if (up.shape != gate.shape) wrong_shape("up", up, gate.shape_text() + " to match gate");
  const MatrixView gates = finite_rows_of("gate", gate);
  return read_quantized(file, tensors, "SiLU-mul", gate,
                        std::bind_front(judge_silu_mul, gates, finite_rows_of("up", up)));
}

std::optional<StoredResult> read_stored_rms_norm(const Safetensors& file,
                                                 const std::string& held_to) {
  const auto found = file.tensors.find("x");
  if (found == file.tensors.end() || !file.tensors.contains("weight") || file.tensors.contains("a"))
    return std::nullopt;
  // An FP8 `x` is the operand of a product.
  if (const std::optional<Type> type = found->second.type(); type && is_fp8(*type))
    return std::nullopt;
  refuse_to_be_held_to(held_to);
  ResultTensors tensors(file);
  const StoredTensor x = tensors.require("x", Needs::any_float);
  const MatrixView rows = finite_rows_of("x", x);
  StoredTensor weight = tensors.require("weight", Needs::any_float);
  if (weight.elements() != rows.cols) wrong_shape("weight", weight, fmt::format("[{}]", rows.cols));
  weight.shape = {rows.cols, 1};
  const MatrixView weights = finite_rows_of("weight", weight);
  float eps = kUsualEps;
  if (const auto given = tensors.take("eps", Needs::any_float)) {
    if (given->elements() != 1) wrong_shape("eps", *given, "a scalar");
    eps = finite_rows_of("eps", *given)(0, 0);
    if (eps < 0) throw InputError(fmt::format("eps is {} but must not be negative", eps));
  }
  return read_quantized(file, tensors, "RMSNorm", x,
                        std::bind_front(judge_rms_norm, rows, weights, eps));
}

}  // namespace fp8check::harness
