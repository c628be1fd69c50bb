#include "report/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/escape.h"

namespace fp8check::harness {
namespace {

/// One side of a heat map.
struct Axis {
  static constexpr double kLongest = 320;
  static constexpr double kShortest = 40;
  static constexpr double kLargestElement = 24;

  int64_t length;
  double pixels;

  /// In proportion to the other side, unless that would leave too little to see.
  Axis(int64_t own, int64_t other) : length(own) {
    const double scale =
        std::min(kLargestElement, kLongest / static_cast<double>(std::max(own, other)));
    pixels = std::max(kShortest, scale * static_cast<double>(own));
  }

  [[nodiscard]] double at(int64_t element) const {
    return pixels * static_cast<double>(std::min(element, length)) / static_cast<double>(length);
  }

  /// The inner borders of tiles. None if they would be too close to tell apart.
  [[nodiscard]] std::vector<int64_t> borders(int64_t tile) const {
    std::vector<int64_t> found;
    for (int64_t border = tile; border < length && at(tile) >= 4; border += tile)
      found.push_back(border);
    return found;
  }
};

std::string svg_line(const char* style, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<line class="{}" x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)", style,
                     x1, y1, x2, y2);
}

template <class Number>
std::string svg_label(const char* anchor, double x, double y, Number number) {
  return fmt::format(R"(<text text-anchor="{}" x="{:.1f}" y="{:.1f}">{}</text>)", anchor, x, y,
                     number);
}

std::string wrong_cells(const ErrorMap& map, const Axis& across, const Axis& down) {
  std::string svg;
  for (int64_t row = 0; row < std::ssize(map.cells); ++row) {
    const std::string& cells = map.cells[row];
    const double top = down.at(row * map.cell_rows);
    const double height = std::max(1.5, down.at((row + 1) * map.cell_rows) - top);
    for (size_t first = 0, end = 0; first < cells.size(); first = end) {
      end = std::min(cells.find_first_not_of(cells[first], first), cells.size());
      if (cells[first] == '0') continue;
      const double left = across.at(static_cast<int64_t>(first) * map.cell_cols);
      const double width =
          std::max(1.5, across.at(static_cast<int64_t>(end) * map.cell_cols) - left);
      // Even one wrong element in a large cell must show.
      svg += fmt::format(
          R"(<rect class="bad" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" opacity="{:.2f}"/>)",
          left, top, width, height, 0.37 + 0.07 * (cells[first] - '0'));
    }
  }
  return svg;
}

/// Each border's line, and the number of as many as there is room for.
template <class Line, class Label>
std::string ruler(const Axis& axis, int64_t tile, double room, Line line_at, Label label_at) {
  std::string svg = label_at(0) + label_at(axis.length);
  double last = 0;
  for (const int64_t border : axis.borders(tile)) {
    const double place = axis.at(border);
    svg += line_at(place);
    if (place - last < room || axis.pixels - place < room) continue;
    svg += label_at(border);
    last = place;
  }
  return svg;
}

}  // namespace

std::string heat_map(const ErrorMap& map) {
  const Axis across(map.cols, map.rows);
  const Axis down(map.rows, map.cols);
  const double left = 10 + 7 * static_cast<double>(std::to_string(map.rows).size());
  const std::string borders =
      ruler(
          across, map.tile_cols, 8 + 7 * static_cast<double>(std::to_string(map.cols).size()),
          [&](double x) { return svg_line("tile", x, 0, x, down.pixels); },
          [&](int64_t col) { return svg_label("middle", across.at(col), -6, col); }) +
      ruler(
          down, map.tile_rows, 14,
          [&](double y) { return svg_line("tile", 0, y, across.pixels, y); },
          [&](int64_t row) { return svg_label("end", -6, down.at(row) + 4, row); });
  return fmt::format(
      R"(<svg class="map" role="img" aria-label="The wrong elements of {0}" width="{3:.0f}" height="{4:.0f}" )"
      R"(viewBox="-{1:.0f} -20 {3:.0f} {4:.0f}"><rect class="right" width="{5:.1f}" height="{6:.1f}"/>{2}{7}</svg>)",
      as_xml(map.tensor), left, wrong_cells(map, across, down), left + across.pixels + 24,
      down.pixels + 28, across.pixels, down.pixels, borders);
}

std::string ratio_bar(double ratio, double noise) {
  const auto x = [](double r) {
    return 140 + 140 * std::log(std::clamp(r, 1 / 1.5, 1.5)) / std::log(1.5);
  };
  return fmt::format(R"(<svg class="bar" width="280" height="16" aria-hidden="true">)"
                     R"(<rect class="{}" x="{:.1f}" y="3" width="{:.1f}" height="10"/>{}{}</svg>)",
                     ratio >= 1 ? "good" : "behind", std::min(x(ratio), x(1)),
                     std::abs(x(ratio) - x(1)), svg_line("axis", x(1), 0, x(1), 16),
                     svg_line("whisker", x(ratio * (1 - noise)), 8, x(ratio * (1 + noise)), 8));
}

std::string trend_line(const std::vector<TrendPoint>& points, size_t runs, double baseline) {
  const auto [least, most] = std::ranges::minmax(points, {}, &TrendPoint::value);
  const double low = std::min(baseline, least.value);
  // A floor under the range, or the noise of a steady figure would fill the chart.
  const double range = std::max(std::max(baseline, most.value) - low, 0.1);
  const auto x = [&](size_t run) {
    return 8 + 224 * static_cast<double>(run) / static_cast<double>(std::max<size_t>(runs, 2) - 1);
  };
  const auto y = [&](double value) { return 62 - 54 * (value - low) / range; };
  std::string path;
  std::string dots;
  for (const TrendPoint& point : points) {
    path += fmt::format("{:.1f},{:.1f} ", x(point.run), y(point.value));
    dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>{}</title></circle>)",
                        x(point.run), y(point.value), as_xml(point.label));
  }
  return fmt::format(
      R"(<svg class="trend" viewBox="0 0 256 70">{}{}<polyline points="{}"/>{}</svg>)",
      svg_line("axis", 0, y(baseline), 240, y(baseline)),
      svg_label("start", 244, y(baseline) + 4, baseline), path, dots);
}

}  // namespace fp8check::harness
