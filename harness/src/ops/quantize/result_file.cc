#include "ops/quantize/result_file.h"

#include <fmt/format.h>

#include "base/errors.h"
#include "base/text.h"
#include "judge/quantizer/habits.h"
#include "judge/quantizer/judge_quantized.h"
#include "model/result_file.h"

namespace fp8check::harness {
namespace {

/// The sides that a group may have, the usual ones first. Zero stands for all.
constexpr std::array<int64_t, 8> kGroupRows{0, 1, 128, 32, 64, 256, 16, 512};
constexpr std::array<int64_t, 9> kGroupCols{0, 128, 32, 64, 256, 16, 512, 1024, 1};

/// One way to pair the scales with the elements.
struct ScaleReading {
  QuantizeResult result;
  bool has_transposed_scales = false;

  [[nodiscard]] std::string text() const {
    const auto [rows, cols] = result.group;
    if (result.scale_is_given) return "its scale taken as given";
    if (rows == 0 && cols == 0) return "one scale from the amax";
    if (rows == 1 && cols == 0) return "a scale for each row";
    if (rows == 0 && cols == 1) return "a scale for each column";
    return fmt::format("a scale for each {} x {}{}", rows == 0 ? result.x.rows : rows,
                       cols == 0 ? result.x.cols : cols,
                       has_transposed_scales ? ", saved transposed" : "");
  }
};

std::vector<ScaleReading> readings_of(const MatrixView& x, const MatrixView& out,
                                      const StoredTensor& stored, const Matrix& scales) {
  const auto count = [](int64_t size, int64_t covered) {
    return covered == 0 ? 1 : reference::ceil_div(size, covered);
  };
  // Sides of 1 say nothing of how the scales are arranged.
  Shape shape = stored.shape;
  std::erase(shape, 1);
  std::vector<ScaleReading> readings;
  for (const bool transposed : {false, true}) {
    for (const int64_t rows : kGroupRows) {
      for (const int64_t cols : kGroupCols) {
        const int64_t down = count(x.rows, rows);
        const int64_t across = count(x.cols, cols);
        const bool is_a_vector = down == 1 || across == 1;
        // One group along a side is read as all of it.
        if ((rows != 0 && down == 1) || (cols != 0 && across == 1) || (rows == 1 && cols == 1) ||
            down * across != scales.cols() || (transposed && (is_a_vector || shape.size() != 2)) ||
            (shape.size() > 1 && !is_a_vector && shape.back() != (transposed ? down : across))) {
          continue;
        }
        const MatrixView view{Type::f32, scales.bytes().data(),   down,
                              across,    transposed ? 1 : across, transposed ? down : 1};
        readings.push_back({{x, out, view, {rows, cols}}, transposed});
      }
    }
  }
  if (scales.cols() == 1) readings.push_back({{x, out, scales, {}, true}});
  return readings;
}

Judgement judge_reading(const ScaleReading& reading, const std::optional<Convention>& declared) {
  const QuantizerRules rules = declared ? QuantizerRules{*declared}
                                        : QuantizerRules::found_by(fit_convention(reading.result));
  Judgement judgement = judge_quantized(reading.result, rules);
  const std::string name = name_of(rules.convention);
  judgement.arithmetic = fmt::format("{}, with {}", name, reading.text());
  if (judgement.verdict != Verdict::exact) {
    judgement.detail.insert(
        0, fmt::format("Under {}, {}, and with {}, ", name,
                       declared ? "as declared" : "which fits best", reading.text()));
  }
  if (judgement.verdict != Verdict::wrong) {
    judgement.warnings = quantizer_habits(reading.result, rules.convention);
  }
  return judgement;
}

/// Exact, bounded, wrong in its codes alone, or wrong in its scales.
int rank_of(const Judgement& judgement) {
  if (judgement.verdict != Verdict::wrong) return judgement.verdict == Verdict::exact ? 0 : 1;
  return judgement.fault == kFaultOfScales ? 3 : 2;
}

Judgement judge_readings(const std::vector<ScaleReading>& readings,
                         const std::optional<Convention>& declared) {
  Judgement best = judge_reading(readings.front(), declared);
  for (size_t i = 1; i < readings.size() && best.verdict != Verdict::exact; ++i) {
    Judgement other = judge_reading(readings[i], declared);
    if (rank_of(other) < rank_of(best)) best = std::move(other);
  }
  return best;
}

}  // namespace

Matrix widened_scales(const StoredTensor& tensor) {
  const bool is_e8m0 = tensor.dtype == dtype_of(ElementType::e8m0) || tensor.dtype == "U8";
  if (!is_e8m0 && (!tensor.type() || is_fp8(*tensor.type()))) {
    throw InputError(
        fmt::format("tensor 'scale' has dtype {} but must be F32, BF16, F16, F8_E8M0 or U8",
                    in_quotes(tensor.dtype)));
  }
  Matrix scales(Type::f32, 1, tensor.elements());
  for (int64_t i = 0; i < scales.cols(); ++i) scales.set(0, i, scale_at(tensor, i));
  return scales;
}

std::optional<StoredResult> read_stored_quantize(const Safetensors& file,
                                                 const std::string& held_to) {
  const auto found = file.tensors.find("x");
  if (found == file.tensors.end() || file.tensors.contains("a")) return std::nullopt;
  // An FP8 `x` is the operand of a product.
  const std::optional<Type> input = found->second.type();
  if (input && is_fp8(*input)) return std::nullopt;

  ResultTensors tensors(file);
  const StoredTensor x = tensors.require("x", ResultTensors::Needs::any_float);
  const StoredTensor out = tensors.require("out", ResultTensors::Needs::fp8);
  if (!file.tensors.contains("scale")) throw InputError("it has no tensor 'scale'");
  const StoredTensor& scale = file.tensors.at("scale");
  if (out.shape != x.shape) wrong_shape("out", out, x.shape_text() + " to match x");
  if (x.elements() == 0) throw InputError("its output is empty, so there is nothing to check");

  const int64_t cols = x.shape.empty() ? 1 : x.shape.back();
  const int64_t rows = x.elements() / cols;
  const auto scales = std::make_shared<const Matrix>(widened_scales(scale));
  const std::vector<ScaleReading> readings =
      readings_of(as_matrix(x, rows, cols), as_matrix(out, rows, cols), scale, *scales);
  if (readings.empty()) {
    wrong_shape("scale", scale,
                fmt::format("a scalar, [{},1], or one for each block of x, such as [{},{}]", rows,
                            rows, reference::ceil_div(cols, 128)));
  }
  std::optional<Convention> declared;
  if (!held_to.empty()) declared = reference::parse_convention(held_to);
  std::vector<std::string> ignored = tensors.left_over();
  std::erase(ignored, "scale");
  return StoredResult{
      fmt::format("quantize {} x {}, {} -> {}, {}\n", rows, cols, name_of(*x.type()),
                  name_of(*out.type()), counted(scales->cols(), "scale")),
      ignored, x.elements(),
      [readings, declared, scales] { return judge_readings(readings, declared); }};
}

}  // namespace fp8check::harness
