// The pictures of the HTML report, as inline SVG. page.css styles their classes.
#pragma once

#include "record/record.h"

namespace fp8check::harness {

/// The wrong elements of a tensor, under the borders of the kernel's tiles.
std::string heat_map(const ErrorMap& map);

/// A bar from 1 to the ratio on a logarithmic scale, with its noise as a whisker.
std::string ratio_bar(double ratio, double noise);

struct TrendPoint {
  size_t run;
  double value;
  std::string label;
};

/// A line over `runs` places. The scale always includes `baseline`, which is drawn.
std::string trend_line(const std::vector<TrendPoint>& points, size_t runs, double baseline);

}  // namespace fp8check::harness
