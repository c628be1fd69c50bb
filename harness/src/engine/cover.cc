#include "engine/cover.h"

#include <algorithm>
#include <queue>
#include <set>

#include "model/classes.h"

namespace fp8check::harness {
namespace {

/// A key with more numbers than this is left to its operation's classes.
constexpr size_t kMaxLevels = 16;
/// A compilation takes as long as this many cases, at least.
constexpr double kCompileCost = 20;

int64_t kind_of_size(int64_t size) {
  if (size <= 1) return size;
  if (size % 16 == 0) return size % 128 == 0 ? 2 : 3;
  return size < 128 ? 4 : 5;
}

/// Other numbers overflow or vanish so often that they may hide a fault in an index.
bool has_telling_values(const Case& c) {
  using enum Values;
  const Values values = c[kValues];
  const bool has_tame_scales =
      c.find(kScales.name) == nullptr || c[kScales] != ScaleValues::extreme;
  return has_tame_scales && (values == normal || values == ties || values == exact);
}

/// A level is a kind of value of one key, or a class. A goal is a level, or a pair of them.
class Goals {
 public:
  Goals(const Subject& subject, const std::vector<Case>& pool)
      : subject_(subject), classes_(classes_for(subject)) {
    std::map<std::string, std::set<Value>> values;
    for (const Case& c : pool) {
      for (const auto& [key, value] : c.settings()) {
        if (key->role == Key::Role::option) values[key->name].insert(value);
      }
    }
    for (const auto& [name, seen] : values) {
      if (seen.size() <= kMaxLevels) few_valued_.insert(name);
    }
  }

  std::vector<uint32_t> reached_by(const Case& c) {
    if (const std::string terms = subject_.terms_broken_by(c); !terms.empty()) {
      return {alone(level("outside " + terms, 0))};
    }
    const std::vector<Level> levels = levels_of(c);
    std::vector<uint32_t> goals;
    const auto zeros = std::ranges::count_if(levels, &Level::is_zero);
    // An empty case shows nothing but how a kernel treats its zero. Two zeros hide each other.
    const auto counts = [&, telling = has_telling_values(c)](const Level& a, const Level& b) {
      if (zeros > 0)
        return int{a.is_zero} + int{&a != &b && b.is_zero} == std::min<int64_t>(zeros, 2);
      return telling || a.is_data || b.is_data;
    };
    for (size_t i = 0; i < levels.size(); ++i) {
      for (size_t j = 0; j <= i; ++j) {
        if (counts(levels[i], levels[j])) goals.push_back(both(levels[i].id, levels[j].id));
      }
    }
    if (zeros == 0 && has_telling_values(c)) add_classes(goals, c, levels);
    return goals;
  }

 private:
  struct Level {
    uint32_t id;
    bool is_zero;  ///< A size of 0.
    bool is_data;
    bool meets_classes;
  };

  static uint32_t both(uint32_t a, uint32_t b) {
    const auto [low, high] = std::minmax(a, b);
    return high * (high + 1) / 2 + low;
  }
  static uint32_t alone(uint32_t id) { return both(id, id); }

  uint32_t level(const std::string& name, int64_t kind) {
    return ids_.try_emplace({name, kind}, ids_.size()).first->second;
  }

  [[nodiscard]] std::optional<int64_t> kind_of(const Key& key, int64_t number) const {
    if (key.kind == Key::Kind::choice) return number;
    switch (key.role) {
      case Key::Role::size: return kind_of_size(number);
      case Key::Role::ld: return number == 0 ? 0 : number % 16 == 0 ? 1 : 2;
      case Key::Role::offset: return number % 16 == 0 ? 0 : 1;
      case Key::Role::stride:
      case Key::Role::gap: return number > key.min ? 1 : 0;
      default: return few_valued_.contains(key.name) ? std::optional(number) : std::nullopt;
    }
  }

  std::vector<Level> levels_of(const Case& c) {
    std::vector<Level> levels;
    for (const auto& [key, value] : c.settings()) {
      const std::optional<int64_t> kind = kind_of(*key, value.front());
      if (!kind) continue;
      // The edges of a size matter most under a kernel's own tiling, and against a guard page.
      const bool is_own = key->role == Key::Role::option && !subject_.compiles &&
                          std::ranges::count(subject_.keys, key) > 0;
      levels.push_back({level(key->name, *kind), key->role == Key::Role::size && value == Value{0},
                        key->name == kValues.name || key->name == kScales.name,
                        is_own || key->name == kGuardPage.name});
    }
    return levels;
  }

  void add_classes(std::vector<uint32_t>& goals, const Case& c, const std::vector<Level>& levels) {
    for (size_t i = 0; i < classes_.size(); ++i) {
      if (!classes_[i].holds(c)) continue;
      const uint32_t id = level("a class", static_cast<int64_t>(i));
      goals.push_back(alone(id));
      for (const Level& other : levels) {
        if (other.meets_classes) goals.push_back(both(id, other.id));
      }
    }
    if (subject_.compiles) return;
    // Where a line starts in a vector and where it ends decide its first and last piece together.
    for (const TensorSpec& tensor : c.operation().tensors(c)) {
      if (!tensor.is_present || !tensor.freedom.ld) continue;
      const Placement place = placement_of(tensor, c);
      const int64_t length = tensor.line_length(place.layout);
      if (length > 8) goals.push_back(alone(level(tensor.name, place.offset % 8 * 8 + length % 8)));
    }
  }

  const Subject& subject_;
  std::vector<CaseClass> classes_;
  std::set<std::string> few_valued_;
  std::map<std::pair<std::string, int64_t>, uint32_t> ids_;
};

/// Takes the case that reaches the most new goals for its cost, again and again.
class GreedyCover {
 public:
  GreedyCover(const Subject& subject, const std::vector<Case>& pool)
      : compiles_(subject.compiles), goals_(subject, pool) {
    for (const Case& c : pool) offer(c);
  }

  void offer(const Case& c) {
    candidates_.push_back({c, goals_.reached_by(c), compiles_ ? specialization_of(c) : Value()});
    for (const uint32_t goal : candidates_.back().goals) {
      if (goal >= reached_.size()) reached_.resize(goal + 1);
    }
    queue(candidates_.size() - 1);
  }

  /// Nothing once every goal is reached.
  std::optional<Case> take() {
    // A case's worth only falls as goals are reached, so the stale figures are upper bounds.
    while (!best_.empty()) {
      const auto [bound, negated_index] = best_.top();
      best_.pop();
      const Candidate& candidate = candidates_[-negated_index];
      if (worth_of(candidate) < bound) {
        queue(-negated_index);
        continue;
      }
      for (const uint32_t goal : candidate.goals) reached_[goal] = true;
      compiled_.insert(candidate.specialization);
      return candidate.spec;
    }
    return std::nullopt;
  }

 private:
  struct Candidate {
    Case spec;
    std::vector<uint32_t> goals;
    Value specialization;
  };

  [[nodiscard]] double worth_of(const Candidate& candidate) const {
    const auto fresh =
        std::ranges::count_if(candidate.goals, [&](uint32_t goal) { return !reached_[goal]; });
    const bool must_compile = compiles_ && !compiled_.contains(candidate.specialization);
    return static_cast<double>(fresh) / (must_compile ? kCompileCost : 1);
  }

  void queue(size_t index) {
    const double worth = worth_of(candidates_[index]);
    if (worth > 0) best_.emplace(worth, -static_cast<int64_t>(index));
  }

  bool compiles_;
  Goals goals_;
  std::vector<Candidate> candidates_;
  std::vector<bool> reached_;
  std::set<Value> compiled_;
  /// Of two cases of equal worth, the earlier comes first.
  std::priority_queue<std::pair<double, int64_t>> best_;
};

}  // namespace

Value specialization_of(const Case& c) {
  const std::map<std::string, int64_t> lengths = line_lengths(c);
  const auto divisibility = [](int64_t number) {
    return number == 1 ? 1 : number % 16 == 0 ? 16 : 2;
  };
  Value traits;
  for (const auto& [key, value] : c.settings()) {
    const int64_t number = value.front();
    switch (key->role) {
      case Key::Role::harness: break;
      case Key::Role::offset: traits.push_back(number % 16 == 0 ? 0 : 1); break;
      case Key::Role::ld:
        traits.push_back(divisibility(std::max(number, lengths.at(key->name))));
        break;
      case Key::Role::size:
      case Key::Role::stride: traits.push_back(divisibility(number)); break;
      default: traits.push_back(number);
    }
  }
  return traits;
}

std::vector<Case> cover(const Subject& subject, const std::vector<Case>& pool,
                        const std::function<std::vector<Case>(const Case&)>& relatives_of) {
  GreedyCover greedy(subject, pool);
  std::vector<Case> chosen;
  std::set<Value> specializations;
  while (const std::optional<Case> c = greedy.take()) {
    chosen.push_back(*c);
    if (!subject.compiles || !specializations.insert(specialization_of(*c)).second) continue;
    for (const Case& relative : relatives_of(*c)) greedy.offer(relative);
  }
  return chosen;
}

}  // namespace fp8check::harness
