#include "judge/mismatches.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "base/random.h"

namespace fp8check::harness {
namespace {

using reference::ceil_div;

constexpr size_t kListed = 16;
constexpr size_t kKept = 1 << 20;
constexpr int64_t kCells = ErrorMap::kMaxCells;
constexpr int64_t kTerminalRows = 16;

/// A power of two, so that cells line up with a kernel's tiles.
int64_t cell_side(int64_t length, int64_t cells) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(ceil_div(length, cells)));
}

std::string show(reference::Type type, uint32_t bits) {
  return fmt::format("{} (0x{:0{}X})", decode(type, bits), bits, 2 * bytes_of(type));
}

}  // namespace

Mismatches::Mismatches(reference::Type type, int64_t rows, int64_t cols, int64_t batch)
    : type_(type),
      rows_(rows * batch),
      cols_(cols),
      batch_(batch),
      cell_rows_(cell_side(rows_, kCells)),
      cell_cols_(cell_side(cols_, kCells)) {}

void Mismatches::add(const Element& element) {
  if (count_++ == 0) cells_.resize(kCells * kCells);
  if (kept_.size() < kKept) kept_.push_back(element);
  ++cells_[element.row / cell_rows_ * kCells + element.col / cell_cols_];
}

std::span<const Mismatches::Element> Mismatches::first() const {
  return std::span(kept_).first(std::min(kept_.size(), kListed));
}

std::vector<Mismatches::Element> Mismatches::spread(int64_t most) const {
  const int64_t size = std::ssize(kept_);
  const int64_t count = std::min(most, size);
  std::vector<Element> sample;
  sample.reserve(count);
  // Even steps would often keep to one column.
  Random random(0);
  for (int64_t i = 0; i < count; ++i) {
    sample.push_back(kept_[random.between(i * size / count, (i + 1) * size / count - 1)]);
  }
  return sample;
}

void Mismatches::compare(const reference::MatrixView& expected, const reference::MatrixView& actual,
                         int64_t first_row) {
  const bool contiguous = expected.col_stride == 1 && actual.col_stride == 1;
  const size_t row_bytes = expected.cols * bytes_of(type_);
  for (int64_t row = 0; row < expected.rows && row_bytes > 0; ++row) {
    if (contiguous &&
        std::memcmp(expected.address(row, 0), actual.address(row, 0), row_bytes) == 0) {
      continue;
    }
    for (int64_t col = 0; col < expected.cols; ++col) {
      const uint32_t wanted = expected.bits(row, col);
      const uint32_t found = actual.bits(row, col);
      if (!same_value(type_, wanted, found)) add({first_row + row, col, found, wanted, wanted});
    }
  }
}

std::string Mismatches::describe(std::string_view tensor) const {
  std::string text;
  for (const Element& e : first()) {
    const int64_t item_rows = rows_ / batch_;
    const std::string item = batch_ > 1 ? fmt::format("{},", e.row / item_rows) : "";
    const std::string upto =
        e.expected_high != e.expected ? " to " + show(type_, e.expected_high) : "";
    text +=
        fmt::format("  {}[{}{},{}]: expected {}{}, actual {}\n", tensor, item, e.row % item_rows,
                    e.col, show(type_, e.expected), upto, show(type_, e.actual));
  }
  if (count_ > std::ssize(first())) text += fmt::format("  and {} more\n", count_ - first().size());
  return count_ > 0 && rows_ * cols_ > 1 ? text + draw_map() : text;
}

double Mismatches::wrong_share(int64_t row, int64_t col, int64_t height) const {
  const int64_t end = std::min(row + height, rows_);
  int64_t wrong = 0;
  for (int64_t top = row; top < end && count_ > 0; top += cell_rows_)
    wrong += cells_[top / cell_rows_ * kCells + col / cell_cols_];
  return static_cast<double>(wrong) /
         static_cast<double>((end - row) * std::min(cell_cols_, cols_ - col));
}

ErrorMap Mismatches::map(std::string_view tensor) const {
  ErrorMap map{std::string(tensor), rows_, cols_, cell_rows_, cell_cols_};
  for (int64_t row = 0; row < rows_; row += cell_rows_) {
    std::string& line = map.cells.emplace_back();
    for (int64_t col = 0; col < cols_; col += cell_cols_) {
      const double share = wrong_share(row, col, cell_rows_);
      line += share == 1 ? '9' : static_cast<char>('0' + std::ceil(8 * share));
    }
  }
  return map;
}

std::string Mismatches::draw_map() const {
  const int64_t height = cell_side(rows_, kTerminalRows);
  std::string text =
      fmt::format("  map of {} x {}, a character for each {} x {}: # all, x some, . none\n", rows_,
                  cols_, height, cell_cols_);
  for (int64_t row = 0; row < rows_; row += height) {
    text += fmt::format("  {:>8} ", row);
    for (int64_t col = 0; col < cols_; col += cell_cols_) {
      const double share = wrong_share(row, col, height);
      text += share == 0 ? '.' : share == 1 ? '#' : 'x';
    }
    text += '\n';
  }
  return text;
}

}  // namespace fp8check::harness
