// mov and cvt.
#include "ptx/instructions/opcodes.h"

namespace fp8check::emulator::ptx {
namespace {

using reference::Type;

/// So that a loop that waits for the clock soon ends.
constexpr Word kTicksPerReading = 256;

void move_address(Decoder& in, DataType t) {
  const Slot d = in.target();
  const Operand& named = in.operand();
  const Space space = named.variable->space;
  const bool is_short_parameter =
      t.bits < 64 && !in.builder.kernel_parameter(*named.variable).empty();
  if (t.bits < 64 && space != Space::shared && space != Space::local && !is_short_parameter)
    throw Unmodelled{"a 32-bit address of global or constant memory"};
  const Word first =
      is_short_parameter ? std::bit_cast<Word>(in.builder.program.all_parameters.data()) : 0;
  in.emit([d, t, base = in.builder.address_of(*named.variable), offset = named.value - first](
              Word* r, State&) { r[d] = (r[base] + offset) & t.mask(); });
}

DataType part_of(DataType whole, size_t parts) {
  require((parts == 1 || parts == 2 || parts == 4) && whole.bytes() >= parts);
  return {DataType::Kind::bits, static_cast<uint8_t>(8 * whole.bytes() / parts)};
}

void pack(Decoder& in, DataType t) {
  const Slot d = in.target();
  const DataType part = part_of(t, in.peek().parts.size());
  in.emit([=, parts = in.sources(part)](Word* r, State&) {
    Word whole = 0;
    for (size_t i = 0; i < parts.size(); ++i) whole |= (r[parts[i]] & part.mask()) << i * part.bits;
    r[d] = whole;
  });
}

void unpack(Decoder& in, DataType t) {
  const std::vector<Slot> parts = in.targets();
  in.emit([=, part = part_of(t, parts.size()), a = in.source(t)](Word* r, State&) {
    const Word whole = r[a];
    for (size_t i = 0; i < parts.size(); ++i) r[parts[i]] = whole >> i * part.bits & part.mask();
  });
}

void move_value(Decoder& in) {
  const DataType t = in.type();
  const Operand& from = in.peek(1);
  if (from.kind == Operand::Kind::variable) return move_address(in, t);
  if (from.kind == Operand::Kind::list) return pack(in, t);
  if (in.peek().kind == Operand::Kind::list) return unpack(in, t);
  if (from.name == "%clock" || from.name == "%clock64" || from.name == "%globaltimer") {
    in.emit([t, d = in.target()](Word* r, State& state) {
      r[d] = (state.run.clock += kTicksPerReading) & t.mask();
    });
    in.operand();
    return;
  }
  // All 64 bits, so that a copy of an accumulator keeps its mark.
  in.compute([](Word a) { return a; }, t);
}

void integer_to_integer(Decoder& in, DataType to, DataType from) {
  if (!in.take("sat")) return in.compute([=](Word a) { return to.extend(from.extend(a)); }, from);
  in.compute(
      [=](Word a) {
        const __int128_t value =
            from.is_signed() ? __int128_t{static_cast<int64_t>(from.extend(a))} : from.extend(a);
        const __int128_t least = to.is_signed() ? -__int128_t{to.sign_bit()} : 0;
        return static_cast<Word>(std::clamp(value, least, least + to.mask()));
      },
      from);
}

void integer_to_real(Decoder& in, RealForm to, DataType from) {
  in.compute(
      [=](Word a) {
        const Word value = from.extend(a);
        const bool is_negative = from.is_signed() && value >> 63 != 0;
        if (to.type.is_f64()) {
          const Word low = value & kU32.mask();
          const double high =
              is_negative ? -static_cast<double>(low - value) : static_cast<double>(value - low);
          return to.write(rounded(to.rounding, std::plus(), high, static_cast<double>(low)));
        }
        return to.write(is_negative ? -odd_real(-value) : odd_real(value));
      },
      from);
}

void real_to_integer(Decoder& in, DataType to, RealForm from, Rounding rounding) {
  in.take("sat");
  const double least = to.is_signed() ? -static_cast<double>(to.sign_bit()) : 0;
  const double past_most = (to.is_signed() ? 1 : 2) * static_cast<double>(to.sign_bit());
  in.compute(
      [=](Word a) -> Word {
        const double whole = std::max(round_to_whole(from.read(a), rounding), least);
        if (std::isnan(whole))
          return from.type.is_f64() || to.bits == 64 ? to.extend(to.sign_bit()) : 0;
        if (whole >= past_most) return to.is_signed() ? to.sign_bit() - 1 : to.mask();
        return whole < 0 ? static_cast<Word>(static_cast<int64_t>(whole))
                         : static_cast<Word>(whole);
      },
      from.type);
}

void to_tf32(Decoder& in) {
  constexpr Word kDropped = 0x1FFF;
  in.compute(
      [mode = in.choose({"rz", "rn", "rna"}), relu = in.take("relu"),
       stays_finite = in.take("satfinite")](Word a) -> Word {
        const Word sign = a & kU32.sign_bit();
        Word magnitude = a & kF32Nan;
        const bool is_nan = std::isnan(as_f32(a));
        if (is_nan && mode != 2) return kF32Nan & ~kDropped;
        if (mode > 0 && !is_nan) magnitude += kDropped / 2 + (mode == 2 ? 1 : magnitude >> 13 & 1);
        if (stays_finite && !std::isfinite(as_f32(magnitude))) magnitude -= kDropped + 1;
        return relu && sign != 0 ? 0 : (sign | magnitude) & ~kDropped;
      },
      kF32);
}

template <Type kTo>
void from_plain_f32(Decoder& in, int lanes) {
  static constexpr auto kNarrow = [](Word a) -> Word { return encode(kTo, as_f32(a)); };
  if (lanes == 1) return in.compute(kNarrow, kF32);
  in.compute([](Word high, Word low) { return kNarrow(high) << 8 * bytes_of(kTo) | kNarrow(low); },
             kF32, kF32);
}

void real_to_real(Decoder& in, RealForm to, RealForm from, int whole) {
  const DataType t = to.type;
  if (from.is_plain_f32() && whole < 0 && t.bits <= 16 && to.rounding == Rounding::nearest &&
      to.clamp == RealForm::Clamp::none && to.stays_finite == (t.bits == 8)) {
    constexpr std::array kUsual{from_plain_f32<Type::e4m3>, from_plain_f32<Type::e5m2>,
                                from_plain_f32<Type::bf16>, from_plain_f32<Type::f16>};
    return kUsual.at(static_cast<size_t>(t.format))(in, t.lanes);
  }
  if (to.is_plain_f32() && from.type.format == Type::bf16 && from.type.lanes == 1 && whole < 0)
    return in.compute([](Word a) { return a << 16 & kU32.mask(); }, from.type);

  const auto lane = [=](Word a) {
    // Of all conversions, only those from F64 keep a NaN's sign and its leading bits.
    if (from.type.is_f64() && !t.is_f64() && std::isnan(as_f64(a)) &&
        to.clamp == RealForm::Clamp::none) {
      const int fraction_bits = format_of(t.format).fraction_bits;
      const Word exponent_and_quiet = t.sign_bit() - (Word{1} << (fraction_bits - 1));
      return (a >> 63) * t.sign_bit() | exponent_and_quiet | a << 12 >> (64 - fraction_bits);
    }
    return to.write(whole < 0 ? from.read(a)
                              : round_to_whole(from.read(a), static_cast<Rounding>(whole)));
  };
  if (t.lanes == 1) {
    require(from.type.lanes == 1);
    in.compute(lane, from.type);
  } else if (from.type.lanes == 2) {
    in.compute([=](Word a) { return lane(a >> from.type.bits) << t.bits | lane(a); }, from.type);
  } else {
    in.compute([=](Word high, Word low) { return lane(high) << t.bits | lane(low); }, from.type,
               from.type);
  }
}

void convert(Decoder& in) {
  const auto is_convertible = [](DataType type) { return type.is_real() || is_one_integer(type); };
  const DataType to = in.type(is_convertible);
  const DataType from = in.type(is_convertible);
  require(from.kind != DataType::Kind::tf32);
  if (to.kind == DataType::Kind::tf32) return to_tf32(in);
  if (!to.is_real() && !from.is_real()) return integer_to_integer(in, to, from);

  const bool flushes = in.take("ftz");
  const RealForm read{.type = from, .flushes = flushes && from.is_f32() && to.format != Type::f16};
  const int whole = from.is_real() ? in.take_any({"rni", "rzi", "rmi", "rpi"}) : -1;
  if (!to.is_real()) {
    require(whole >= 0 && from.lanes == 1);
    return real_to_integer(in, to, read, static_cast<Rounding>(whole));
  }
  const RealForm written{
      to, static_cast<Rounding>(std::max(in.take_any({"rn", "rz", "rm", "rp"}), 0)),
      flushes && to.is_f32(), static_cast<RealForm::Clamp>(1 + in.take_any({"sat", "relu"})),
      in.take("satfinite")};
  if (from.is_real()) return real_to_real(in, written, read, whole);
  require(to.lanes == 1);
  integer_to_real(in, written, from);
}

}  // namespace

Opcodes conversion_opcodes() { return {{"cvt", convert}, {"mov", move_value}}; }

}  // namespace fp8check::emulator::ptx
