#include "model/case.h"

#include <algorithm>
#include <stdexcept>

#include "model/operation.h"

namespace fp8check::harness {

Case::Case(const Operation& operation) : operation_(&operation) {
  settings_.reserve(operation.keys.size());
  for (const KeyPtr& key : operation.keys) settings_.push_back({key, key->fallback});
}

void Case::add_keys(const Keys& keys) {
  for (const KeyPtr& key : keys) {
    if (find(key->name) != nullptr) continue;
    const auto first_of_the_harness = std::ranges::find(
        settings_, Key::Role::harness, [](const Setting& setting) { return setting.key->role; });
    settings_.insert(first_of_the_harness, {key, key->fallback});
  }
}

const Key* Case::find(std::string_view name) const {
  for (const Setting& setting : settings_) {
    if (setting.key->name == name) return setting.key.get();
  }
  return nullptr;
}

size_t Case::index_of(std::string_view name) const {
  for (size_t i = 0; i < settings_.size(); ++i) {
    if (settings_[i].key->name == name) return i;
  }
  throw std::logic_error("this " + operation_->name + " case has no key " + std::string(name));
}

const Value& Case::value(std::string_view name) const { return settings_[index_of(name)].value; }

void Case::set(std::string_view name, Value value) {
  settings_[index_of(name)].value = std::move(value);
}

}  // namespace fp8check::harness
