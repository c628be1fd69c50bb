#include "model/classes.h"

#include <fmt/core.h>

#include <algorithm>

namespace fp8check::harness {
namespace {

using Classes = std::vector<CaseClass>;

constexpr int kSample = 2000;

bool is_prime(int64_t number) {
  for (int64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number > 1;
}

/// `holds` of the key's value or, in a list, of any of its numbers.
CaseClass class_of(const Key& key, std::string name, const std::function<bool(int64_t)>& holds) {
  return {key.name, std::move(name), [name = key.name, holds](const Case& c) {
            return std::ranges::any_of(c.value(name), holds);
          }};
}

void add_size(Classes& classes, const Key& key, const Edges& edges) {
  if (key.min == 0) classes.push_back(class_of(key, "0", [](int64_t size) { return size == 0; }));
  classes.push_back(class_of(key, "1", [](int64_t size) { return size == 1; }));
  classes.push_back(class_of(key, "prime", is_prime));
  if (!edges.contains(key.name)) return;
  for (const int64_t edge : edges.at(key.name)) {
    for (const int side : {-1, 0, 1}) {
      classes.push_back(
          class_of(key, side == 0 ? fmt::format("{}i", edge) : fmt::format("{}i{:+}", edge, side),
                   [=](int64_t size) { return size > 1 && (size - side) % edge == 0; }));
    }
  }
}

void add_choices(Classes& classes, const Key& key, Case example) {
  const auto counted = static_cast<int64_t>(std::min(key.choices.size(), key.counted_choices));
  for (int64_t choice = 0; choice < counted; ++choice) {
    example.set_number(key.name, choice);
    if (objection_to(example)) continue;
    classes.push_back(
        class_of(key, key.choices[choice], [choice](int64_t value) { return value == choice; }));
  }
}

bool can_misalign(const Key& key) {
  return key.role == Key::Role::offset || key.role == Key::Role::ld;
}

/// A misalignment counts only where it is the case's only one, since any other may mask it.
CaseClass lone_misalignment(const Key& key) {
  return {"odd alone", key.name, [name = key.name](const Case& c) {
            const auto is_odd = [](const Case::Setting& setting) {
              return can_misalign(*setting.key) && setting.value.front() % 16 != 0;
            };
            return c.number(name) % 16 != 0 && std::ranges::count_if(c.settings(), is_odd) == 1;
          }};
}

/// Of a declared domain, only the classes that its generator can reach.
void drop_unreachable(Classes& classes, const Subject& subject) {
  std::vector<bool> reached(classes.size());
  for (int i = 0; i < kSample; ++i) {
    const Case c = subject.generate(Random(i), 1e8);
    if (!subject.terms_broken_by(c).empty()) continue;
    for (size_t j = 0; j < classes.size(); ++j) reached[j] = reached[j] || classes[j].holds(c);
  }
  Classes kept;
  for (size_t j = 0; j < classes.size(); ++j) {
    if (reached[j]) kept.push_back(classes[j]);
  }
  classes = kept;
}

}  // namespace

std::vector<CaseClass> classes_for(const Subject& subject) {
  const Case defaults = subject.default_case();
  Classes classes;
  for (const auto& [key, value] : defaults.settings()) {
    if (key->role == Key::Role::size) add_size(classes, *key, subject.hints.edges);
    add_choices(classes, *key, defaults);
  }
  for (const auto& [key, value] : defaults.settings()) {
    if (can_misalign(*key)) classes.push_back(lone_misalignment(*key));
  }
  for (const auto& [key, value] : defaults.settings()) {
    if (key->role != Key::Role::stride && key->role != Key::Role::gap) continue;
    classes.push_back(class_of(*key, fmt::format("above {}", key->min),
                               [least = key->min](int64_t number) { return number > least; }));
  }
  std::erase_if(classes, [&](const CaseClass& each) {
    return subject.hints.fixed_keys.contains(each.group) ||
           subject.hints.refused_choices.contains(each.name);
  });
  std::ranges::copy(subject.operation->classes, back_inserter(classes));
  if (subject.domain) drop_unreachable(classes, subject);
  return classes;
}

}  // namespace fp8check::harness
