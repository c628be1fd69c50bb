#include "judge/quantizer/telling_inputs.h"

#include <cmath>
#include <map>
#include <optional>

#include "base/random.h"
#include "judge/quantizer/fit_convention.h"

namespace fp8check::harness {
namespace {

using reference::FP8Cast;
using reference::Type;

constexpr int kRandomSignificands = 256;
/// Thousands may be left that differ in rules which cannot show. Where one differs from the first
/// in earnest, so does one of the plainest.
constexpr size_t kRivals = 128;
/// Of the binades that are neither tiny nor huge.
constexpr int kLeastOrdinary = -6;
constexpr int kLargestOrdinary = 10;

float random_significand(Random& random) {
  return 1 + static_cast<float>(random.between(0, (1 << 23) - 1)) * 0x1p-23F;
}

/// An odd whole number puts many quotients on a midpoint, which a reciprocal misses.
Groups groups_with_given_scales(reference::ScaleSetting setting, const InputRange& range) {
  Groups groups;
  Random random(0);
  const float amax = range.non_finite ? INFINITY : range.huge ? max_of(setting.input) : 1024;
  for (int i = 0; i < 2 * kRandomSignificands; ++i) {
    const float scale = i < 128 ? static_cast<float>(2 * i + 3) / 32 : random_significand(random);
    groups.push_back({setting, true, scale, amax, range.non_finite});
  }
  return groups;
}

/// Every significand of a 16-bit type, a few amaxes in each binade, and those around each edge of a
/// power of two.
Groups groups_with_amaxes(reference::ScaleSetting setting, const InputRange& range) {
  const Type type = setting.input;
  const reference::Format& format = format_of(type);
  Groups groups;
  const auto add = [&](float near, int steps = 0) {
    const float amax = decode(type, encode(type, near) + steps);
    if (amax > 0 && std::isfinite(amax)) groups.push_back({setting, false, 1, amax});
  };
  Random random(0);
  for (int i = 0; i < (type == Type::f32 ? kRandomSignificands : 1 << format.fraction_bits); ++i) {
    add(type == Type::f32 ? random_significand(random) : 1, i);
  }
  const int least = range.tiny ? format.min_exponent - format.fraction_bits : kLeastOrdinary;
  const int largest = range.huge ? std::ilogb(max_of(type)) : kLargestOrdinary;
  for (int exponent = least; exponent <= largest; ++exponent) {
    const float binade = std::ldexp(1.0F, exponent);
    add(binade * random_significand(random));
    add(binade, -1);
    for (const int steps : {-1, 0, 1}) add(binade * 1.75F, steps);
  }
  if (!range.non_finite) return groups;
  for (const float amax : {0.0F, 3.0F, INFINITY}) {
    for (const bool has_nan : {false, true}) groups.push_back({setting, false, 1, amax, has_nan});
  }
  return groups;
}

/// The elements that fix a group's amax come first.
std::vector<float> extremes_of(const Group& group) {
  std::vector<float> elements{group.amax};
  if (group.has_nan) elements.push_back(NAN);
  elements.push_back(std::min(group.amax, max_of(group.setting.input)));
  elements.push_back(0);
  return elements;
}

/// An element of the group that the two put on different sides of a midpoint.
std::optional<float> element_between(const GroupScale& one, const GroupScale& other,
                                     const Group& group) {
  const auto [input, fp8, margin] = group.setting;
  for (uint32_t code = 0; code < format_of(fp8).max_code; ++code) {
    const double midpoint = (decode(fp8, code) + decode(fp8, code + 1)) / 2;
    const double factor = one.divides ? 1.0 / one.factor : one.factor;
    const uint32_t nearest = encode(input, static_cast<float>(midpoint / factor / one.prescale));
    for (const int steps : {0, -1, 1}) {
      const float x = decode(input, nearest + steps);
      if (x > 0 && x <= group.amax && encode(fp8, one.scaled(x)) != encode(fp8, other.scaled(x))) {
        return x;
      }
    }
  }
  return std::nullopt;
}

/// Elements on which some convention differs from the first, or none.
std::vector<float> telling_elements(const Conventions& conventions, const Group& group) {
  const GroupScale first = group.scale_under(conventions.front());
  const FP8Cast first_cast(conventions.front(), group.setting.fp8);
  std::vector<float> elements = extremes_of(group);
  std::map<std::tuple<uint32_t, float, bool>, GroupScale> others;
  for (const Convention& convention :
       std::span(conventions).first(std::min(conventions.size(), kRivals))) {
    const GroupScale scale = group.scale_under(convention);
    const FP8Cast cast(convention, group.setting.fp8);
    const auto differs = [&](float x) {
      return !same_value(group.setting.fp8, cast(scale.scaled(x)), first_cast(first.scaled(x)));
    };
    if (!same_scale(scale.reported, first.reported) || std::ranges::any_of(elements, differs)) {
      return elements;
    }
    if (!same_scale(scale.factor, first.factor) || scale.divides != first.divides) {
      others.try_emplace({std::bit_cast<uint32_t>(scale.factor), scale.prescale, scale.divides},
                         scale);
    }
  }
  for (const auto& [key, scale] : others) {
    if (const std::optional<float> x = element_between(first, scale, group)) {
      elements.push_back(*x);
      return elements;
    }
  }
  return {};
}

}  // namespace

bool tell_apart(Conventions& conventions, reference::ScaleSetting setting, bool scale_is_given,
                const InputRange& range, const Ask& ask) {
  const Groups groups = scale_is_given ? groups_with_given_scales(setting, range)
                                       : groups_with_amaxes(setting, range);
  // Each answer lets new rivals move up, so it goes round until a whole lap has no question.
  for (size_t i = 0, quiet = 0; quiet < groups.size(); i = (i + 1) % groups.size(), ++quiet) {
    const std::vector<float> elements = telling_elements(conventions, groups[i]);
    if (elements.empty()) continue;
    const Groups answer = ask(elements, groups[i].reported);
    Conventions left = exact_among(conventions, answer);
    if (answer.empty() || left.empty()) return false;
    if (left.size() < conventions.size()) quiet = 0;
    conventions = std::move(left);
  }
  return true;
}

}  // namespace fp8check::harness
