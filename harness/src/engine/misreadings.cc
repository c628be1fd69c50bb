#include "engine/misreadings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "model/generate.h"

namespace fp8check::harness {
namespace {

/// Each guess copies the inputs, which is not worth the memory beyond this.
constexpr size_t kMostBytesMisread = 1 << 28;

/// What a kernel finds that takes the elements of a tensor to be `row_stride` and `col_stride`
/// apart.
Matrix read_with_strides(const MatrixView& values, const Placement& place, Poison poison,
                         int64_t row_stride, int64_t col_stride) {
  const MatrixView lines = place.layout == Layout::row ? values : values.transposed();
  const int64_t pitch = std::max(place.ld, lines.cols);
  const reference::Format& format = format_of(values.type);
  const uint32_t padding =
      poison == Poison::nan ? format.sign_bit() | format.nan_code() : format.max_code;
  Matrix found(values.type, values.rows, values.cols);
  for (int64_t row = 0; row < values.rows; ++row) {
    for (int64_t col = 0; col < values.cols; ++col) {
      const auto [line, along] = std::div(row * row_stride + col * col_stride, pitch);
      found.set_bits(row, col,
                     line < lines.rows && along < lines.cols ? lines.bits(line, along) : padding);
    }
  }
  return found;
}

/// Any way to read the padding gives a result that is all NaN, so that tells none from another.
bool has_a_finite_output(const CallResult& result) {
  for (const auto& [name, values] : result.outputs) {
    for (int64_t row = 0; row < values.rows; ++row) {
      for (int64_t col = 0; col < values.cols; ++col) {
        if (std::isfinite(values(row, col))) return true;
      }
    }
  }
  return false;
}

class Misreadings {
 public:
  Misreadings(const CallResult& result, const Rules& rules)
      : result_(result), rules_(rules), tensors_(result.spec.operation().tensors(result.spec)) {}

  [[nodiscard]] std::string find() const {
    for (const TensorSpec& tensor : tensors_) {
      if (!tensor.is_present || tensor.access == Access::scratch || tensor.items() != 1) continue;
      if (std::string cause = of_tensor(tensor); !cause.empty()) return cause;
    }
    if (fits_all_dense(1) || fits_all_dense(16))
      return "It ignores the stride of each input: the result is right for dense ones.";
    for (const auto& [key, value] : result_.spec.settings()) {
      if (key->role != Key::Role::option || value == key->fallback) continue;
      const std::string setting = key->name + "=" + to_text(*key, value);
      if (fits_with(*key, key->fallback)) {
        return fmt::format("It ignores {}: the result is right for {}.", setting,
                           to_text(*key, key->fallback));
      }
      if (key->kind == Key::Kind::number && key->min < 0 && fits_with(*key, {-value.front()})) {
        return fmt::format("It has the sign of {} wrong: the result is right for {}.", setting,
                           -value.front());
      }
    }
    return "";
  }

 private:
  /// Every padded input at once, with its pitch rounded up to so many bytes.
  [[nodiscard]] bool fits_all_dense(int64_t alignment) const {
    Matrices inputs = result_.inputs;
    int changed = 0;
    for (const TensorSpec& tensor : tensors_) {
      if (!tensor.is_present || tensor.access != Access::input || tensor.items() != 1) continue;
      const Placement place = placement_of(tensor, result_.spec);
      Matrix& values = inputs.at(tensor.name);
      const bool by_rows = place.layout == Layout::row;
      const int64_t unit = reference::ceil_div(alignment, bytes_of(values.type()));
      const int64_t pitch = round_up(tensor.line_length(place.layout), unit);
      if (place.ld <= pitch || (alignment > 1 && !tensor.freedom.ld)) continue;
      values = read_with_strides(values, place, result_.spec[kPoison], by_rows ? pitch : 1,
                                 by_rows ? 1 : pitch);
      ++changed;
    }
    return changed > 1 && passes({result_.spec, inputs, result_.outputs});
  }

  [[nodiscard]] std::string of_tensor(const TensorSpec& tensor) const {
    const bool is_input = tensor.access == Access::input;
    const MatrixView values =
        is_input ? result_.inputs.at(tensor.name).view() : result_.outputs.at(tensor.name);
    const Placement place = placement_of(tensor, result_.spec);
    const bool by_rows = place.layout == Layout::row;
    const auto fits_strides = [&](int64_t row_stride, int64_t col_stride) {
      return fits_with(
          tensor, values,
          read_with_strides(values, place, result_.spec[kPoison], row_stride, col_stride));
    };
    const int64_t length = tensor.line_length(place.layout);
    // TMA rounds a pitch up to 16 bytes.
    for (const int64_t pitch : {length, round_up(length, 16 / bytes_of(values.type))}) {
      if (is_input && place.ld > pitch && fits_strides(by_rows ? pitch : 1, by_rows ? 1 : pitch)) {
        return fmt::format(
            "It ignores the stride of {}: the result is right for a stride of {}, and not {}.",
            tensor.name, pitch, place.ld);
      }
    }
    if (!by_rows &&
        (fits_strides(values.cols, 1) || (place.ld > length && fits_strides(place.ld, 1)))) {
      return fmt::format(
          "It ignores the strides of {}, which is column-major: the result is right for a "
          "row-major layout.",
          tensor.name);
    }
    if (!is_input || !tensor.scales || tensor.type != ElementType::f32) return "";
    const float one = 1;
    const Matrix ones = Matrix::copy_of({Type::f32, &one, values.rows, values.cols, 0, 0});
    return fits_with(tensor, values, ones) ? fmt::format("It leaves out {}.", tensor.name) : "";
  }

  [[nodiscard]] bool fits_with(const TensorSpec& tensor, const MatrixView& values,
                               const Matrix& instead) const {
    if (Matrix::copy_of(values).bytes() == instead.bytes()) return false;
    if (tensor.access != Access::input) {
      CallResult guess = result_;
      guess.outputs[tensor.name] = instead;
      return passes(guess);
    }
    Matrices inputs = result_.inputs;
    inputs[tensor.name] = instead;
    return passes({result_.spec, inputs, result_.outputs});
  }

  [[nodiscard]] bool fits_with(const Key& key, const Value& value) const {
    Case other = result_.spec;
    other.set(key.name, value);
    const auto is_alike = [](const TensorSpec& left, const TensorSpec& right) {
      return left.type == right.type && left.shape == right.shape && left.access == right.access &&
             left.is_present == right.is_present;
    };
    return !objection_to(other) &&
           std::ranges::equal(other.operation().tensors(other), tensors_, is_alike) &&
           passes({other, result_.inputs, result_.outputs});
  }

  [[nodiscard]] bool passes(CallResult guess) const {
    guess.purpose = Purpose::hypothesis;
    return guess.spec.operation().judge(guess, rules_).verdict != Verdict::wrong;
  }

  const CallResult& result_;
  const Rules& rules_;
  std::vector<TensorSpec> tensors_;
};

}  // namespace

Diagnosis diagnose_misreading(const CallResult& result, const Rules& rules) {
  size_t bytes = 0;
  for (const auto& [name, values] : result.inputs) bytes += values.bytes().size();
  for (const auto& [name, values] : result.outputs)
    bytes += values.rows * values.cols * bytes_of(values.type);
  if (bytes > kMostBytesMisread || !has_a_finite_output(result)) return {};
  // A kernel that is held to more than these rules may pass under them whatever the guess.
  CallResult as_it_is = result;
  as_it_is.purpose = Purpose::hypothesis;
  const std::string cause = Misreadings(result, rules).find();
  if (cause.empty() || result.spec.operation().judge(as_it_is, rules).verdict != Verdict::wrong)
    return {};
  return {cause, cause};
}

}  // namespace fp8check::harness
