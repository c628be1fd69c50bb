#include "ops/quantize/ignored_strides.h"

#include <fmt/core.h>

#include "model/operation.h"

namespace fp8check::harness {
namespace {

/// Larger cases are diagnosed once they have been shrunk.
constexpr int64_t kMaxDiagnosedElements = 1 << 22;

using Strides = std::pair<int64_t, int64_t>;

/// In words, since a diagnosis outlives the sizes of its case.
struct Mistake {
  Strides used;
  const char* manner;
};

Mistake by_rows(const MatrixView& values) { return {{values.cols, 1}, "as dense and row-major"}; }
Mistake by_columns(const MatrixView& values) {
  return {{1, values.rows}, "as dense and column-major"};
}

Strides strides_of(const MatrixView& values, const Placement& place) {
  if (place.layout == Layout::row) return {std::max(place.ld, values.cols), 1};
  return {1, std::max(place.ld, values.rows)};
}

/// What is found by walking with `used` through the memory where `place` puts `values`.
Matrix walked(const MatrixView& values, const Placement& place, Strides used, Poison poison) {
  const MatrixView lines = place.layout == Layout::row ? values : values.transposed();
  const int64_t pitch = std::max(place.ld, lines.cols);
  const reference::Format& format = format_of(values.type);
  const uint32_t padding = poison == Poison::nan ? format.nan_code() : format.max_code;
  Matrix found(values.type, values.rows, values.cols);
  for (int64_t row = 0; row < values.rows; ++row) {
    for (int64_t col = 0; col < values.cols; ++col) {
      const int64_t at = row * used.first + col * used.second;
      const bool is_element = at / pitch < lines.rows && at % pitch < lines.cols;
      found.set_bits(row, col, is_element ? lines.bits(at / pitch, at % pitch) : padding);
    }
  }
  return found;
}

}  // namespace

std::string diagnose_strides(const Case& c, const QuantizeResult& result,
                             const Convention& convention) {
  if (result.x.rows * result.x.cols > kMaxDiagnosedElements) return "";
  const std::vector<TensorSpec> tensors = c.operation().tensors(c);
  const auto place_of = [&](std::string_view name) {
    return placement_of(*std::ranges::find(tensors, name, &TensorSpec::name), c);
  };
  // Returns how the tensor was walked, if that explains everything.
  const auto explain = [&](const char* name, MatrixView QuantizeResult::*tensor,
                           std::initializer_list<Mistake> mistakes) -> std::string {
    const Placement place = place_of(name);
    const Strides right = strides_of(result.*tensor, place);
    for (const auto& [used, manner] : mistakes) {
      if (used == right) continue;
      const Matrix values = walked(result.*tensor, place, used, c[kPoison]);
      QuantizeResult other = result;
      other.*tensor = values;
      if (!Expectation(other, convention).is_met()) continue;
      return fmt::format("{} {}", name, manner);
    }
    return "";
  };

  const MatrixView& x = result.x;
  const Strides of_x = strides_of(x, place_of("x"));
  // Under one scale, a wrong read and a wrong store may move the same elements.
  const std::string read =
      explain("x", &QuantizeResult::x,
              {by_rows(x), by_columns(x), {{of_x.first, 1}, "with a column stride of 1"}});
  std::string stored =
      explain("out", &QuantizeResult::out, {{of_x, "with the strides of x"}, by_columns(x)});
  if (stored.empty() && !result.scale_is_given) {
    stored = explain("scale", &QuantizeResult::scales,
                     {by_rows(result.scales), by_columns(result.scales)});
  }
  if (read.empty() && stored.empty()) return "";
  if (stored.empty()) return fmt::format("It ignores a stride: it reads {}.", read);
  if (read.empty()) return fmt::format("It ignores a stride: it stores {}.", stored);
  return fmt::format("It ignores a stride: it reads {}, or stores {}.", read, stored);
}

}  // namespace fp8check::harness
