#include "engine/small_cases.h"

#include <algorithm>

#include "engine/cover.h"
#include "model/production.h"

namespace fp8check::harness {
namespace {

constexpr int kDraws = 2500;
constexpr int kRelatives = 40;
/// Beyond the cover, for what takes three settings at once, or certain numbers.
constexpr int kExtraCases = 200;

/// Its configurations get cases of their own, since each would be compiled anew for each of these.
void keep_to_one_configuration(Case& c, const Subject& subject) {
  for (const KeyPtr& key : subject.keys) {
    Case usual = c;
    usual.set(key->name, key->fallback);
    if (subject.terms_broken_by(usual) == subject.terms_broken_by(c)) c = usual;
  }
}

/// Chance seldom pairs a size of 0 or 1 with each other setting.
Case with_a_tiny_size(const Case& c, Random& random) {
  Case tiny = c;
  const std::string key = random.pick(size_keys(c.operation()));
  tiny.set_number(key, std::max(random.between(0, 1), c.find(key)->min));
  keep_padding(c, tiny);
  return tiny;
}

/// Nor does it reach each place in a vector for a line to start and to end at.
Case with_any_skew(const Case& c, Random& random) {
  Case skewed = c;
  for (const std::string& key : size_keys(c.operation())) {
    if (c.number(key) > 16) skewed.set_number(key, c.number(key) - random.between(0, 7));
  }
  keep_padding(c, skewed);
  for (const auto& [key, value] : c.settings()) {
    if (key->role == Key::Role::offset) skewed.set_number(key->name, random.between(0, 15));
  }
  return skewed;
}

class Pool {
 public:
  Pool(const Subject& subject, const Random& random, double max_work)
      : subject_(subject), max_work_(max_work), random_(random.fork("variations")) {
    for (int i = 0; i < kDraws; ++i) {
      Case c = subject.generate(random.fork(i), max_work);
      if (subject.compiles) keep_to_one_configuration(c, subject);
      cases_.push_back(c);
    }
    for (int i = 0; i < kDraws; ++i) {
      Case varied = i % 2 == 0 || subject.compiles ? with_a_tiny_size(cases_[i], random_)
                                                   : with_any_skew(cases_[i], random_);
      if (subject.domain) subject.operation->interface.normalize(varied);
      if (is_fair(varied)) cases_.push_back(varied);
    }
  }

  /// The plain draws come first.
  [[nodiscard]] const std::vector<Case>& cases() const { return cases_; }

  /// `c` with the data of another case, and with those of its sizes that need no other code.
  std::optional<Case> relative_of(const Case& c) {
    const Value specialization = specialization_of(c);
    Case relative = c;
    for (const auto& [key, value] : cases_[random_.between(0, kDraws - 1)].settings()) {
      if (key->role == Key::Role::harness) relative.set(key->name, value);
    }
    for (const std::string& key : size_keys(c.operation())) {
      for (int attempt = 0; attempt < 3; ++attempt) {
        Case resized = relative;
        resized.set(key, cases_[random_.between(0, kDraws - 1)].value(key));
        keep_padding(relative, resized);
        if (work_of(resized) > max_work_ || specialization_of(resized) != specialization) continue;
        relative = resized;
        break;
      }
    }
    return is_fair(relative) ? std::optional(relative) : std::nullopt;
  }

 private:
  /// A library with no domain takes only what its own generator makes.
  [[nodiscard]] bool is_fair(const Case& c) const {
    return (subject_.domain || !subject_.is_peer) && !objection_to(c) &&
           subject_.terms_broken_by(c).empty();
  }

  const Subject& subject_;
  double max_work_;
  Random random_;
  std::vector<Case> cases_;
};

}  // namespace

std::vector<Case> small_cases(const Subject& subject, const Random& random, double max_work) {
  Pool pool(subject, random, max_work);
  std::vector<Case> cases = cover(subject, pool.cases(), [&](const Case& c) {
    std::vector<Case> relatives;
    for (int i = 0; i < kRelatives; ++i) {
      if (const std::optional<Case> relative = pool.relative_of(c)) relatives.push_back(*relative);
    }
    return relatives;
  });
  const size_t covering = cases.size();
  for (size_t i = 0; i < kExtraCases; ++i) {
    const std::optional<Case> extra =
        subject.compiles ? pool.relative_of(cases[i % covering]) : pool.cases()[i];
    if (extra) cases.push_back(*extra);
  }
  return cases;
}

}  // namespace fp8check::harness
