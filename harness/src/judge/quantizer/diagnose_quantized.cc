#include "judge/quantizer/diagnose_quantized.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "judge/quantizer/cast_faults.h"

namespace fp8check::harness {
namespace {

/// So many different wrong results that one cause gives are no coincidence.
constexpr size_t kResultsThatProve = 8;
/// A suspect is tried on the elements that lie no further than this from the first wrong one.
constexpr int64_t kReach = 1 << 20;

/// A kernel that follows `convention`, but for `fault` if there is one.
struct Suspect {
  std::string_view diagnosis;
  Convention convention;
  const CastFault* fault = nullptr;
};

/// The elements at one place of each vector. Vectors start with each row, or run on through them.
struct Lane {
  int64_t width;
  int64_t pitch;
  int64_t place = 0;

  [[nodiscard]] int64_t place_of(int64_t row, int64_t col) const {
    return (row * pitch + col) % width;
  }
};

class Inquiry {
 public:
  Inquiry(const Expectation& unmet, bool is_declared)
      : unmet_(unmet),
        result_(unmet.result),
        right_(result_, unmet.convention),
        sample_(unmet.wrong_groups()) {
    for (const CastFault& fault : cast_faults())
      suspects_.push_back({fault.diagnosis, unmet.convention, &fault});
    if (!is_declared) return;
    for (const Departure& other : departures_from(unmet.convention))
      suspects_.push_back({other.diagnosis, other.convention});
  }

  [[nodiscard]] Diagnosis find() const {
    const auto causes = that_fit([&](const Suspect& each) { return gives_everything(each); });
    if (causes.size() == 1) return weighed(std::string(*causes.begin()));
    if (!causes.empty()) return {};
    return unmet_.wrong_scales.count() > 0 ? weighed(of_the_amax()) : in_one_lane();
  }

 private:
  template <class Fits>
  [[nodiscard]] std::set<std::string_view> that_fit(Fits fits) const {
    std::set<std::string_view> causes;
    for (const Suspect& suspect : suspects_) {
      if (fits(suspect)) causes.insert(suspect.diagnosis);
    }
    return causes;
  }

  [[nodiscard]] Diagnosis weighed(const std::string& cause) const {
    // Numbers that differ only in sign and exponent round alike, so they count as one.
    const auto significand = [](float value) { return std::bit_cast<uint32_t>(value) & 0x7FFFFF; };
    std::set<std::pair<uint32_t, uint32_t>> witnesses;
    for (const Mismatches::Element& e : unmet_.wrong_scales.spread(256))
      witnesses.emplace(0, significand(result_.scales(e.row, e.col)));
    // Wrong scales bring wrong codes, which then prove nothing more.
    if (witnesses.empty()) {
      for (const Mismatches::Element& e : unmet_.wrong_codes.spread(256)) {
        witnesses.emplace(significand(result_.x(e.row, e.col)),
                          significand(result_.reported(result_.group_of(e.row, e.col))));
      }
    }
    return {cause, witnesses.size() >= kResultsThatProve ? "" : cause};
  }

  [[nodiscard]] bool gives_the_sampled_scales(const Convention& convention) const {
    return std::ranges::all_of(sample_, [&](const Group& group) {
      return same_scale(group.scale_under(convention).reported, group.reported);
    });
  }

  [[nodiscard]] bool gives_everything(const Suspect& suspect) const {
    if (!gives_the_sampled_scales(suspect.convention) ||
        wrong_codes_in(sample_, suspect.convention, suspect.fault) > 0) {
      return false;
    }
    return suspect.fault != nullptr ? gives_the_lane(suspect, {1, 0})
                                    : Expectation(result_, suspect.convention).is_met();
  }

  [[nodiscard]] bool gives_the_lane(const Suspect& suspect, const Lane& lane) const {
    if (unmet_.wrong_codes.count() == 0 || !gives_the_sampled_scales(suspect.convention))
      return false;
    const reference::FP8Cast cast(suspect.convention, result_.out.type);
    const std::vector<GroupScale> scales = scales_under(suspect.convention);
    const auto gives = [&](int64_t row, int64_t col) {
      const int64_t group = result_.group_of(row, col);
      const float x = result_.x(row, col);
      const float scaled = suspect.fault != nullptr
                               ? suspect.fault->scaled(x, scales[group], result_.setting())
                               : scales[group].scaled(x);
      return result_.has_open_codes(group) ||
             same_value(result_.out.type, cast(scaled), result_.out.bits(row, col));
    };
    const auto& wrong = unmet_.wrong_codes.kept();
    if (!std::ranges::all_of(wrong, [&](const auto& e) { return gives(e.row, e.col); }))
      return false;
    const int64_t cols = result_.out.cols;
    const int64_t first = wrong.front().row * cols + wrong.front().col;
    const int64_t end = std::min(first + kReach, result_.out.rows * cols);
    for (int64_t index = std::max<int64_t>(first - kReach, 0); index < end; ++index) {
      const auto [row, col] = std::div(index, cols);
      if (lane.place_of(row, col) == lane.place && !gives(row, col)) return false;
    }
    return true;
  }

  [[nodiscard]] std::vector<GroupScale> scales_under(const Convention& convention) const {
    return convention == unmet_.convention ? right_.scales
                                           : GroupScales(result_, convention).scales;
  }

  /// Packed conversions are written out by hand, so a slip often touches one of their operands.
  [[nodiscard]] Diagnosis in_one_lane() const {
    const auto& wrong = unmet_.wrong_codes.kept();
    for (const int64_t width : {2, 4, 8}) {
      for (const int64_t pitch : {int64_t{0}, result_.out.cols}) {
        Lane lane{width, pitch};
        lane.place = lane.place_of(wrong.front().row, wrong.front().col);
        const auto lies_in_it = [&](const Mismatches::Element& e) {
          return lane.place_of(e.row, e.col) == lane.place;
        };
        if (!std::ranges::all_of(wrong, lies_in_it)) continue;
        const auto causes =
            that_fit([&](const Suspect& each) { return gives_the_lane(each, lane); });
        if (causes.empty()) continue;
        if (causes.size() > 1) return {};
        Diagnosis found = weighed(std::string(*causes.begin()));
        found.text +=
            wrong.size() < kResultsThatProve
                ? " Only some elements are treated so."
                : fmt::format(" Only element {} of each {} is treated so, counting from 0.",
                              lane.place, width);
        return found;
      }
    }
    return {};
  }

  [[nodiscard]] bool gives_the_scales(const Convention& convention,
                                      const reference::MatrixView& x) const {
    QuantizeResult other = result_;
    other.x = x;
    return Expectation(other, convention).wrong_scales.count() == 0;
  }

  /// The mistakes on the way from the elements to a scale that no Convention describes.
  [[nodiscard]] std::string of_the_amax() const {
    const Convention& convention = unmet_.convention;
    Convention by_log = convention;
    by_log.power = Convention::Power::next_by_log;
    if (convention.power_of_two && gives_the_scales(by_log, result_.x)) {
      return "It rounds the scale up through an F32 logarithm, which overlooks an amax just past "
             "an edge.";
    }
    // E5M2's largest value is E4M3's times 2^7.
    QuantizeResult narrower = result_;
    narrower.margin += 7;
    if (result_.out.type == reference::Type::e5m2 && Expectation(narrower, convention).is_met()) {
      return "It scales the amax to 448, as for E4M3, and not to E5M2's 57344.";
    }
    reference::Matrix positive = reference::Matrix::copy_of(result_.x);
    for (int64_t row = 0; row < positive.rows(); ++row) {
      for (int64_t col = 0; col < positive.cols(); ++col) {
        if (positive(row, col) < 0) positive.set(row, col, 0);
      }
    }
    // With no positive element, the floor would also be the scale of an amax that saw nothing.
    const auto is_telling = [&](const Group& group) {
      return std::ranges::any_of(group.elements, [](const Group::Element& e) { return e.x > 0; });
    };
    return std::ranges::any_of(sample_, is_telling) && gives_the_scales(convention, positive)
               ? kSignedAmax
               : "";
  }

  const Expectation& unmet_;
  const QuantizeResult& result_;
  GroupScales right_;
  Groups sample_;
  std::vector<Suspect> suspects_;
};

}  // namespace

std::vector<Departure> departures_from(const Convention& convention) {
  using Formula = Convention::Formula;
  // The scale's formula must not follow a change to the elements'.
  Convention base = convention;
  base.formula = convention.derives_multiplier() ? Formula::max_over_amax : Formula::amax_over_max;
  std::vector<Departure> departures;
  const auto add = [&](auto part, auto value, std::string_view diagnosis) {
    if (base.*part == value) return;
    departures.push_back({base, diagnosis});
    departures.back().convention.*part = value;
  };
  add(&Convention::apply, Convention::Apply::divide, "It divides each element by the scale.");
  add(&Convention::apply, Convention::Apply::reciprocal,
      "It multiplies each element by the scale's reciprocal.");
  add(&Convention::via_reciprocal, true,
      "Its scale multiplies by a reciprocal, and does not divide.");
  add(&Convention::via_reciprocal, false,
      "Its scale divides, and does not multiply by a reciprocal.");
  add(&Convention::inverse, !base.inverse,
      "It confuses the scale with its inverse, the multiplier.");
  add(&Convention::power_of_two, true, "It rounds its scale up to a power of two.");
  add(&Convention::power_of_two, false, "It does not round its scale to a power of two.");
  add(&Convention::keeps_nan, true, "A NaN makes its amax NaN, and is not skipped.");
  add(&Convention::keeps_nan, false, "Its amax skips NaN.");
  add(&Convention::overflow, reference::Overflow::saturate, "Its cast saturates.");
  add(&Convention::overflow, reference::Overflow::ieee, "Its cast does not saturate.");
  if (base.power_of_two && base.power == Convention::Power::mx_ceil) {
    add(&Convention::power, Convention::Power::mx_floor,
        "Its MX scale follows OCP's floor rule, and is not rounded up.");
  } else if (base.power_of_two && base.power == Convention::Power::mx_floor) {
    add(&Convention::power, Convention::Power::mx_ceil,
        "Its MX scale is rounded up, and does not follow OCP's floor rule.");
  }
  if (base.zero == Convention::Zero::scale_floor || base.zero == Convention::Zero::amax_floor) {
    constexpr std::string_view kBelow =
        "Its scale is below the floor: it has no floor, or one for an amax of zero only.";
    add(&Convention::zero, Convention::Zero::value, kBelow);
    base.floor = 0;
    add(&Convention::zero, Convention::Zero::zero, kBelow);
  }
  return departures;
}

Diagnosis diagnose_quantized(const Expectation& unmet, bool is_declared) {
  return Inquiry(unmet, is_declared).find();
}

}  // namespace fp8check::harness
