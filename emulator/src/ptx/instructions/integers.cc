// Arithmetic and logic on integers and predicates.
#include <bit>

#include "ptx/instructions/opcodes.h"

namespace fp8check::emulator::ptx {
namespace {

int64_t as_signed(DataType type, Word word) { return static_cast<int64_t>(type.extend(word)); }
Word saturated(int64_t value) {
  return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX) & kU32.mask();
}
Word low_bits(Word count) { return count >= 64 ? ~Word{0} : (Word{1} << count) - 1; }
bool is_logical(DataType type) { return type == kPredicate || is_one_integer(type); }

template <class Operation>
void logic(Decoder& in) {
  const DataType t = in.type(is_logical);
  in.compute([mask = t.mask()](Word a, Word b) { return Operation()(a, b) & mask; }, t, t);
}

/// Takes .cc, by which an instruction leaves a carry for addc, subc or madc.
template <class Terms, class... Types>
void sum_with_carry(Decoder& in, DataType t, bool subtracts, Terms terms, Types... types) {
  const bool takes_carry = in.opcode().size() == 4;
  const bool gives_carry = in.take("cc");
  const Slot d = in.target();
  const std::array from{in.source(types)...};
  in.emit([=](Word* r, State& state) {
    const auto [a, b] = terms(r, from);
    const __uint128_t added = __uint128_t{b & t.mask()} + (takes_carry && state.carry ? 1 : 0);
    const __uint128_t sum = (a & t.mask()) + (subtracts ? -added : added);
    if (gives_carry) state.carry = sum >> t.bits != 0;
    r[d] = static_cast<Word>(sum) & t.mask();
  });
}

template <class Operation>
void add_integers(Decoder& in) {
  const DataType t = in.type(is_integer);
  if (in.take("sat")) {
    require(t.is_signed() && t.bits == 32);
    in.compute(
        [t](Word a, Word b) { return saturated(Operation()(as_signed(t, a), as_signed(t, b))); }, t,
        t);
  } else if (t.lanes == 2) {
    in.compute([t](Word a, Word b) { return by_lane(t, Operation(), a, b); }, t, t);
  } else if (in.has("cc") || in.opcode().size() == 4) {
    sum_with_carry(
        in, t, in.opcode().starts_with("sub"),
        [](const Word* r, auto from) { return std::pair(r[from[0]], r[from[1]]); }, t, t);
  } else {
    in.compute([mask = t.mask()](Word a, Word b) { return Operation()(a, b) & mask; }, t, t);
  }
}

Word high_product(DataType t, Word a, Word b) {
  const auto wide = [&](Word word) {
    return t.is_signed() ? static_cast<__uint128_t>(as_signed(t, word)) : word & t.mask();
  };
  return static_cast<Word>(wide(a) * wide(b) >> t.bits) & t.mask();
}

enum class Half : uint8_t { low, high, both };
Half half_of(Decoder& in, DataType t) {
  const auto half = static_cast<Half>(in.choose({"lo", "hi", "wide"}));
  require(half != Half::both || t.bits <= 32);
  return half;
}

void multiply_integers(Decoder& in) {
  const DataType t = in.type(is_one_integer);
  const Half half = half_of(in, t);
  if (half == Half::low)
    return in.compute([mask = t.mask()](Word a, Word b) { return a * b & mask; }, t, t);
  if (half == Half::high)
    return in.compute([t](Word a, Word b) { return high_product(t, a, b); }, t, t);
  in.compute([t](Word a, Word b) { return t.extend(a) * t.extend(b) & t.widened().mask(); }, t, t);
}

void multiply_add_integers(Decoder& in) {
  const DataType t = in.type(is_one_integer);
  const Half half = half_of(in, t);
  if (half == Half::both) {
    in.compute([t](Word a, Word b,
                   Word c) { return (t.extend(a) * t.extend(b) + c) & t.widened().mask(); },
               t, t, t.widened());
  } else if (half == Half::low && !in.has("cc") && in.opcode() == "mad") {
    in.compute([mask = t.mask()](Word a, Word b, Word c) { return (a * b + c) & mask; }, t, t, t);
  } else {
    const auto terms = [=](const Word* r, auto from) {
      const Word a = r[from[0]];
      const Word b = r[from[1]];
      return std::pair(half == Half::low ? a * b : high_product(t, a, b), r[from[2]]);
    };
    sum_with_carry(in, t, false, terms, t, t, t);
  }
}

void multiply_24_bits(Decoder& in) {
  const DataType t = in.type(is_word);
  const auto product = [factor = DataType{t.kind, 24}, shift = 16 * in.choose({"lo", "hi"})](
                           Word a, Word b) {
    return factor.extend(a) * factor.extend(b) >> shift & kU32.mask();
  };
  if (in.opcode() == "mul24") return in.compute(product, t, t);
  in.compute([=](Word a, Word b, Word c) { return (product(a, b) + c) & kU32.mask(); }, t, t, t);
}

/// Division by zero gives all ones on a GPU, and no fault.
template <class Operation>
void divide_integers(Decoder& in) {
  const DataType t = in.type(is_one_integer);
  in.compute(
      [t](Word a, Word b) -> Word {
        if ((b & t.mask()) == 0) return t.mask();
        if (!t.is_signed()) return Operation()(a & t.mask(), b & t.mask());
        if (as_signed(t, b) == -1) return -Operation()(a, Word{1}) & t.mask();
        return Operation()(as_signed(t, a), as_signed(t, b)) & t.mask();
      },
      t, t);
}

template <class Prefers>
void extreme_integer(Decoder& in) {
  const DataType t = in.type(is_integer);
  const auto pick = [t, relu = in.take("relu")](Word a, Word b) {
    const Word picked = Prefers()(t.rank(a), t.rank(b)) ? a : b;
    return relu && (picked & t.sign_bit()) != 0 ? 0 : picked;
  };
  in.compute([t, pick](Word a, Word b) { return by_lane(t, pick, a, b); }, t, t);
}

void negate_integer(Decoder& in) {
  const DataType t = in.type(is_one_integer);
  in.compute([t, always = in.opcode() == "neg"](
                 Word a) { return (always || (a & t.sign_bit()) != 0 ? -a : a) & t.mask(); },
             t);
}

void sum_of_differences(Decoder& in) {
  const DataType t = in.type(is_one_integer);
  in.compute([t](Word a, Word b,
                 Word c) { return ((t.rank(a) < t.rank(b) ? b - a : a - b) + c) & t.mask(); },
             t, t, t);
}

void dot_product(Decoder& in) {
  const int terms = in.opcode() == "dp4a" ? 4 : 2;
  const int first = terms == 2 ? 16 * in.choose({"lo", "hi"}) : 0;
  const DataType left{in.type(is_word).kind, static_cast<uint8_t>(32 / terms)};
  const DataType right{in.type(is_word).kind, 8};
  in.compute(
      [=](Word a, Word b, Word c) {
        for (int i = 0; i < terms; ++i)
          c += left.extend(a >> i * left.bits) * right.extend(b >> (first + 8 * i));
        return c & kU32.mask();
      },
      kU32, kU32, kU32);
}

void invert(Decoder& in) {
  const DataType t = in.type(is_logical);
  if (in.opcode() == "not") return in.compute([mask = t.mask()](Word a) { return ~a & mask; }, t);
  in.compute([mask = t.mask()](Word a) -> Word { return (a & mask) == 0 ? 1 : 0; }, t);
}

void logic_by_table(Decoder& in) {
  in.type(is_word);
  in.compute(
      [](Word a, Word b, Word c, Word table) {
        Word result = 0;
        for (int row = 0; row < 8; ++row) {
          if ((table >> row & 1) != 0)
            result |=
                ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
        }
        return result & kU32.mask();
      },
      kU32, kU32, kU32, kU32);
}

void shift_left(Decoder& in) {
  const DataType t = in.type(is_one_integer);
  in.compute(
      [mask = t.mask()](Word a, Word by) {
        return static_cast<uint32_t>(by) < 64 ? a << by % 64 & mask : 0;
      },
      t, kU32);
}

void shift_right(Decoder& in) {
  const DataType t = in.type(is_one_integer);
  if (t.is_signed()) {
    in.compute(
        [t](Word a, Word by) { return as_signed(t, a) >> std::min<uint32_t>(by, 63) & t.mask(); },
        t, kU32);
  } else {
    in.compute(
        [mask = t.mask()](Word a, Word by) {
          return static_cast<uint32_t>(by) < 64 ? (a & mask) >> by % 64 : 0;
        },
        t, kU32);
  }
}

/// Takes .clamp or .wrap, which say what becomes of a count of bits past 31.
auto count_limiter(Decoder& in) {
  return [wraps = in.choose({"clamp", "wrap"}) == 1](Word count) {
    return wraps ? count % 32 : std::min<uint32_t>(count, 32);
  };
}

void funnel_shift(Decoder& in) {
  in.type(is_word);
  in.compute(
      [is_left = in.choose({"r", "l"}) == 1, limit = count_limiter(in)](Word low, Word high,
                                                                        Word by) {
        return (high << 32 | (low & kU32.mask())) >> (is_left ? 32 - limit(by) : limit(by)) &
               kU32.mask();
      },
      kU32, kU32, kU32);
}

void bit_mask(Decoder& in) {
  in.type(is_word);
  in.compute(
      [limit = count_limiter(in)](Word first, Word count) {
        return low_bits(limit(count)) << limit(first) & kU32.mask();
      },
      kU32, kU32);
}

void extend_bits(Decoder& in) {
  const DataType t = in.type(is_word);
  in.compute(
      [t, limit = count_limiter(in)](Word a, Word count) {
        return limit(count) == 0
                   ? 0
                   : DataType{t.kind, static_cast<uint8_t>(limit(count))}.extend(a) & t.mask();
      },
      t, kU32);
}

/// Of a field's place or length, 32-bit instructions read only the low byte.
Word field_operand(DataType t, Word operand) {
  return operand & (t.bits == 32 ? 0xFF : kU32.mask());
}

void extract_field(Decoder& in) {
  const DataType t = in.type(is_one_integer);
  in.compute(
      [t](Word a, Word first, Word count) -> Word {
        first = field_operand(t, first);
        count = std::min<Word>(field_operand(t, count), t.bits);
        if (count == 0) return 0;
        const Word shifted = t.is_signed() ? as_signed(t, a) >> std::min<Word>(first, 63)
                             : first < 64  ? (a & t.mask()) >> first
                                           : 0;
        return DataType{t.kind, static_cast<uint8_t>(count)}.extend(shifted) & t.mask();
      },
      t, kU32, kU32);
}

void insert_field(Decoder& in) {
  const DataType t = in.type(is_one_integer);
  in.compute(
      [t](Word field, Word into, Word first, Word count) {
        first = field_operand(t, first);
        if (first >= t.bits) return into & t.mask();
        const Word place = low_bits(field_operand(t, count)) << first;
        return ((into & ~place) | (field << first & place)) & t.mask();
      },
      t, t, kU32, kU32);
}

void count_ones(Decoder& in) {
  const DataType t = in.type(is_one_integer);
  in.compute([t](Word a) -> Word { return std::popcount(a & t.mask()); }, t);
}

void count_leading_zeros(Decoder& in) {
  const DataType t = in.type(is_one_integer);
  in.compute([t](Word a) -> Word { return t.bits - std::bit_width(a & t.mask()); }, t);
}

void find_leading_bit(Decoder& in) {
  const DataType t = in.type(is_one_integer);
  in.compute(
      [t, from_top = in.take("shiftamt")](Word a) -> Word {
        const Word width =
            std::bit_width((t.is_signed() && as_signed(t, a) < 0 ? ~a : a) & t.mask());
        return width == 0 ? kU32.mask() : from_top ? t.bits - width : width - 1;
      },
      t);
}

void reverse_bits(Decoder& in) {
  const DataType t = in.type(is_one_integer);
  in.compute(
      [t](Word a) {
        Word reversed = 0;
        for (int bit = 0; bit < t.bits; ++bit) reversed = reversed << 1 | (a >> bit & 1);
        return reversed;
      },
      t);
}

void permute_bytes(Decoder& in) {
  // For each mode, the selectors that the low two bits of the third operand stand for.
  static constexpr std::array<Word, 6> kModes{0x6543'5432'4321'3210, 0x0123'7012'6701'5670,
                                              0x3333'2222'1111'0000, 0x3333'3222'3211'3210,
                                              0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  in.type(is_word);
  in.compute(
      [mode = in.take_any({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"})](Word a, Word b,
                                                                        Word selectors) {
        if (mode >= 0) selectors = kModes[mode] >> selectors % 4 * 16;
        const Word bytes = b << 32 | (a & kU32.mask());
        Word result = 0;
        for (int i = 0; i < 4; ++i, selectors >>= 4) {
          const Word byte = bytes >> selectors % 8 * 8 & 0xFF;
          result |= ((selectors & 8) != 0 ? (byte >> 7) * 0xFF : byte) << 8 * i;
        }
        return result;
      },
      kU32, kU32, kU32);
}

}  // namespace

Opcodes integer_opcodes() {
  return {{"abs", negate_integer},
          {"add", add_integers<std::plus<>>},
          {"addc", add_integers<std::plus<>>},
          {"and", logic<std::bit_and<>>},
          {"bfe", extract_field},
          {"bfi", insert_field},
          {"bfind", find_leading_bit},
          {"bmsk", bit_mask},
          {"brev", reverse_bits},
          {"clz", count_leading_zeros},
          {"cnot", invert},
          {"div", divide_integers<std::divides<>>},
          {"dp2a", dot_product},
          {"dp4a", dot_product},
          {"lop3", logic_by_table},
          {"mad", multiply_add_integers},
          {"mad24", multiply_24_bits},
          {"madc", multiply_add_integers},
          {"max", extreme_integer<std::greater<>>},
          {"min", extreme_integer<std::less<>>},
          {"mul", multiply_integers},
          {"mul24", multiply_24_bits},
          {"neg", negate_integer},
          {"not", invert},
          {"or", logic<std::bit_or<>>},
          {"popc", count_ones},
          {"prmt", permute_bytes},
          {"rem", divide_integers<std::modulus<>>},
          {"sad", sum_of_differences},
          {"shf", funnel_shift},
          {"shl", shift_left},
          {"shr", shift_right},
          {"sub", add_integers<std::minus<>>},
          {"subc", add_integers<std::minus<>>},
          {"szext", extend_bits},
          {"xor", logic<std::bit_xor<>>}};
}

}  // namespace fp8check::emulator::ptx
