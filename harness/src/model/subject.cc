#include "model/subject.h"

namespace fp8check::harness {

Case Subject::default_case() const {
  Case c(*operation);
  c.add_keys(keys);
  return c;
}

Case Subject::adopt(const Case& c) const {
  Case adopted = default_case();
  adopted.kernel = c.kernel;
  for (const auto& [key, value] : c.settings()) {
    if (value == key->fallback) continue;
    adopted.add_keys({key});
    // Two subjects may have keys of one name, with different choices.
    const Key& own = *adopted.find(key->name);
    adopted.set(own.name, &own == key.get() ? value : parse_value(own, to_text(*key, value)));
  }
  return adopted;
}

const Key* Subject::unknown_key_in(const Case& c) const {
  const Case own = default_case();
  for (const auto& [key, value] : c.settings()) {
    if (value != key->fallback && own.find(key->name) == nullptr) return key.get();
  }
  return nullptr;
}

}  // namespace fp8check::harness
