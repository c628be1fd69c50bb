// The approximate instructions, as ptxas builds them around the special function unit.
#include "fp8check/reference/approximate.h"
#include "ptx/compile/passes.h"
#include "ptx/instructions/opcodes.h"
#include "ptx/numbers/special_functions.h"

namespace fp8check::emulator::ptx {
namespace {

using Function32 = float (*)(float);
using reference::approximate_reciprocal;

bool is_tiny(float x) { return std::abs(x) < 0x1p-126F; }

// Without .ftz, a subnormal is scaled on its way in or out. For that, rcp became a division.

float careful_rsqrt(float x) {
  return is_tiny(x) ? unit_rsqrt(x * 0x1p24F) * 0x1p12F : unit_rsqrt(x);
}
float careful_sqrt(float x) {
  return is_tiny(x) ? unit_sqrt(x * 0x1p24F) * 0x1p-12F : unit_sqrt(x);
}
float careful_lg2(float x) { return is_tiny(x) ? unit_lg2(x * 0x1p24F) - 24 : unit_lg2(x); }
float careful_ex2(float x) { return x < -126 ? unit_ex2(x / 2) * unit_ex2(x / 2) : unit_ex2(x); }

template <Function32 kOfTurns>
float of_radians(float x) {
  constexpr RealForm kTruncated{kF32, Rounding::toward_zero};
  constexpr double kTurnsPerRadian = 0x1.45f306p-3;
  return kOfTurns(as_f32(kTruncated.write(x * kTurnsPerRadian)));
}

/// The unit reads and writes only the high word of an F64. `root` is 1 for 1 / x, and 2 for its
/// root.
double coarse_inverse(double x, int root) {
  constexpr Word kHighWord = ~kU32.mask();
  x = as_f64(word_of(x) & kHighWord);
  if (std::abs(x) < 0x1p-1022) return std::copysign(INFINITY, x);
  if (std::isnan(x) || (root == 2 && x < 0)) return as_f64(kF32Nan << 32);
  if (std::isinf(x)) return std::copysign(0.0, x);
  const int exponent = std::ilogb(x) & -root;
  const auto reduced = static_cast<float>(std::ldexp(x, -exponent));
  const double inverse = std::ldexp(
      double{root == 1 ? approximate_reciprocal(reduced) : unit_rsqrt(reduced)}, -exponent / root);
  return std::isnormal(inverse) ? as_f64(word_of(inverse) & kHighWord) : std::copysign(0.0, x);
}

/// One step of third order from the unit's guess.
double refined_rsqrt(double x) {
  if (!(x > 0) || std::isinf(x)) return 1 / std::sqrt(x);
  if (!std::isnormal(x)) return refined_rsqrt(x * 0x1p54) * 0x1p27;
  const double guess = coarse_inverse(x, 2);
  const double error = std::fma(x, -(guess * guess), 1);
  return std::fma(std::fma(error, 0.375, 0.5), guess * error, guess);
}

void approximate_f64(Decoder& in) {
  const int root = in.opcode() == "rsqrt" ? 2 : 1;
  const DataType t = in.type();
  const bool is_coarse = in.take("ftz");
  require(root == 2 || (in.opcode() == "rcp" && is_coarse));
  in.compute(
      [=](Word a) {
        return word_of(is_coarse ? coarse_inverse(as_f64(a), root) : refined_rsqrt(as_f64(a)));
      },
      t);
}

/// The result in F32, truncated.
void approximate_halves(Decoder& in, Function32 function) {
  const RealForm form{in.type(is_arithmetic_real), Rounding::toward_zero, in.take("ftz")};
  require(in.opcode() == "ex2" || in.opcode() == "tanh");
  const auto lane = [=](Word a) {
    const double value = function(static_cast<float>(form.read(a)));
    return form.write(value > max_of(form.type.format) ? INFINITY : value);
  };
  in.compute([=](Word a) { return by_lane(form.type, lane, a); }, form.type);
}

template <Function32 kFlushing, Function32 kCareful = kFlushing>
void approximate(Decoder& in) {
  in.require("approx");
  if (in.has("f64")) return approximate_f64(in);
  if (!in.take("f32")) return approximate_halves(in, kFlushing);
  in.compute([function = in.take("ftz") ? kFlushing : kCareful](
                 Word a) { return word_of(function(as_f32(a))); },
             kF32);
}

/// What both operands of a division are multiplied by, to keep the divisor's reciprocal normal.
struct Prescale {
  bool is_full;
  RealForm form;

  explicit Prescale(Decoder& in)
      : is_full(in.choose({"approx", "full"}) == 1), form(real_form(in)) {}

  [[nodiscard]] Word apply(Word operand, Word divisor) const {
    const float magnitude = std::abs(as_f32(divisor));
    const float factor = is_full && magnitude > 0x1p126F       ? 0.25F
                         : !form.flushes && is_tiny(magnitude) ? 0x1p24F
                                                               : 1;
    return factor == 1 ? operand : form.write(form.read(operand) * factor);
  }
};

void scale_dividend(Decoder& in) {
  in.compute(
      [prescale = Prescale(in)](Word a, Word b) { return prescale.apply(a, b) & kU32.mask(); },
      kF32, kF32);
}

void invert_divisor(Decoder& in) {
  in.compute([prescale = Prescale(in)](
                 Word b) { return word_of(approximate_reciprocal(as_f32(prescale.apply(b, b)))); },
             kF32);
}

}  // namespace

Opcodes special_function_opcodes() {
  return {{"cos", approximate<of_radians<unit_cos>>},
          {"ex2", approximate<unit_ex2, careful_ex2>},
          {"lg2", approximate<unit_lg2, careful_lg2>},
          {"rcp", approximate<approximate_reciprocal>},
          {"rsqrt", approximate<unit_rsqrt, careful_rsqrt>},
          {"sin", approximate<of_radians<unit_sin>>},
          {"sqrt", approximate<unit_sqrt, careful_sqrt>},
          {"tanh", approximate<unit_tanh>},
          {kDivisorReciprocal, invert_divisor},
          {kScaledDividend, scale_dividend}};
}

}  // namespace fp8check::emulator::ptx
