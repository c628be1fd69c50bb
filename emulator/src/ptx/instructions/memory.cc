// Loads, stores, and addresses.
#include <cstring>

#include "ptx/instructions/locations.h"
#include "ptx/instructions/opcodes.h"
#include "tma.h"

namespace fp8check::emulator::ptx {
namespace {

/// The registers that an access moves.
struct Elements {
  DataType type;
  size_t count;
  std::array<Slot, 8> slots = {};

  explicit Elements(Decoder& in) : type(in.type(is_storable)), count(take_vector_length(in)) {
    require(bytes() <= kCellBytes);
    if (type.lanes == 2) type = {DataType::Kind::bits, static_cast<uint8_t>(8 * type.bytes())};
  }
  [[nodiscard]] size_t bytes() const { return count * type.bytes(); }

  template <class Bits>
  void unpack_as(const std::byte* from, Word* r) const {
    for (size_t i = 0; i < count; ++i) {
      Bits bits;
      std::memcpy(&bits, from + i * sizeof bits, sizeof bits);
      r[slots[i]] = type.extend(bits);
    }
  }
  void unpack(const std::byte* from, Word* r) const {
    switch (type.bits) {
      case 8: return unpack_as<uint8_t>(from, r);
      case 16: return unpack_as<uint16_t>(from, r);
      case 32: return unpack_as<uint32_t>(from, r);
      default: return unpack_as<Word>(from, r);
    }
  }
  /// With room for the last whole Word, which each next element then overwrites.
  [[nodiscard]] std::array<std::byte, kCellBytes + sizeof(Word)> pack(const Word* r) const {
    std::array<std::byte, kCellBytes + sizeof(Word)> packed;
    for (size_t i = 0; i < count; ++i)
      std::memcpy(&packed[i * type.bytes()], &r[slots[i]], sizeof(Word));
    return packed;
  }
};

/// Null unless it names bytes of a kernel's parameter, which then need no check.
const std::byte* named_parameter(Decoder& in, size_t bytes) {
  const Operand& address = in.peek();
  if (address.parts.size() != 1 || address.parts[0].kind != Operand::Kind::variable) return nullptr;
  const std::span<std::byte> parameter = in.builder.kernel_parameter(*address.parts[0].variable);
  const Word offset = address.value + address.parts[0].value;
  return offset < parameter.size() && bytes <= parameter.size() - offset ? &parameter[offset]
                                                                         : nullptr;
}

void load(Decoder& in) {
  Elements to(in);
  const StateSpace space = in.space();
  const std::optional<Ordering> ordering = take_ordering(in);
  const bool has_policy = take_cache_hints(in);
  const Use use = ordering ? Use::strong_read : in.take("nc") ? Use::constant_read : Use::read;
  std::ranges::copy(in.targets(to.count), to.slots.begin());
  if (const std::byte* const parameter = named_parameter(in, to.bytes())) {
    in.operand();
    return in.emit([=](Word* r, State&) { to.unpack(parameter, r); });
  }
  in.emit([=, address = in.address(space), site = in.site()](Word* r, State& state) {
    const Location location = address.locate(r, state);
    to.unpack(reach(location, to.bytes(), use, state, site), r);
    if (ordering) end_strong_access(location, use, *ordering, false, state, site);
  });
  if (has_policy) in.operand();
}

void store_to_block(Decoder& in, Elements from, Address address) {
  in.require("mbarrier::complete_tx::bytes");
  in.emit([=, barrier = in.address(address.in), site = in.site()](Word* r, State& state) {
    const auto packed = from.pack(r);
    send_to_block(address.shared(r, state, site), std::span(packed).first(from.bytes()),
                  barrier.shared(r, state, site), site);
  });
}

void store(Decoder& in) {
  Elements from(in);
  const std::optional<Ordering> ordering = take_ordering(in);
  const bool has_policy = take_cache_hints(in);
  const Address address = in.address(in.space());
  std::ranges::copy(in.sources(from.type, from.count), from.slots.begin());
  if (in.take("async")) return store_to_block(in, from, address);
  in.emit([=, site = in.site()](Word* r, State& state) {
    const Location location = address.locate(r, state);
    const auto packed = from.pack(r);
    if (!ordering) return store_at(location, packed.data(), from.bytes(), state, site);
    std::byte* const target = reach(location, from.bytes(), Use::strong_write, state, site);
    const bool changes = std::memcmp(target, packed.data(), from.bytes()) != 0;
    std::memcpy(target, packed.data(), from.bytes());
    end_strong_access(location, Use::strong_write, *ordering, changes, state, site);
  });
  if (has_policy) in.operand();
}

/// A register, or a variable with an offset.
Address address_value(Decoder& in, StateSpace space) {
  return in.address_for({.kind = Operand::Kind::address, .parts = {in.operand()}}, space);
}

void convert_address(Decoder& in) {
  const bool from_generic = in.take("to");
  const StateSpace space = in.space();
  const bool has_window = space.space == Space::shared || space.space == Space::local;
  require(in.type(is_one_integer).bits == 64 || (has_window && from_generic));
  const Word window = !has_window || from_generic    ? 0
                      : space.space == Space::shared ? kSharedWindow
                                                     : kLocalWindow;
  const Slot d = in.target();
  if (space.space == Space::parameter && !from_generic) {
    return in.emit([d, from = address_value(in, space)](Word* r, State& state) {
      r[d] = state.run.widen_parameter(r[from.base] + from.offset);
    });
  }
  in.emit([=, from = address_value(in, space), mask = has_window ? kU32.mask() : kU64.mask()](
              Word* r, State&) { r[d] = ((r[from.base] + from.offset) & mask) | window; });
}

void test_space(Decoder& in) {
  const StateSpace wanted = in.space();
  require(wanted.space == Space::global || wanted.space == Space::shared ||
          wanted.space == Space::local);
  const Slot d = in.target();
  in.emit([=, address = address_value(in, {})](Word* r, State& state) {
    const Location location = address.locate(r, state);
    const bool is_remote =
        location.space == Space::shared && (location.at & ~Word{kOffsetMask}) != state.rank_bits;
    r[d] = location.space == wanted.space && (wanted.spans_cluster || !is_remote) ? 1 : 0;
  });
}

void map_to_block(Decoder& in) {
  const StateSpace space = in.space();
  in.type(is_one_integer);
  const Slot d = in.target();
  const Address address = address_value(in, space);
  in.emit([=, rank = in.source(kU32)](Word* r, State& state) {
    // A rank past the cluster's is a fault only once the address is used.
    r[d] = (space.space == Space::generic ? kSharedWindow : 0) | (r[rank] & 0xFF) << kRankShift |
           (address.locate(r, state).at & kOffsetMask);
  });
}

void rank_of_address(Decoder& in) {
  const StateSpace space = in.space();
  in.type(is_one_integer);
  const Slot d = in.target();
  in.emit([=, address = address_value(in, space)](Word* r, State& state) {
    r[d] = rank_of(address.locate(r, state).at);
  });
}

}  // namespace

Opcodes memory_opcodes() {
  return {{"applypriority", ignore},
          {"createpolicy", ignore},
          {"cvta", convert_address},
          {"getctarank", rank_of_address},
          {"isspacep", test_space},
          {"ld", load},
          {"ldu", load},
          {"mapa", map_to_block},
          {"prefetch", ignore},
          {"prefetchu", ignore},
          {"st", store}};
}

}  // namespace fp8check::emulator::ptx
