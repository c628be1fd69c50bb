// Exactly rounded arithmetic on F16, BF16, F32 and F64.
#include "ptx/instructions/opcodes.h"

namespace fp8check::emulator::ptx {
namespace {

/// Takes the values as they were read, and gives a result that is rounded to odd.
using OddOperation = double (*)(double a, double b, double c, Rounding rounding);
using F64Operation = double (*)(double a, double b, double c);

/// `negations` flips the signs of the sources.
void emit_general(Decoder& in, RealForm form, int sources, OddOperation odd, F64Operation f64,
                  std::array<Word, 3> negations = {}) {
  const Slot d = in.target();
  std::array<Slot, 3> from{};
  for (int i = 0; i < sources; ++i) from[i] = in.source(form.type);
  const auto lane = [=](Word a, Word b, Word c) {
    if (form.type.is_f64())
      return word_of(rounded(form.rounding, f64, as_f64(a), as_f64(b), as_f64(c)));
    return form.write(odd(form.read(a), form.read(b), form.read(c), form.rounding));
  };
  in.emit([=](Word* r, State&) {
    r[d] = by_lane(form.type, lane, r[from[0]] ^ negations[0], r[from[1]] ^ negations[1],
                   r[from[2]] ^ negations[2]);
  });
}

/// Products, quotients and roots of these formats lose nothing by being rounded to F64 first.
template <F64Operation kOperation, int kSources>
void emit_through_f64(Decoder& in, RealForm form) {
  emit_general(
      in, form, kSources,
      [](double a, double b, double c, Rounding) { return kOperation(a, b, c); }, kOperation);
}

double product_of(double a, double b, double /*c*/) { return a * b; }
double quotient_of(double a, double b, double /*c*/) { return a / b; }
double reciprocal_of(double a, double /*b*/, double /*c*/) { return 1 / a; }
double root_of(double a, double /*b*/, double /*c*/) { return std::sqrt(a); }

Word signs_of(DataType type) {
  return by_lane(
      type, [&](Word) { return type.sign_bit(); }, 0);
}

template <class Operation>
void emit_plain_f32(Decoder& in) {
  in.compute([](Word a, Word b) { return word_of(Operation()(as_f32(a), as_f32(b))); }, kF32, kF32);
}

template <class Operation>
void add_reals(Decoder& in) {
  const RealForm form = real_form(in);
  if (form.is_plain_f32()) return emit_plain_f32<Operation>(in);
  emit_general(
      in, form, 2,
      [](double a, double b, double, Rounding rounding) {
        return odd_sum(a, std::is_same_v<Operation, std::plus<>> ? b : -b, rounding);
      },
      [](double a, double b, double) { return Operation()(a, b); });
}

void multiply_reals(Decoder& in) {
  const RealForm form = real_form(in);
  if (form.is_plain_f32()) return emit_plain_f32<std::multiplies<>>(in);
  emit_through_f64<product_of, 2>(in, form);
}

void multiply_add_reals(Decoder& in) {
  const RealForm form = real_form(in);
  std::array<Word, 3> negations{};
  for (size_t i = 0; i < negations.size(); ++i)
    negations[i] = in.peek(1 + i).is_negated ? signs_of(form.type) : 0;
  if (form.is_plain_f32() && negations == std::array<Word, 3>{}) {
    return in.compute(
        [](Word a, Word b, Word c) { return word_of(std::fma(as_f32(a), as_f32(b), as_f32(c))); },
        kF32, kF32, kF32);
  }
  emit_general(
      in, form, 3,
      [](double a, double b, double c, Rounding rounding) { return odd_sum(a * b, c, rounding); },
      [](double a, double b, double c) { return std::fma(a, b, c); }, negations);
}

void divide_reals(Decoder& in) {
  const RealForm form = real_form(in);
  if (form.is_plain_f32()) return emit_plain_f32<std::divides<>>(in);
  emit_through_f64<quotient_of, 2>(in, form);
}

template <F64Operation kOperation>
void exact_or_approximate(Decoder& in) {
  if (in.has("approx")) return special_function_opcodes().at(in.opcode())(in);
  emit_through_f64<kOperation, 1>(in, real_form(in));
}

void change_sign(Decoder& in) {
  const RealForm form = real_form(in);
  const bool negates = in.opcode() == "neg";
  if (form.is_plain_f32()) {
    return in.compute(
        [negates](Word a) { return word_of(negates ? -as_f32(a) : std::abs(as_f32(a))); }, kF32);
  }
  const auto lane = [=](Word a) {
    return form.write(negates ? -form.read(a) : std::abs(form.read(a)));
  };
  in.compute([t = form.type, lane](Word a) { return by_lane(t, lane, a); }, form.type);
}

void copy_sign(Decoder& in) {
  const DataType t = in.type(is_arithmetic_real);
  in.compute([t](Word sign, Word a) { return (sign & t.sign_bit()) | (a & (t.sign_bit() - 1)); }, t,
             t);
}

void extreme_real(Decoder& in) {
  const RealForm form = real_form(in);
  const bool wants_least = in.opcode() == "min";
  const bool keeps_nan = in.take("NaN");
  const bool by_magnitude = in.take("xorsign") && in.take("abs");
  if (form.is_plain_f32() && !keeps_nan && !by_magnitude) {
    return in.compute(
        [=](Word a, Word b) { return word_of(extreme_of(as_f32(a), as_f32(b), wants_least)); },
        kF32, kF32);
  }
  const auto lane = [=](Word left, Word right) {
    const double a = form.read(left);
    const double b = form.read(right);
    if (keeps_nan && std::isunordered(a, b)) return form.write(a + b);
    if (!by_magnitude) return form.write(extreme_of(a, b, wants_least));
    const double magnitude = extreme_of(std::abs(a), std::abs(b), wants_least);
    return form.write(((left ^ right) & form.type.sign_bit()) != 0 ? -magnitude : magnitude);
  };
  in.compute([t = form.type, lane](Word a, Word b) { return by_lane(t, lane, a, b); }, form.type,
             form.type);
}

}  // namespace

RealForm real_form(Decoder& in) {
  return {in.type(is_arithmetic_real),
          static_cast<Rounding>(std::max(in.take_any({"rn", "rz", "rm", "rp"}), 0)), in.take("ftz"),
          static_cast<RealForm::Clamp>(1 + in.take_any({"sat", "relu"}))};
}

Opcodes real_opcodes() {
  return {{"abs", change_sign},
          {"add", add_reals<std::plus<>>},
          {"copysign", copy_sign},
          {"div", divide_reals},
          {"fma", multiply_add_reals},
          {"mad", multiply_add_reals},
          {"max", extreme_real},
          {"min", extreme_real},
          {"mul", multiply_reals},
          {"neg", change_sign},
          {"rcp", exact_or_approximate<reciprocal_of>},
          {"sqrt", exact_or_approximate<root_of>},
          {"sub", add_reals<std::minus<>>}};
}

}  // namespace fp8check::emulator::ptx
