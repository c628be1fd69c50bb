#include "judge/guess.h"

#include <cmath>

namespace fp8check::harness {
namespace {

using Decoded = std::array<float, 256>;

const Decoded& values_of_codes(reference::Type fp8) {
  static const auto tables = [] {
    std::array<Decoded, 2> both{};
    for (uint32_t code = 0; code < 256; ++code) {
      both[0][code] = decode(reference::Type::e4m3, code);
      both[1][code] = decode(reference::Type::e5m2, code);
    }
    return both;
  }();
  return tables[fp8 == reference::Type::e4m3 ? 0 : 1];
}

}  // namespace

double Guess::sum(int64_t row, int64_t col) const {
  const GemmProblem& p = *problem;
  double total =
      p.c ? (*p.c)(row, col) * (p.block_scales ? 1 : scale_a(row, 0) * scale_b(col, 0)) : 0;
  const Decoded& of_a = values_of_codes(p.a.type);
  const Decoded& of_b = values_of_codes(p.b.type);
  const auto* const a = static_cast<const uint8_t*>(p.a.data);
  const auto* const b = static_cast<const uint8_t*>(p.b.data);
  const int64_t a_row = (row + row_shift) * p.a.row_stride;
  const int64_t b_row = (col + col_shift) * p.b.row_stride;
  for (int64_t k = first_k; k < end_k;) {
    const int64_t block = p.block_scales ? k / p.block_depth : 0;
    const int64_t end = p.block_scales ? std::min((block + 1) * p.block_depth, end_k) : end_k;
    const double a_scale = scale_a(row, block);
    const double b_scale = scale_b(col, block);
    double part = 0;
    for (; k < end; ++k) {
      const float x = of_a[a[a_row + k * p.a.col_stride]];
      const float y = of_b[b[b_row + k * p.b.col_stride]];
      part += dequantize ? dequantize(p.a.type, x, a_scale) * dequantize(p.b.type, y, b_scale)
                         : double{x} * y;
    }
    total += dequantize ? part : part * a_scale * b_scale;
  }
  return total;
}

double size_of_element(const GemmProblem& problem, int64_t row, int64_t col) {
  GemmProblem without_c = problem;
  without_c.c.reset();
  const auto squared = [](reference::Type /*type*/, float element, double scale) {
    return element * scale * element * scale;
  };
  const double squares = Guess{.problem = &without_c, .dequantize = squared}.sum(row, col);
  return std::hypot(std::sqrt(squares), Guess{&problem}.sum(row, col));
}

}  // namespace fp8check::harness
