// Comparing, testing and selecting.
#include "ptx/instructions/opcodes.h"

namespace fp8check::emulator::ptx {
namespace {

/// A set of the ways in which two values can stand.
struct Comparison {
  enum : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };
  uint8_t holds;

  template <class T>
  [[nodiscard]] Word of(T a, T b) const {
    return holds >> (a < b ? 0 : a == b ? 1 : a > b ? 2 : 3) & 1;
  }
};

Comparison take_comparison(Decoder& in, DataType type) {
  if (const int unsigned_one = in.take_any({"lo", "ls", "hi", "hs"}); unsigned_one >= 0) {
    require(!type.is_signed() && !type.is_real());
    return {std::array<uint8_t, 4>{1, 3, 4, 6}[unsigned_one]};
  }
  return {static_cast<uint8_t>(1 + in.choose({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan",
                                              "ltu", "equ", "leu", "gtu", "neu", "geu"}))};
}

/// The general form: a comparison of a lane, which may be joined with a predicate.
struct Test {
  RealForm form;
  Comparison comparison;
  int join;
  Slot a = 0;
  Slot b = 0;
  Predicate other = {};

  explicit Test(Decoder& in)
      : form{.type = in.type(is_storable), .flushes = in.take("ftz")},
        comparison(take_comparison(in, form.type)),
        join(in.take_any({"and", "or", "xor"})) {
    require(is_one_integer(form.type) || is_arithmetic_real(form.type));
  }

  void take_sources(Decoder& in) {
    a = in.source(form.type);
    b = in.source(form.type);
    if (join >= 0) other = in.predicate();
  }

  [[nodiscard]] Word in(const Word* r, int lane, bool is_inverted = false) const {
    const DataType t = form.type;
    const Word left = r[a] >> lane * t.bits;
    const Word right = r[b] >> lane * t.bits;
    const bool holds =
        (t.is_real() ? comparison.of(form.read(left), form.read(right))
                     : comparison.of(t.rank(left), t.rank(right))) != Word{is_inverted};
    const bool with = join >= 0 && other.in(r);
    return (join == 0 ? holds && with : join == 1 ? holds || with : holds != with) ? 1 : 0;
  }
};

void set_predicate(Decoder& in) {
  Test test(in);
  const DataType t = test.form.type;
  const Comparison comparison = test.comparison;
  if (test.join < 0 && in.peek().kind == Operand::Kind::reg) {
    if (!t.is_real())
      return in.compute([=](Word a, Word b) { return comparison.of(t.rank(a), t.rank(b)); }, t, t);
    if (test.form.is_plain_f32())
      return in.compute([=](Word a, Word b) { return comparison.of(as_f32(a), as_f32(b)); }, t, t);
  }
  const std::array<Slot, 2> targets = in.target_pair();
  test.take_sources(in);
  in.emit([=](Word* r, State&) {
    const Word first = test.in(r, 0);
    r[targets[1]] = test.in(r, t.lanes - 1, t.lanes == 1);
    r[targets[0]] = first;
  });
}

void set_value(Decoder& in) {
  const DataType result = in.type(is_storable);
  Test test(in);
  const Slot d = in.target();
  test.take_sources(in);
  const bool is_packed = test.form.type.lanes == 2;
  require(!result.is_real() || result.lanes == test.form.type.lanes);
  const Word truth = result.is_real() ? RealForm{result}.write(1)
                     : is_packed      ? 0xFFFF
                                      : result.mask();
  in.emit([=](Word* r, State&) {
    r[d] = truth * (test.in(r, 0) | (is_packed ? test.in(r, 1) << 16 : 0));
  });
}

void select_by_predicate(Decoder& in) {
  const DataType t = in.type(is_storable);
  const Slot d = in.target();
  const Slot a = in.source(t);
  const Slot b = in.source(t);
  in.emit([=, condition = in.predicate()](Word* r, State&) { r[d] = r[condition.in(r) ? a : b]; });
}

void select_by_sign(Decoder& in) {
  const DataType t = in.type(is_storable);
  const RealForm sign{.type = in.type([](DataType type) { return type.bits == 32; }),
                      .flushes = in.take("ftz")};
  in.compute(
      [sign](Word a, Word b, Word c) {
        return (sign.type.is_real() ? sign.read(c) >= 0 : (c & kU32.sign_bit()) == 0) ? a : b;
      },
      t, t, sign.type);
}

void test_class(Decoder& in) {
  const DataType t = in.type([](DataType type) { return type.is_f32() || type.is_f64(); });
  in.compute(
      [t, wanted = in.choose({"finite", "infinite", "number", "notanumber", "normal",
                              "subnormal"})](Word a) -> Word {
        const int kind = t.is_f32() ? std::fpclassify(as_f32(a)) : std::fpclassify(as_f64(a));
        const std::array answers{kind != FP_INFINITE && kind != FP_NAN,
                                 kind == FP_INFINITE,
                                 kind != FP_NAN,
                                 kind == FP_NAN,
                                 kind == FP_NORMAL || kind == FP_ZERO,
                                 kind == FP_SUBNORMAL};
        return answers[wanted] ? 1 : 0;
      },
      t);
}

}  // namespace

Opcodes comparison_opcodes() {
  return {{"selp", select_by_predicate},
          {"set", set_value},
          {"setp", set_predicate},
          {"slct", select_by_sign},
          {"testp", test_class}};
}

}  // namespace fp8check::emulator::ptx
