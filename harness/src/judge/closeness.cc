#include "judge/closeness.h"

#include <fmt/core.h>

#include <cmath>

#include "fp8check/reference/estimate.h"
#include "judge/heartbeat.h"

namespace fp8check::harness {
namespace {

using reference::Estimate;

constexpr double kMultiple = 4;
constexpr int64_t kTileSide = 16;
constexpr int64_t kEstimatesAtOnce = 1 << 20;
/// The last bit that the coarsest accumulator keeps.
constexpr double kCoarsestBit = 0x1p-13;

double square(double x) { return x * x; }

/// Sums of squares over some elements, each taken relative to its own size.
struct Errors {
  double actual = 0;
  double yardstick = 0;
  int64_t count = 0;

  void add(const Errors& other) {
    actual += other.actual;
    yardstick += other.yardstick;
    count += other.count;
  }

  [[nodiscard]] std::string text() const {
    const auto root_mean = [&](double sum) { return std::sqrt(sum / static_cast<double>(count)); };
    return fmt::format("{:.2g} against a yardstick of {:.2g}", root_mean(actual),
                       root_mean(yardstick));
  }
};

class Measurement {
 public:
  explicit Measurement(const ProductResult& result)
      : result_(result),
        depth_(static_cast<double>(result.problem.k())),
        closeness_{.text = "",
                   .far = {result.out.type, result.out.rows, result.out.cols, result.batch},
                   .is_inside = std::vector<bool>(result.elements())} {}

  /// `part` starts at row `first_row` of the whole batch.
  void add_rows(const ProductResult& part, int64_t first_row) {
    const std::vector<Estimate> estimates = estimate(part.problem);
    for (int64_t top = 0; top < part.out.rows; top += kTileSide) {
      for (int64_t left = 0; left < part.out.cols; left += kTileSide) {
        add_tile(first_row + top, left, std::min(kTileSide, part.out.rows - top),
                 &estimates[top * part.out.cols]);
      }
    }
  }

  Closeness conclude() {
    if (whole_.count == 0) return std::move(closeness_);
    closeness_.is_close = share_of_limit(whole_) <= 1 && share_of_limit(worst_) <= 1;
    closeness_.text = fmt::format("Its relative error is {}, which is what {} makes.\n",
                                  whole_.text(), name_of(coarsest_arithmetic(result_.problem)));
    if (worst_.count < whole_.count) {
      closeness_.text += fmt::format("In the worst {0} x {0} tile, at [{1},{2}], it is {3}.\n",
                                     kTileSide, worst_row_, worst_col_, worst_.text());
    }
    if (!closeness_.is_close) {
      closeness_.text +=
          fmt::format("That is not close: the limit is {} times the yardstick.\n", kMultiple);
    }
    return std::move(closeness_);
  }

 private:
  /// On a few elements the yardstick may be lucky, so one element's worth of error is free.
  [[nodiscard]] double share_of_limit(const Errors& errors) const {
    return errors.actual /
           (square(kMultiple) * (errors.yardstick + (depth_ + 1) * square(kCoarsestBit)));
  }

  /// Empty where the bound alone must decide.
  [[nodiscard]] Errors errors_of(float actual, const Estimate& e) const {
    if (!std::isfinite(actual) || !(e.size > 0)) return {};
    // Where the coarsest arithmetic loses nothing, another order of F32 operations still may.
    const double least = kCoarsestBit + depth_ * 0x1p-24;
    return {square((actual - e.exact) / e.size),
            square((e.coarsest - e.exact) / e.size) + square(least), 1};
  }

  /// `estimates` are those of whole rows, from `top` on.
  void add_tile(int64_t top, int64_t left, int64_t rows, const Estimate* estimates) {
    const MatrixView& out = result_.out;
    const auto for_each_element = [&](auto visit) {
      for (int64_t row = top; row < top + rows; ++row) {
        for (int64_t col = left; col < std::min(left + kTileSide, out.cols); ++col) {
          visit(row, col, out(row, col), estimates[(row - top) * out.cols + col]);
        }
      }
    };
    Errors tile;
    for_each_element([&](int64_t row, int64_t col, float actual, const Estimate& e) {
      tile.add(errors_of(actual, e));
      closeness_.is_inside[row * out.cols + col] = e.surely.contains(actual);
    });
    whole_.add(tile);
    if (worst_.count == 0 || share_of_limit(tile) > share_of_limit(worst_)) {
      worst_ = tile;
      worst_row_ = top;
      worst_col_ = left;
    }

    const double limit = square(kMultiple) * tile.yardstick;
    for_each_element([&](int64_t row, int64_t col, float actual, const Estimate& e) {
      const bool is_far =
          std::isfinite(actual)
              ? tile.actual > limit &&
                    errors_of(actual, e).actual * static_cast<double>(tile.count) > limit
              : e.size < max_of(out.type) / 2;
      if (!is_far) return;
      const uint32_t expected = encode(out.type, static_cast<float>(e.exact));
      closeness_.far.add({row, col, out.bits(row, col), expected, expected});
    });
  }

  const ProductResult& result_;
  double depth_;
  Closeness closeness_;
  Errors whole_;
  Errors worst_;
  int64_t worst_row_ = 0;
  int64_t worst_col_ = 0;
};

}  // namespace

Closeness measure_closeness(const ProductResult& result) {
  const int64_t rows = result.out.rows;
  const int64_t band =
      kTileSide *
      reference::ceil_div(kEstimatesAtOnce, kTileSide * std::max<int64_t>(result.out.cols, 1));
  Measurement measurement(result);
  for (int64_t index = 0; index < result.batch && result.out.cols > 0; ++index) {
    for (int64_t first = 0; first < rows; first += band) {
      report_progress("measuring the error", index * rows + first, result.batch * rows);
      measurement.add_rows(result.item(index).select_rows(first, std::min(band, rows - first)),
                           index * rows + first);
    }
  }
  return measurement.conclude();
}

}  // namespace fp8check::harness
