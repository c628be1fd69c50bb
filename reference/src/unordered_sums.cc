#include "unordered_sums.h"

#include <cmath>
#include <random>

namespace fp8check::reference::internal {
namespace {

/// Hardware takes the terms in a haphazard order, so a few such orders find most of its sums.
constexpr size_t kShufflesPerTerm = 8;
/// All orders of this many terms are covered at once.
constexpr size_t kCovered = 8;
/// With more terms, this many orders of the others are tried before them.
constexpr int kBeginnings = 48;

void add_if_new(std::vector<float>& sums, float sum) {
  const auto is_it = [&](float other) {
    return std::bit_cast<uint32_t>(other) == std::bit_cast<uint32_t>(sum);
  };
  if (std::ranges::none_of(sums, is_it)) sums.push_back(sum);
}

class OrderSearch {
 public:
  OrderSearch(const Terms& terms, const Goal& goal)
      : terms_(terms), goal_(goal), random_(goal.bits) {}

  Match run(bool thorough) {
    if (!is_within_rounding()) return Match::no;
    // A few terms have fewer orders than it would take shuffles.
    if (terms_.count > 4) {
      for (size_t round = 0; round < kShufflesPerTerm * terms_.count; ++round) {
        shuffle();
        if (is_goal(terms_.sum())) return Match::yes;
      }
      if (!thorough) return Match::undecided;
    }
    if (terms_.count <= kCovered) return some_ending_reaches() ? Match::yes : Match::no;
    for (int round = 0; round < kBeginnings; ++round) {
      shuffle();
      if (some_ending_reaches()) return Match::yes;
    }
    return Match::undecided;
  }

 private:
  bool is_goal(float sum) {
    const size_t known = missed_.size();
    add_if_new(missed_, sum);
    return missed_.size() > known && same_value(goal_.type, goal_.stored(sum), goal_.bits);
  }

  /// std::shuffle differs between libraries, and a verdict must not.
  void shuffle() {
    for (size_t left = terms_.count; left > 1; --left) {
      std::swap(terms_.values[left - 1], terms_.values[random_() * left >> 31]);
    }
  }

  /// False if the goal is further from the exact sum than the additions can round.
  bool is_within_rounding() {
    double upward = 0;
    double downward = 0;
    for (const float term : std::span(terms_.values).first(terms_.count))
      (term > 0 ? upward : downward) += std::abs(term);
    const double exact = upward - downward;
    // The roundings of 32 additions in BF16 can raise a sum by less than a seventh.
    const double largest = 1.15 * std::max(upward, downward);
    if (!std::isfinite(exact) || largest >= max_of(terms_.added_in)) return true;
    const Format& format = format_of(terms_.added_in);
    const int exponent = std::max(largest > 0 ? std::ilogb(largest) : 0, format.min_exponent);
    const double error = static_cast<double>(terms_.count - 1) *
                         std::ldexp(1.001, exponent - format.fraction_bits - 1);
    const float one_end = decode(goal_.type, goal_.stored(static_cast<float>(exact - error)));
    const float other_end = decode(goal_.type, goal_.stored(static_cast<float>(exact + error)));
    const float wanted = decode(goal_.type, goal_.bits);
    if (!std::isfinite(one_end) || !std::isfinite(other_end)) return true;
    return std::min(one_end, other_end) <= wanted && wanted <= std::max(one_end, other_end);
  }

  /// Tries every order of the last terms. Orders that make the same sum of the same terms go on
  /// alike, so each set of terms has only a few sums.
  bool some_ending_reaches() {
    Terms beginning = terms_;
    beginning.count -= std::min(terms_.count, kCovered);
    const auto last = std::span(terms_.values).first(terms_.count).subspan(beginning.count);
    thread_local std::array<std::vector<float>, 1 << kCovered> sums_of_set;
    sums_of_set[0] = {beginning.sum()};
    const size_t all = (size_t{1} << last.size()) - 1;
    for (size_t set = 1; set <= all; ++set) {
      sums_of_set[set].clear();
      for (size_t i = 0; i < last.size(); ++i) {
        if ((set >> i & 1) == 0) continue;
        for (const float sum : sums_of_set[set ^ size_t{1} << i])
          add_if_new(sums_of_set[set], terms_.plus(sum, last[i]));
      }
    }
    return std::ranges::any_of(sums_of_set[all], [&](float sum) { return is_goal(sum); });
  }

  Terms terms_;
  const Goal& goal_;
  std::minstd_rand random_;
  std::vector<float> missed_;
};

}  // namespace

Match some_order_reaches(const Terms& terms, const Goal& goal, bool thorough) {
  return OrderSearch(terms, goal).run(thorough);
}

}  // namespace fp8check::reference::internal
