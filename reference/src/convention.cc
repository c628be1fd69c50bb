#include "fp8check/reference/convention.h"

#include <charconv>
#include <cmath>
#include <stdexcept>

#include "name_parts.h"

namespace fp8check::reference {
namespace {

/// One of the ways in which quantizers differ.
struct Choice {
  /// Ours is the first. A number follows those that end in an equals sign.
  std::vector<std::string_view> words;
  size_t (*get)(const Convention&);
  void (*set)(Convention&, size_t word);
  float Convention::*number = nullptr;

  [[nodiscard]] bool differs(const Convention& left, const Convention& right) const {
    return get(left) != get(right) || (number != nullptr && left.*number != right.*number);
  }
};

template <auto kMember>
Choice choice_of(std::vector<std::string_view> words, float Convention::*number = nullptr) {
  using Member = std::remove_reference_t<decltype(Convention().*kMember)>;
  return {std::move(words), [](const Convention& c) { return static_cast<size_t>(c.*kMember); },
          [](Convention& c, size_t word) { c.*kMember = static_cast<Member>(word); }, number};
}

/// For two members, the second of which refines the first.
template <auto kSwitch, auto kKind>
Choice choice_of_kind(std::vector<std::string_view> words) {
  using Switch = std::remove_reference_t<decltype(Convention().*kSwitch)>;
  using Kind = std::remove_reference_t<decltype(Convention().*kKind)>;
  return {std::move(words),
          [](const Convention& c) {
            const auto kind = static_cast<size_t>(c.*kKind);
            return kind != 0 ? kind + 1 : static_cast<size_t>(c.*kSwitch);
          },
          [](Convention& c, size_t word) {
            // Only a power of two needs its switch on as well.
            c.*kSwitch =
                static_cast<Switch>(std::is_same_v<Kind, Convention::Power> ? word > 0 : word == 1);
            c.*kKind = static_cast<Kind>(word > 1 ? word - 1 : 0);
          }};
}

const std::vector<Choice>& choices() {
  using C = Convention;
  static const std::vector<Choice> all{
      choice_of_kind<&C::overflow, &C::unsaturated>(
          {"saturate", "overflow", "keep-inf", "keep-e5m2-inf", "e5m2-overflow"}),
      choice_of<&C::apply>({"reciprocal", "divide", "multiply"}),
      choice_of<&C::approximate_division>({"ieee-division", "approx-division"}),
      choice_of<&C::inverse>({"step", "multiplier"}),
      choice_of<&C::formula>({"like-elements", "amax-over-max", "max-over-amax"}),
      choice_of_kind<&C::via_reciprocal, &C::approximate_quotient>(
          {"quotient", "via-reciprocal", "approx-quotient"}),
      choice_of<&C::scale_in_input_type>({"f32-scale", "input-type-scale"}),
      choice_of_kind<&C::power_of_two, &C::power>(
          {"any-scale", "pow2", "pow2-by-log", "ue8m0", "mx-ceil", "mx-floor", "mx-floor-by-log"}),
      choice_of<&C::input_max>({"any-multiplier", "inf-is-input-max", "at-most-input-max"}),
      choice_of<&C::keeps_nan>({"skip-nan", "keep-nan"}),
      choice_of<&C::nan>({"nan-to-nan", "nan-to-max", "nan-to-min"}),
      choice_of<&C::zero>({"scale-floor=", "amax-floor=", "amax-plus=", "zero-is-one",
                           "non-finite-is-one", "scale-plus=", "zero-is-zero", "zero-is="},
                          &C::floor),
      choice_of<&C::capped>({"no-cap", "amax-cap=", "scale-cap="}, &C::cap),
      choice_of<&C::limits_in_input_type>({"f32-limits", "input-type-limits"})};
  return all;
}

bool read_part(std::string_view part, Convention& convention) {
  for (const Choice& choice : choices()) {
    for (size_t i = 0; i < choice.words.size(); ++i) {
      const std::string_view word = choice.words[i];
      if (word.ends_with('=') ? !part.starts_with(word) : part != word) continue;
      choice.set(convention, i);
      if (choice.number == nullptr) return true;
      float& number = convention.*choice.number = 0;
      if (!word.ends_with('=')) return true;
      const auto [stop, error] = std::from_chars(part.begin() + word.size(), part.end(), number);
      return error == std::errc() && stop == part.end() && std::isfinite(number) && number >= 0;
    }
  }
  return false;
}

struct Preset {
  std::string_view name;
  Convention convention = {};

  Preset(std::string_view its_name, std::string_view words) : name(its_name) {
    for (const std::string_view part : internal::parts_of(words)) read_part(part, convention);
  }

  [[nodiscard]] int distance_to(const Convention& other) const {
    return static_cast<int>(std::ranges::count_if(
        choices(), [&](const Choice& choice) { return choice.differs(convention, other); }));
  }
};

/// docs/conventions.md gives the source of each.
const std::vector<Preset>& presets() {
  static const std::vector<Preset> all{
      {"fp8check", ""},
      {"pytorch", "multiply/multiplier/keep-nan/amax-floor=1e-12"},
      {"transformer-engine", "multiply/multiplier/non-finite-is-one"},
      {"deepgemm", "overflow/via-reciprocal/keep-nan/amax-floor=0.0001"},
      {"vllm", "divide/approx-division/via-reciprocal/nan-to-max/amax-floor=1e-10"},
      {"sglang",
       "multiply/approx-division/amax-over-max/via-reciprocal/nan-to-min/amax-floor=1e-10"},
      {"sglang-token", "nan-to-max/zero-is-zero"},
      {"deepseek-v3", "divide/approx-division/via-reciprocal/amax-floor=0.0001"},
      {"fbgemm", "multiply/approx-division/approx-quotient/nan-to-max/amax-floor=1e-12"},
      {"torchao-inference", "divide/input-type-scale/keep-nan/zero-is-zero"},
      {"mx", "mx-floor/keep-nan/zero-is-zero"}};
  return all;
}

/// A library is named only for a quantizer that has its rule for zeros, which is its signature.
const Preset& nearest_preset(const Convention& convention) {
  constexpr size_t kAlwaysNamed = 4;
  const Preset* nearest = &presets().front();
  int least = nearest->distance_to(convention);
  for (size_t i = 1; i < presets().size(); ++i) {
    const Preset& preset = presets()[i];
    if (i >= kAlwaysNamed && (preset.convention.zero != convention.zero ||
                              preset.convention.floor != convention.floor)) {
      continue;
    }
    if (const int distance = preset.distance_to(convention); distance < least) {
      nearest = &preset;
      least = distance;
    }
  }
  return *nearest;
}

std::string all_words() {
  std::string text;
  for (const Preset& preset : presets()) text.append(preset.name).append(", ");
  text += "and then any of";
  for (const Choice& choice : choices()) {
    for (const std::string_view word : choice.words) {
      text.append(" ").append(word).append(word.ends_with('=') ? "X," : ",");
    }
  }
  text.pop_back();
  return text;
}

}  // namespace

std::string name_of(const Convention& convention) {
  const Preset& preset = nearest_preset(convention);
  std::string name(preset.name);
  for (const Choice& choice : choices()) {
    if (!choice.differs(convention, preset.convention)) continue;
    name.append("/").append(choice.words.at(choice.get(convention)));
    std::array<char, 32> digits{};
    if (name.ends_with('=')) std::to_chars(digits.begin(), digits.end(), convention.*choice.number);
    name += digits.data();
  }
  return name;
}

int distance_from_a_preset(const Convention& convention) {
  return nearest_preset(convention).distance_to(convention);
}

Convention parse_convention(std::string_view name) {
  std::vector<std::string_view> parts = internal::parts_of(name);
  Convention convention;
  const auto preset = std::ranges::find(presets(), parts.front(), &Preset::name);
  if (preset != presets().end()) {
    convention = preset->convention;
    parts.erase(parts.begin());
  }
  for (const std::string_view part : parts) {
    if (read_part(part, convention)) continue;
    throw std::invalid_argument("convention '" + std::string(name) + "': found '" +
                                std::string(part) + "' but expected one of " + all_words());
  }
  return convention;
}

}  // namespace fp8check::reference
