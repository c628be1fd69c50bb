#include "fp8check/reference/convention.h"

#include <charconv>
#include <cmath>
#include <stdexcept>

#include "name_parts.h"

namespace fp8check::reference {
namespace {

using Apply = Convention::Apply;
using Zero = Convention::Zero;

/// docs/conventions.md gives the source of each.
constexpr std::array<std::pair<std::string_view, Convention>, 4> kPresets{{
    {"fp8check", {}},
    {"pytorch",
     {.apply = Apply::multiply, .inverse = true, .keeps_nan = true, .zero = Zero::amax_floor}},
    {"transformer-engine",
     {.apply = Apply::multiply, .inverse = true, .zero = Zero::one_unless_finite, .floor = 0}},
    {"deepgemm",
     {.overflow = Overflow::ieee,
      .via_reciprocal = true,
      .keeps_nan = true,
      .zero = Zero::amax_floor,
      .floor = 1e-4F}},
}};

using Words = std::initializer_list<std::string_view>;

/// Calls `visit(member, its words)` for all but the rule for zeros.
template <class Visit>
void for_each_choice(Visit visit) {
  visit(&Convention::overflow, Words{"saturate", "overflow"});
  visit(&Convention::apply, Words{"reciprocal", "divide", "multiply"});
  visit(&Convention::inverse, Words{"step", "multiplier"});
  visit(&Convention::via_reciprocal, Words{"quotient", "via-reciprocal"});
  visit(&Convention::power_of_two, Words{"any-scale", "pow2"});
  visit(&Convention::keeps_nan, Words{"skip-nan", "keep-nan"});
}

/// A number follows those that end in an equals sign.
constexpr std::array<std::string_view, 5> kZeroWords{
    "scale-floor=", "amax-floor=", "amax-plus=", "zero-is-one", "non-finite-is-one"};

std::string differences(const Convention& convention, const Convention& preset) {
  std::string text;
  for_each_choice([&](auto member, Words words) {
    if (convention.*member == preset.*member) return;
    text.append("/").append(words.begin()[static_cast<int>(convention.*member)]);
  });
  if (convention.zero == preset.zero && convention.floor == preset.floor) return text;
  text.append("/").append(kZeroWords.at(static_cast<size_t>(convention.zero)));
  std::array<char, 32> digits{};
  if (text.ends_with('=')) std::to_chars(digits.begin(), digits.end(), convention.floor);
  return text + digits.data();
}

bool read_part(std::string_view part, Convention& convention) {
  bool known = false;
  for_each_choice([&](auto member, Words words) {
    const auto* const word = std::find(words.begin(), words.end(), part);
    if (word == words.end()) return;
    using Member = std::remove_reference_t<decltype(convention.*member)>;
    convention.*member = static_cast<Member>(word - words.begin());
    known = true;
  });
  for (size_t rule = 0; rule < kZeroWords.size(); ++rule) {
    const std::string_view word = kZeroWords[rule];
    if (!part.starts_with(word)) continue;
    convention.zero = static_cast<Zero>(rule);
    convention.floor = 0;
    if (!word.ends_with('=')) return part == word;
    const auto [stop, error] =
        std::from_chars(part.begin() + word.size(), part.end(), convention.floor);
    return error == std::errc() && stop == part.end() && std::isfinite(convention.floor) &&
           convention.floor >= 0;
  }
  return known;
}

}  // namespace

std::string name_of(const Convention& convention) {
  const auto distance = [&](const auto& preset) {
    return std::ranges::count(differences(convention, preset.second), '/');
  };
  const auto& [name, preset] = *std::ranges::min_element(kPresets, {}, distance);
  return std::string(name) + differences(convention, preset);
}

Convention parse_convention(std::string_view name) {
  std::vector<std::string_view> parts = internal::parts_of(name);
  Convention convention;
  for (const auto& preset : kPresets) {
    if (preset.first != parts.front()) continue;
    convention = preset.second;
    parts.erase(parts.begin());
    break;
  }
  for (const std::string_view part : parts) {
    if (read_part(part, convention)) continue;
    std::string expected;
    for_each_choice([&](auto /*member*/, Words words) {
      for (const std::string_view word : words) expected.append(", ").append(word);
    });
    for (const std::string_view word : kZeroWords) {
      expected.append(", ").append(word).append(word.ends_with('=') ? "X" : "");
    }
    throw std::invalid_argument(
        "convention '" + std::string(name) + "': found '" + std::string(part) +
        "' but expected fp8check, pytorch, transformer-engine or deepgemm, and then any of" +
        expected.substr(1));
  }
  return convention;
}

}  // namespace fp8check::reference
