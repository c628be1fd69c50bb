#include "ptx/instructions/atomics.h"

#include <cstring>

#include "ptx/instructions/locations.h"

namespace fp8check::emulator::ptx {
namespace {

void atomic(Decoder& in) {
  const bool returns = in.opcode() == "atom";
  const Combination combination(in);
  const DataType t = combination.type();
  const size_t count = take_vector_length(in);
  require(count * t.bytes() <= kCellBytes);
  const Ordering ordering = take_ordering(in).value_or(Ordering{});
  const bool has_policy = take_cache_hints(in);
  const std::vector<Slot> olds = returns ? in.targets(count) : std::vector(count, Builder::kSink);
  const Address address = in.address(in.space());
  const std::vector<Slot> values = in.sources(t, count);
  const Slot swapped_in = combination.compares() ? in.source(t) : Builder::kSink;
  if (has_policy) in.operand();

  in.emit([=, use = returns ? Use::atomic : Use::strong_write, site = in.site()](Word* r,
                                                                                 State& state) {
    const Location location = address.locate(r, state);
    std::byte* const target = reach(location, count * t.bytes(), use, state, site);
    std::array<Word, 8> found;
    bool has_changed = false;
    for (size_t i = 0; i < count; ++i) {
      found[i] = combination.apply(target + i * t.bytes(), r[values[i]], r[swapped_in],
                                   location.space == Space::global);
      has_changed |= std::memcmp(target + i * t.bytes(), &found[i], t.bytes()) != 0;
    }
    for (size_t i = 0; i < count; ++i) r[olds[i]] = found[i];
    end_strong_access(location, use, ordering, has_changed, state, site);
  });
}

}  // namespace

Combination::Combination(Decoder& in) : Combination(in, in.type(is_storable)) {
  require(is_one_integer(type_) || (is_arithmetic_real(type_) && kind_ <= Kind::max));
}

Combination::Combination(Decoder& in, DataType type)
    : kind_(static_cast<Kind>(
          in.choose({"add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"}))),
      type_(type) {
  in.take("noftz");
}

Word Combination::of_integers(Word old, Word value, Word swapped_in) const {
  value &= type_.mask();
  switch (kind_) {
    case Kind::add: return old + value;
    case Kind::min: return type_.rank(value) < type_.rank(old) ? value : old;
    case Kind::max: return type_.rank(value) > type_.rank(old) ? value : old;
    case Kind::increment: return old >= value ? 0 : old + 1;
    case Kind::decrement: return old == 0 || old > value ? value : old - 1;
    case Kind::bit_and: return old & value;
    case Kind::bit_or: return old | value;
    case Kind::bit_xor: return old ^ value;
    case Kind::exchange: return value;
    case Kind::compare_and_swap: break;
  }
  return old == value ? swapped_in : old;
}

Word Combination::apply(std::byte* target, Word value, Word swapped_in, bool flushes_f32) const {
  Word old = 0;
  std::memcpy(&old, target, type_.bytes());
  const RealForm form{.type = type_, .flushes = type_.is_f32() && flushes_f32};
  const auto of_reals = [&](Word left, Word right) {
    const double a = form.read(left);
    const double b = form.read(right);
    return form.write(kind_ == Kind::add ? a + b : extreme_of(a, b, kind_ == Kind::min));
  };
  const Word result =
      type_.is_real() ? by_lane(type_, of_reals, old, value) : of_integers(old, value, swapped_in);
  std::memcpy(target, &result, type_.bytes());
  return old;
}

Opcodes atomic_opcodes() { return {{"atom", atomic}, {"red", atomic}}; }

}  // namespace fp8check::emulator::ptx
