#include "ptx/compile/decoder.h"

#include "ptx/compile/sources.h"
#include "ptx/text/declarations.h"

namespace fp8check::emulator::ptx {
namespace {

std::span<const Operand> items_of(const Operand& operand, size_t count) {
  const std::span<const Operand> items =
      operand.kind == Operand::Kind::list ? operand.parts : std::span(&operand, 1);
  require(!items.empty() && (count == 0 || items.size() == count));
  return items;
}

}  // namespace

Shared Address::shared(const Word* r, const State& state, Site site) const {
  const Location location = locate(r, state);
  if (location.space != Space::shared || location.at > kU32.mask())
    fault(Fault::Kind::out_of_bounds, "its address is not one of shared memory", site);
  return static_cast<Shared>(location.at);
}

Site Decoder::site() {
  const char*& text = frame_.descriptions[statement_.place];
  Program& program = builder.program;
  if (text == nullptr)
    text = program.keep(describe(program.sources[frame_.first_source + statement_.place]))->c_str();
  Site site(text, statement_.line);
  site.kind = Site::Kind::ptx;
  return site;
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Decoder::take_any(std::initializer_list<std::string_view> modifiers) {
  const auto* const found = std::ranges::find_if(modifiers, [&](auto each) { return take(each); });
  return found == modifiers.end() ? -1 : static_cast<int>(found - modifiers.begin());
}

int Decoder::choose(std::initializer_list<std::string_view> modifiers) {
  const int index = take_any(modifiers);
  ptx::require(index >= 0);
  return index;
}

std::string_view Decoder::take_starting(std::string_view prefix) {
  const auto found =
      std::ranges::find_if(modifiers_, [&](auto each) { return each.starts_with(prefix); });
  if (found == modifiers_.end()) return {};
  const std::string_view modifier = *found;
  modifiers_.erase(found);
  return modifier;
}

bool Decoder::names_a_real() const {
  return std::ranges::any_of(modifiers_,
                             [](auto each) { return type_named(each).value_or(kU32).is_real(); });
}

DataType Decoder::type() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<DataType> named = type_named(modifier)) {
      take(modifier);
      return *named;
    }
  }
  throw Unmodelled{};
}

DataType Decoder::type(bool (*suits)(DataType)) {
  const DataType named = type();
  ptx::require(suits(named));
  return named;
}

StateSpace Decoder::space() {
  static const std::map<std::string_view, StateSpace> spaces{
      {"global", {Space::global}},        {"const", {Space::constant}},
      {"local", {Space::local}},          {"shared", {Space::shared}},
      {"shared::cta", {Space::shared}},   {"shared::cluster", {Space::shared, true}},
      {"param", {Space::parameter}},      {"param::entry", {Space::parameter}},
      {"param::func", {Space::parameter}}};
  for (const std::string_view modifier : modifiers_) {
    if (const auto found = spaces.find(modifier); found != spaces.end()) {
      take(modifier);
      return found->second;
    }
  }
  return {};
}

const Operand& Decoder::peek(size_t ahead) const {
  ptx::require(operands_left() > ahead);
  return statement_.operands[next_operand_ + ahead];
}

const Operand& Decoder::operand() {
  const Operand& next = peek();
  ++next_operand_;
  return next;
}

Slot Decoder::target_for(const Operand& operand) {
  if (operand.name == "_") return Builder::kSink;
  ptx::require(operand.kind == Operand::Kind::reg && !operand.is_negated);
  return frame_.slots[operand.id];
}

Slot Decoder::source_for(const Operand& operand, DataType type) {
  ptx::require(!operand.is_negated || opcode() == "fma");
  switch (operand.kind) {
    case Operand::Kind::reg: return frame_.slots[operand.id];
    case Operand::Kind::integer:
      ptx::require(operand.value == 0 || !(type.is_f32() || type.is_f64()));
      [[fallthrough]];
    case Operand::Kind::f32:
    case Operand::Kind::f64: return builder.constant(bits_of_number(operand, type));
    case Operand::Kind::name: return builder.special(operand.name, static_cast<int>(operand.id));
    default: throw Unmodelled{};
  }
}

std::vector<Slot> Decoder::targets(size_t count) {
  std::vector<Slot> slots;
  for (const Operand& item : items_of(operand(), count)) slots.push_back(target_for(item));
  return slots;
}

std::vector<Slot> Decoder::sources_for(const Operand& operand, DataType type, size_t count) {
  std::vector<Slot> slots;
  for (const Operand& item : items_of(operand, count)) slots.push_back(source_for(item, type));
  return slots;
}

std::array<Slot, 2> Decoder::target_pair() {
  const std::vector<Slot> slots = targets();
  ptx::require(slots.size() <= 2);
  return {slots[0], slots.size() == 2 ? slots[1] : Builder::kSink};
}

Predicate Decoder::predicate() {
  Operand plain = operand();
  const bool is_negated = std::exchange(plain.is_negated, false);
  return {source_for(plain, kPredicate), is_negated};
}

Word Decoder::immediate() {
  ptx::require(peek().kind == Operand::Kind::integer);
  return operand().value;
}

Address Decoder::address(StateSpace space) {
  ptx::require(peek().parts.size() == 1);
  return address_for(operand(), space);
}

Address Decoder::address_for(const Operand& operand, StateSpace space) {
  ptx::require(operand.kind == Operand::Kind::address);
  const Operand& base = operand.parts[0];
  if (base.kind != Operand::Kind::variable) return {source_for(base, kU64), space, operand.value};
  if (base.variable->space == Space::shared) space.space = Space::shared;
  return {builder.address_of(*base.variable), space, operand.value + base.value};
}

Label Decoder::label_for(const Operand& operand) {
  ptx::require(operand.kind == Operand::Kind::label);
  return &(*frame_.labels)[operand.id];
}

void Decoder::expect_nothing_left() const {
  ptx::require(modifiers_.empty() && operands_left() == 0);
}

}  // namespace fp8check::emulator::ptx
