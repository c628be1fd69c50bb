// The wrong elements of a tensor: how many, the first few, and a map of where they lie.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "fp8check/reference/matrix.h"
#include "model/verdict.h"

namespace fp8check::harness {

class Mismatches {
 public:
  struct Element {
    int64_t row;  ///< Counted through the whole batch.
    int64_t col;
    uint32_t actual;
    uint32_t expected;
    uint32_t expected_high;  ///< Differs from `expected` where a range was allowed.
  };

  Mismatches(reference::Type type, int64_t rows, int64_t cols, int64_t batch = 1);

  void add(const Element& element);
  /// Adds each element of `actual` that differs from `expected`; they start at row `first_row`.
  void compare(const reference::MatrixView& expected, const reference::MatrixView& actual,
               int64_t first_row = 0);

  [[nodiscard]] int64_t count() const { return count_; }
  /// All of them, unless there are over a million.
  [[nodiscard]] const std::vector<Element>& kept() const { return kept_; }
  /// Those that `describe` lists.
  [[nodiscard]] std::span<const Element> first() const;

  /// At most `most`, from all over.
  [[nodiscard]] std::vector<Element> spread(int64_t most) const;

  /// The first elements, as values and bits, and the map.
  [[nodiscard]] std::string describe(std::string_view tensor) const;
  /// For `Judgement::maps`, from which reports draw.
  [[nodiscard]] ErrorMap map(std::string_view tensor) const;

 private:
  /// The share that is wrong of the `height` rows of one column of cells, from (row, col) on.
  [[nodiscard]] double wrong_share(int64_t row, int64_t col, int64_t height) const;
  [[nodiscard]] std::string draw_map() const;

  reference::Type type_;
  int64_t rows_;
  int64_t cols_;
  int64_t batch_;
  int64_t cell_rows_;
  int64_t cell_cols_;
  int64_t count_ = 0;
  std::vector<Element> kept_;
  std::vector<int64_t> cells_;
};

}  // namespace fp8check::harness
