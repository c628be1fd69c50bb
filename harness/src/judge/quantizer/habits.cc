#include "judge/quantizer/habits.h"

#include <fmt/core.h>

#include <cmath>
#include <optional>

namespace fp8check::harness {
namespace {

class Habits {
 public:
  Habits(const QuantizeResult& result, const Convention& convention)
      : result_(result), convention_(convention) {}

  /// The first element for which `shows(row, col)`.
  template <class Shows>
  void find_in_elements(const char* habit, Shows shows) {
    for (int64_t row = 0; row < result_.x.rows; ++row) {
      for (int64_t col = 0; col < result_.x.cols; ++col) {
        if (!shows(row, col)) continue;
        warnings.push_back(
            {habit, fmt::format("{}, with a {} of {}, becomes {} in {}", result_.x(row, col),
                                noun(), result_.reported(result_.group_of(row, col)),
                                result_.out(row, col), name_of(result_.out.type))});
        return;
      }
    }
  }

  /// The first group whose scale would be another under `sound`.
  void find_in_scales(const char* habit, const Convention& sound) {
    if (sound == convention_) return;
    find_in_groups(habit, [&](float amax, const GroupScale& scale) {
      const float wanted = GroupScale::from_amax(sound, amax, result_.setting()).reported;
      if (same_scale(wanted, scale.reported)) return std::string();
      return fmt::format("an amax of {} gets a {} of {} in place of {}, and is scaled to {}", amax,
                         noun(), scale.reported, wanted, scale.scaled(amax));
    });
  }

  /// The first group of finite amax, not zero, for which there is an example.
  template <class Example>
  void find_in_groups(const char* habit, Example example_of) {
    if (!groups_) groups_.emplace(result_, convention_);
    for (int64_t i = 0; i < result_.groups(); ++i) {
      const float amax = groups_->amaxes[i];
      const std::string example =
          amax > 0 && std::isfinite(amax) ? example_of(amax, groups_->scales[i]) : "";
      if (example.empty()) continue;
      warnings.push_back({habit, example});
      return;
    }
  }

  [[nodiscard]] const char* noun() const { return convention_.inverse ? "multiplier" : "scale"; }

  std::vector<Warning> warnings;

 private:
  const QuantizeResult& result_;
  const Convention& convention_;
  std::optional<GroupScales> groups_;
};

void find_habits_of_the_cast(Habits& habits, const QuantizeResult& result,
                             const Convention& convention) {
  const reference::Format& fp8 = format_of(result.out.type);
  const auto magnitude_at = [&](int64_t row, int64_t col) {
    return result.out.bits(row, col) & fp8.nan_code();
  };
  if (convention.nan != Convention::Nan::kept) {
    habits.find_in_elements("NaN is clamped to a finite value", [&](int64_t row, int64_t col) {
      return magnitude_at(row, col) == fp8.max_code && std::isnan(result.x(row, col));
    });
  }
  if (reference::FP8Cast(convention, result.out.type)(1e30F) != fp8.max_code) {
    habits.find_in_elements(
        "A finite value overflows to NaN or Inf", [&](int64_t row, int64_t col) {
          return magnitude_at(row, col) > fp8.max_code && std::isfinite(result.x(row, col)) &&
                 std::isnormal(result.reported(result.group_of(row, col)));
        });
  }
}

void find_habits_of_the_scale(Habits& habits, const Convention& convention) {
  Convention sound = convention;
  sound.scale_in_input_type = false;
  habits.find_in_scales("The scale is rounded twice, the second time to the input's type", sound);

  sound = convention;
  sound.capped = Convention::Capped::nothing;
  habits.find_in_scales("The amax is capped, so larger values saturate", sound);

  sound = convention;
  if (sound.power == Convention::Power::next_by_log) sound.power = Convention::Power::next;
  if (sound.power == Convention::Power::mx_floor_by_log) sound.power = Convention::Power::mx_floor;
  habits.find_in_scales("The power of two comes from a rounded logarithm", sound);

  const bool has_a_floor = convention.floor >= 1e-30F && !convention.limits_in_input_type &&
                           !convention.scale_in_input_type &&
                           convention.zero != Convention::Zero::value;
  if (has_a_floor) return;
  habits.find_in_groups(
      "A tiny amax makes the multiplier overflow", [&](float amax, const GroupScale& scale) {
        if (std::isfinite(scale.scaled(amax))) return std::string();
        return fmt::format("an amax of {} gets a {} of {}, and is scaled to {}; 0 is scaled to {}",
                           amax, habits.noun(), scale.reported, scale.scaled(amax),
                           std::abs(scale.scaled(0)));
      });
}

}  // namespace

std::vector<Warning> quantizer_habits(const QuantizeResult& result, const Convention& convention) {
  Habits habits(result, convention);
  find_habits_of_the_cast(habits, result, convention);
  if (!result.scale_is_given) find_habits_of_the_scale(habits, convention);
  return habits.warnings;
}

}  // namespace fp8check::harness
