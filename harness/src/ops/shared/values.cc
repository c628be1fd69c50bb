#include "ops/shared/values.h"

#include <cmath>

#include "base/random.h"

namespace fp8check::harness {
namespace {

using reference::Format;

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr int64_t kParallelSize = 1 << 18;

// Each draw is a statement of its own: C++ leaves the order of a call's arguments to the compiler.

Random stream_for(const Pattern& pattern, Role role) {
  return Random(pattern.seed).fork(static_cast<int>(role));
}

/// `element(row_stream, col)` gives the bits of each element.
template <class Element>
Matrix fill(Type type, int64_t rows, int64_t cols, const Random& stream, Element element) {
  Matrix matrix(type, rows, cols);
#pragma omp parallel for if (rows * cols > kParallelSize)
  for (int64_t row = 0; row < rows; ++row) {
    const Random of_row = stream.fork(row);
    for (int64_t col = 0; col < cols; ++col) matrix.set_bits(row, col, element(of_row, col));
  }
  return matrix;
}

uint32_t signed_code(Random& random, Type type, int64_t low, int64_t high) {
  const auto code = static_cast<uint32_t>(random.between(low, high));
  return random.percent(50) ? code | format_of(type).sign_bit() : code;
}

float power_of_two(Random& random, int low, int high) {
  return std::ldexp(1.0F, static_cast<int>(random.between(low, high)));
}

/// NaN, Inf where the format has it, and with them the zeros and the largest value.
uint32_t special_code(Random& random, Type type) {
  const Format& format = format_of(type);
  const uint32_t code = random.pick({0U, format.max_code, format.max_code + 1, format.nan_code(),
                                     std::min(format.max_code + 2, format.nan_code())});
  return signed_code(random, type, code, code);
}

/// Small products, and in each row of A one large product that a later one cancels. While the large
/// one is in an accumulator, the small ones lose bits. How many, and over which stretch of K, tells
/// the instruction, the promotion and the slices, even through a 16-bit output.
float revealing_element(Role role, int64_t depth, int64_t scale_depth, const Random& row,
                        int64_t k) {
  constexpr int64_t kPeriod = 16;
  constexpr int64_t kOpens = 0;
  constexpr int64_t kCloses = 11;
  Random of_row = row.fork(-1);
  const float small = row.fork(k).normal() * power_of_two(of_row, -4, 0);
  if (k % kPeriod != kOpens && k % kPeriod != kCloses) return small;
  if (role != Role::a) return k % kPeriod == kOpens ? 256 : -256;

  const int64_t periods = depth / kPeriod;
  if (periods == 0) return 0;
  const int64_t opens = of_row.between(0, periods - 1);
  int64_t last = std::min(periods - 1, opens + (int64_t{1} << of_row.between(0, 10)));
  // Under different block scales, the two would not cancel.
  if (scale_depth != 0) last = std::min(last, opens | (scale_depth / kPeriod - 1));
  const int64_t closes = of_row.between(opens, last);
  const bool is_large = k == opens * kPeriod + kOpens || k == closes * kPeriod + kCloses;
  return is_large ? power_of_two(of_row, -2, 8) : 0;
}

uint32_t operand_element(const Pattern& pattern, Role role, Type type, const Random& row,
                         int64_t k) {
  const Format& format = format_of(type);
  Random random = row.fork(k);
  switch (pattern.values) {
    case Values::zeros: return 0;
    case Values::edges:
    case Values::revealing:  // It has a function of its own.
    case Values::normal: return encode(type, random.normal());
    case Values::wide: return signed_code(random, type, 0, format.max_code);
    case Values::cancelling: {
      // Products come in pairs of opposite sign, in one instruction or in different ones.
      const int64_t distance = int64_t{1} << pattern.seed % 8;
      const uint32_t code = encode(type, 16 * row.fork(k & ~distance).normal());
      if (role == Role::a || (k & distance) == 0) return code;
      return code ^ format.sign_bit() ^ (random.percent(5) ? 1 : 0);
    }
    case Values::ties:
      // Whole sums near 16, 256 and 2048, where every odd one is a midpoint of FP8, BF16 or F16.
      if (k > 0) return encode(type, static_cast<float>(random.between(-1, 1)));
      return encode(type, role == Role::a ? random.pick({1.25F, 20.0F, 160.0F}) : 16.0F);
    case Values::subnormal: return signed_code(random, type, 0, (2 << format.fraction_bits) - 1);
    case Values::saturating: return signed_code(random, type, format.max_code - 8, format.max_code);
    case Values::special:
      // Most rows stay finite, or there would be nothing but NaN to compare.
      if (row.fork(-1).percent(25) && random.percent(3)) return special_code(random, type);
      return random.percent(20) ? signed_code(random, type, 0, 0) : encode(type, random.normal());
    case Values::exact: return encode(type, static_cast<float>(random.between(-2, 2)));
    case Values::ones: return encode(type, 1.0F);
  }
  return 0;
}

float scale_element(ScaleValues kind, Random& random) {
  const float significand = 1 + static_cast<float>(random.between(0, (1 << 23) - 1)) * 0x1p-23F;
  switch (kind) {
    case ScaleValues::random: return significand * power_of_two(random, -5, 3);
    case ScaleValues::pow2: return power_of_two(random, -3, 3);
    case ScaleValues::extreme: {
      const float sign = random.pick({1.0F, 1.0F, 1.0F, 1.0F, 1.0F, -1.0F, -1.0F, 0.0F});
      return sign * significand * power_of_two(random, -75, 65);
    }
    case ScaleValues::one: return 1;
  }
  return 1;
}

/// Each run of 128 columns has its amax at or beside the largest FP8 value times a power of two,
/// where a scale that is rounded to a power of two changes. The rest are midpoints under that
/// power.
uint32_t edge_element(const Pattern& pattern, const Cast& cast, const Random& row, int64_t col) {
  constexpr int64_t kRun = 128;
  // All runs share the power, and none passes the seed's step, so larger groups are on an edge too.
  Random of_tensor = stream_for(pattern, Role::x).fork(-2);
  const float scale = power_of_two(of_tensor, -12, 6) * (448 / max_of(cast.to));
  const int64_t furthest = of_tensor.pick({-1, 0, 1, 1, 1, 2});
  Random random = row.fork(col);
  if (col % kRun == 0) {
    const int64_t edge = encode(cast.from, max_of(cast.to) * scale);
    const int64_t code = edge + furthest - random.pick({0, 0, 1, 2});
    return signed_code(random, cast.from, code, code);
  }
  const uint32_t below = signed_code(random, cast.to, 0, format_of(cast.to).max_code - 1);
  return encode(cast.from, (decode(cast.to, below) + decode(cast.to, below + 1)) / 2 * scale);
}

uint32_t input_element(const Pattern& pattern, const Cast& cast, const Random& row, int64_t col) {
  const auto [type, fp8, scale] = cast;
  const Format& format = format_of(type);
  Random random = row.fork(col);
  Random whole_row = row.fork(-1);
  switch (pattern.values) {
    case Values::revealing:
    case Values::normal:
      // Rows of unlike size, so that a neighbour's scale or amax is a visible error.
      return encode(type, random.normal() * static_cast<float>(1 << (whole_row.next() & 7)));
    case Values::wide: return signed_code(random, type, 0, format.max_code);
    case Values::cancelling: return encode(type, std::min(random.normal(), 0.125F));
    case Values::ties: {
      const uint32_t below = signed_code(random, fp8, 0, format_of(fp8).max_code - 1);
      const uint32_t midpoint =
          encode(type, (decode(fp8, below) + decode(fp8, below + 1)) / 2 * scale);
      const bool has_neighbours = std::isnormal(decode(type, midpoint));
      return has_neighbours ? static_cast<uint32_t>(midpoint + random.between(-1, 1)) : midpoint;
    }
    case Values::subnormal:
      if (whole_row.percent(50)) return signed_code(random, type, 0, 2 << format.fraction_bits);
      return encode(type, random.normal() * std::ldexp(scale, format_of(fp8).min_exponent - 1));
    case Values::saturating: return encode(type, random.normal() * max_of(fp8) * scale);
    case Values::special:
      if (whole_row.percent(20)) return signed_code(random, type, 0, 0);
      if (whole_row.percent(60) && random.percent(4)) return special_code(random, type);
      return random.percent(4) ? format.nan_code() : encode(type, random.normal());
    case Values::exact:
      return encode(type,
                    decode(fp8, signed_code(random, fp8, 0, format_of(fp8).max_code)) * scale);
    case Values::ones: return encode(type, 1.0F);
    case Values::edges: return edge_element(pattern, cast, row, col);
    case Values::zeros: return 0;
  }
  return 0;
}

/// A dropped head or tail changes the amax only if the largest element lies there.
void plant_peak(const Pattern& pattern, Matrix& x) {
  Random random = stream_for(pattern, Role::x).fork(-1);
  if (pattern.values != Values::normal || x.bytes().empty() || random.percent(30)) return;
  const int64_t row = random.pick({int64_t{0}, x.rows() - 1, random.between(0, x.rows() - 1)});
  const int64_t from_edge = std::min(random.pick({0, 0, 0, 1, 3, 7}) + int64_t{0}, x.cols() - 1);
  const int64_t col = random.percent(70) ? x.cols() - 1 - from_edge : from_edge;
  x.set(row, col, random.pick({-777.0F, 999.0F}));
}

}  // namespace

Pattern Pattern::of(const Case& c) {
  const bool has_scales = c.find(kScales.name) != nullptr;
  return {c[kValues], has_scales ? c[kScales] : ScaleValues::random, c[kSeed]};
}

Pattern Pattern::fork(uint64_t label) const {
  return {values, scales, static_cast<int64_t>(Random(seed).fork(label).next() >> 1)};
}

Matrix operand_values(const Pattern& pattern, Role role, Type type, int64_t rows, int64_t k,
                      int64_t scale_depth) {
  return fill(type, rows, k, stream_for(pattern, role), [&](const Random& row, int64_t col) {
    return pattern.values == Values::revealing
               ? encode(type, revealing_element(role, k, scale_depth, row, col))
               : operand_element(pattern, role, type, row, col);
  });
}

Matrix scale_values(const Pattern& pattern, Role role, int64_t rows, int64_t cols) {
  return fill(Type::f32, rows, cols, stream_for(pattern, role),
              [&](const Random& row, int64_t col) {
                Random random = row.fork(col);
                return encode(Type::f32, scale_element(pattern.scales, random));
              });
}

Matrix bias_values(const Pattern& pattern, Type type, int64_t length) {
  return fill(type, length, 1, stream_for(pattern, Role::bias),
              [&](Random random, int64_t /*col*/) {
                switch (pattern.values) {
                  case Values::ones: return encode(type, 1.0F);
                  case Values::exact:
                  case Values::ties: return encode(type, static_cast<float>(random.between(-4, 4)));
                  case Values::wide: return signed_code(random, type, 0, format_of(type).max_code);
                  case Values::subnormal: return signed_code(random, type, 0, 7);
                  default:
                    if (pattern.values == Values::special && random.percent(10))
                      return special_code(random, type);
                    return encode(type, 4 * random.normal());
                }
              });
}

Matrix input_values(const Pattern& pattern, const Cast& cast, int64_t rows, int64_t cols) {
  // Half of the special cases have NaN but no Inf, which would hide every other amax.
  const bool allows_inf = pattern.values != Values::special || pattern.seed % 2 == 0;
  Matrix x = fill(cast.from, rows, cols, stream_for(pattern, Role::x),
                  [&](const Random& row, int64_t col) {
                    const uint32_t bits = input_element(pattern, cast, row, col);
                    return allows_inf || std::abs(decode(cast.from, bits)) != kInf ? bits : 0;
                  });
  plant_peak(pattern, x);
  return x;
}

Matrix wide_operand_values(const Pattern& pattern, Role role, const Cast& cast, int64_t rows,
                           int64_t cols) {
  // These patterns are about the sum, and the others about the cast.
  if (pattern.values == Values::exact || pattern.values == Values::cancelling ||
      pattern.values == Values::special) {
    return operand_values(pattern, role, cast.from, rows, cols);
  }
  return input_values(pattern.fork(static_cast<int>(role)), cast, rows, cols);
}

Matrix history_values(const Pattern& pattern, int64_t length, int64_t position, float input_amax) {
  const Random stream = stream_for(pattern, Role::history);
  const float centre = std::isnormal(input_amax) ? std::min(input_amax, 1e30F) : 1.0F;
  const float ceiling = centre * stream.fork(-1).pick({0.0F, 0.5F, 0.5F, 3.0F, 3.0F, 3.0F});
  Matrix history = fill(Type::f32, 1, length, stream, [&](const Random& row, int64_t i) {
    return encode(Type::f32,
                  ceiling * static_cast<float>(row.fork(i).between(0, 1 << 20)) * 0x1p-20F);
  });
  // Often the entry about to be replaced is the peak, which must then be forgotten.
  if (stream.fork(-2).percent(30)) history.set(0, position % length, 5 * centre);
  return history;
}

}  // namespace fp8check::harness
