#include "engine/large_cases.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.h"
#include "model/production.h"

namespace fp8check::harness {
namespace {

constexpr int kAttempts = 24;
/// Above this, another's kernel gets exact sums. If its tiles added in different orders, repeating
/// inputs would not spare the reference its work.
constexpr double kMaxWorkOfRoundedSums = 4e9;

/// Enough for 2^31 elements of 16 bits.
constexpr double kMaxDenseBytes = 4.5e9;

/// Values that a case must have, by key.
using Choices = std::map<std::string, int64_t>;

/// Each value of the keys that `is_wanted` picks, which the domain does not rule out.
std::vector<Choices> each_choice(const Subject& subject,
                                 const std::function<bool(const KeyPtr&)>& is_wanted) {
  std::vector<Choices> all;
  const Case defaults = subject.default_case();
  for (const auto& [key, value] : defaults.settings()) {
    if (subject.hints.fixed_keys.contains(key->name)) continue;
    const auto count = static_cast<int64_t>(std::min(key->choices.size(), key->counted_choices));
    for (int64_t choice = 0; choice < count && is_wanted(key); ++choice) {
      if (subject.domain && subject.domain->excludes(key->name, choice)) continue;
      all.push_back({{key->name, choice}});
    }
  }
  return all;
}

/// Those that mean another kernel. There is always one.
std::vector<Choices> variants_of(const Subject& subject) {
  const std::vector<Choices> variants = each_choice(subject, [&](const KeyPtr& key) {
    return std::ranges::count(subject.operation->interface.variant_keys, key->name) > 0;
  });
  return variants.empty() ? std::vector<Choices>(1) : variants;
}

bool has(const Case& c, const Choices& choices) {
  return std::ranges::all_of(choices,
                             [&](const auto& each) { return c.number(each.first) == each.second; });
}

class CaseMaker {
 public:
  CaseMaker(const Subject& subject, const Random& random) : subject_(subject), random_(random) {}

  /// The case that comes nearest to `sizes`, if any reaches them.
  std::optional<Case> make(const Shape& sizes, const Choices& choices) {
    const Random stream = random_.fork(made_++);
    const std::vector<std::string> names = size_keys(*subject_.operation);
    const auto distance = [&](const Case& c) {
      int64_t sum = 0;
      for (size_t i = 0; i < names.size(); ++i) sum += std::abs(c.number(names[i]) - sizes[i]);
      return sum;
    };
    std::optional<Case> best;
    for (int attempt = 0; attempt < kAttempts && !(best && distance(*best) == 0); ++attempt) {
      // The same options again and again need the least compiling.
      const Random options = (subject_.compiles ? random_.fork("options") : stream).fork(attempt);
      const Case c = draw(sizes, choices, options, stream.fork("data").fork(attempt));
      if (!is_inside(c) || !has(c, choices) || !reaches(c, sizes)) continue;
      if (!best || distance(c) < distance(*best)) best = c;
    }
    if (best) make_cheap(*best);
    return best;
  }

  /// The same as a model would call it: dense, aligned and with the default options, as far as the
  /// domain allows. That takes a kernel's fastest path, which random options may all miss.
  std::optional<Case> make_usual(const Shape& sizes, const Choices& choices) {
    std::optional<Case> c = make(sizes, choices);
    if (!c) return c;
    const Case defaults = subject_.default_case();
    for (const auto& setting : defaults.settings()) {
      const Key& key = *setting.key;
      if (key.role == Key::Role::size || key.role == Key::Role::harness) continue;
      if (choices.contains(key.name) || key.name == kRepeats.name) continue;
      change_if_inside(*c, [&](Case& each) { each.set(key.name, setting.value); });
    }
    change_if_inside(*c, [](Case& each) { each.set(kGuardPage, GuardPage::end); });
    return c;
  }

  [[nodiscard]] bool is_inside(const Case& c) const {
    return !objection_to(c) && subject_.terms_broken_by(c).empty();
  }

 private:
  [[nodiscard]] Case draw(const Shape& sizes, const Choices& choices, const Random& options,
                          Random data) const {
    Case c = with_sizes(subject_.default_case(), sizes);
    for (const auto& [key, value] : c.settings()) {
      const bool is_own = std::ranges::count(subject_.keys, key) > 0;
      const bool is_given = key->role == Key::Role::size && key->kind == Key::Kind::number;
      Random own = (key->role == Key::Role::harness ? data : options).fork(key->name);
      if (choices.contains(key->name)) {
        c.set_number(key->name, choices.at(key->name));
      } else if (key->draw && !is_own && !is_given) {
        c.set(key->name, key->draw(c, own));
      }
    }
    c.set(kValues, data.pick({Values::normal, Values::normal, Values::exact}));
    if (c.find(kScales.name) != nullptr) {
      c.set(kScales, c[kValues] == Values::exact ? ScaleValues::pow2 : ScaleValues::random);
    }
    if (Random own = options.fork("steering"); subject_.hints.steer) subject_.hints.steer(c, own);
    return c;
  }

  void change_if_inside(Case& c, const std::function<void(Case&)>& change) const {
    Case changed = c;
    change(changed);
    if (is_inside(changed)) c = changed;
  }

  void make_cheap(Case& c) const {
    if (work_of(c) <= kMaxWorkWithoutRepeats) return;
    if (c.find(kRepeats.name) != nullptr) c.set(kRepeats, true);
    if (work_of(c) <= kMaxWorkOfRoundedSums) return;
    change_if_inside(c, [](Case& each) { each.set(kLaunchMode, LaunchMode::plain); });
    if (!subject_.is_peer || c.find(kRepeats.name) == nullptr) return;
    change_if_inside(c, [](Case& each) { each.set(kValues, Values::exact); });
    change_if_inside(c, [](Case& each) { each.set(kScales, ScaleValues::pow2); });
  }

  const Subject& subject_;
  Random random_;
  int64_t made_ = 0;
};

class ProductionCases {
 public:
  ProductionCases(const Subject& subject, const DeviceInfo& device, const Random& random)
      : subject_(subject),
        is_gpu_(device.is_gpu),
        maker_(subject, random),
        variants_(variants_of(subject)) {
    const std::vector<SizeGroup> groups = size_groups(subject, device);
    for (const SizeGroup& group : groups) {
      const auto first = std::ssize(cases_);
      for (const Shape& sizes : group.sizes) add_in_some_variant(sizes);
      if (group.meets_each_choice) add_each_choice(group, first);
    }
    add_usual_calls(one_short_of_tiles(subject));
    for (const SizeGroup& group : groups) {
      if (group.meets_each_choice) add_usual_calls(group.sizes.front());
    }
    if (plans_far_offsets(subject, device)) add_far_offsets(groups.front().sizes.front());
    // Other GPUs have as little as 8 GB, and a kernel may need copies of its operands.
    if (is_gpu_ && device.architecture >= 90 && device.architecture < 110) add_dense_far_offsets();
  }

  [[nodiscard]] const std::vector<Case>& cases() const { return cases_; }

 private:
  bool add(const Shape& sizes, const Choices& choices) {
    const std::optional<Case> c = maker_.make(sizes, choices);
    if (c) cases_.push_back(*c);
    return c.has_value();
  }

  void add_usual_calls(const Shape& sizes) {
    for (const Choices& variant : variants_) {
      const std::optional<Case> c = maker_.make_usual(sizes, variant);
      if (c) cases_.push_back(*c);
    }
  }

  /// The variants take turns.
  void add_in_some_variant(const Shape& sizes) {
    for (size_t i = 0; i < variants_.size(); ++i) {
      if (add(sizes, variants_[turn_++ % variants_.size()])) return;
    }
  }

  /// Each variant, in each of the subject's configurations. On a GPU, each other option as well.
  void add_each_choice(const SizeGroup& group, int64_t first) {
    const auto is_own = [&](const KeyPtr& key) {
      return std::ranges::count(subject_.keys, key) > 0;
    };
    const bool is_cheap = is_gpu_ || std::ranges::max(group.sizes.front()) < 1024;
    std::vector<Choices> wanted = variants_;
    for (const Choices& configuration : each_choice(subject_, is_own)) {
      for (size_t i = 0; i < (is_cheap ? variants_.size() : 1); ++i) {
        wanted.push_back(variants_[i]);
        wanted.back().insert(configuration.begin(), configuration.end());
      }
    }
    const auto is_option = [&](const KeyPtr& key) {
      return is_cheap && !is_own(key) && key->role != Key::Role::harness;
    };
    std::ranges::copy(each_choice(subject_, is_option), back_inserter(wanted));
    for (const Choices& choices : wanted) {
      const auto has_them = [&](const Case& c) { return has(c, choices); };
      if (std::none_of(cases_.begin() + first, cases_.end(), has_them))
        add(group.sizes.front(), choices);
    }
  }

  /// Spreads the lines of each tensor in turn, which costs memory on the GPU but not on the host.
  void add_far_offsets(Shape sizes) {
    std::map<std::string, std::pair<int, Case>> narrowest;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const std::optional<Case> base = maker_.make(sizes, {});
      if (!base) {  // The domain may allow only smaller sizes.
        for (int64_t& size : sizes) size = std::min(size, std::max<int64_t>(size / 2, 16));
        continue;
      }
      for (const TensorSpec& tensor : subject_.operation->tensors(*base)) {
        const int64_t lines =
            tensor.items() * tensor.lines_in_an_item(placement_of(tensor, *base).layout);
        if (!tensor.is_present || !tensor.freedom.ld || tensor.scales || lines < 3) continue;
        Case c = *base;
        c.set_number(tensor.key("ld"), round_up(kFarOffset / (lines - 2), 256));
        const int width = bytes_of(carrier_of(tensor.type));
        const auto known = narrowest.find(tensor.name);
        if (maker_.is_inside(c) && (known == narrowest.end() || width < known->second.first))
          narrowest.insert_or_assign(tensor.name, std::pair(width, c));
      }
    }
    for (const auto& [name, found] : narrowest) cases_.push_back(found.second);
  }

  /// For a kernel that takes only dense inputs, or allocates its own output. Without repeats,
  /// judging these would take minutes.
  void add_dense_far_offsets() {
    if (subject_.default_case().find(kRepeats.name) == nullptr) return;
    const auto sizes_with = [&](int64_t tail, int64_t others) {
      Shape sizes;
      for (const std::string& name : size_keys(*subject_.operation))
        sizes.push_back(name == subject_.operation->tail.key ? tail : others);
      return sizes;
    };
    constexpr int64_t kLine = 8192;
    constexpr int64_t kRootOfFarOffset = 363 * int64_t{128};
    Shape of_input = sizes_with(kLine, 16);
    of_input.front() = kFarOffset / kLine + 128;
    add_if_lacking(Access::input, of_input);
    add_if_lacking(Access::output, sizes_with(256, kRootOfFarOffset));
  }

  /// With the options that take the least memory.
  void add_if_lacking(Access access, const Shape& sizes) {
    const auto is_far = [&](const Case& c) { return has_far_offsets(c, access); };
    if (std::ranges::any_of(cases_, is_far)) return;
    const auto is_option = [](const KeyPtr& key) { return key->role == Key::Role::option; };
    std::optional<Case> smallest;
    for (const Choices& choices : each_choice(subject_, is_option)) {
      const std::optional<Case> c = maker_.make(sizes, choices);
      if (c && is_far(*c) && bytes_of(*c) < (smallest ? bytes_of(*smallest) : kMaxDenseBytes))
        smallest = c;
    }
    if (smallest) cases_.push_back(*smallest);
  }

  const Subject& subject_;
  bool is_gpu_;
  CaseMaker maker_;
  std::vector<Choices> variants_;
  size_t turn_ = 0;
  std::vector<Case> cases_;
};

}  // namespace

std::vector<Case> production_cases(const Subject& subject, const DeviceInfo& device,
                                   const Random& random) {
  return ProductionCases(subject, device, random).cases();
}

std::vector<Case> cases_of_shape(const Subject& subject, const DeviceInfo& device,
                                 const Shape& shape, const Random& random) {
  const std::vector<std::string> names = size_keys(*subject.operation);
  if (shape.size() > names.size()) return {};
  const size_t left_out = names.size() - shape.size();
  const bool is_cheap = device.is_gpu && subject.default_case().find(kRepeats.name) != nullptr;
  const Shape tokens = left_out == 0 ? Shape{0}
                       : is_cheap    ? Shape{1, 16, 17, 64, 128, 256, 513, 1024, 2048, 4096}
                                     : Shape{1, 16, 129};
  Choices given;
  for (size_t i = 0; i < shape.size(); ++i) given[names[left_out + i]] = shape[i];

  CaseMaker maker(subject, random);
  std::vector<Case> cases;
  Shape sizes(left_out, 2);
  sizes.insert(sizes.end(), shape.begin(), shape.end());
  const Case plain = with_sizes(subject.default_case(), sizes);
  for (const int64_t count : tokens) {
    if (left_out > 0) sizes[left_out - 1] = count;
    for (Choices choices : variants_of(subject)) {
      choices.insert(given.begin(), given.end());
      if (const std::optional<Case> c = maker.make(sizes, choices)) cases.push_back(*c);
    }
  }
  if (!cases.empty()) return cases;
  const std::string terms = subject.terms_broken_by(plain);
  throw InputError(fmt::format(
      "{} has no case of the shape {}: {}", subject.name, fmt::join(shape, "x"),
      objection_to(plain).value_or(terms.empty() ? "it takes other sizes" : "it needs " + terms)));
}

}  // namespace fp8check::harness
