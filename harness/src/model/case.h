// A Case is plain data that fixes one call of a kernel, down to every byte of its buffers: an
// operation, and a value for each key. docs/cases.md describes its text form.
#pragma once

#include <optional>
#include <span>

#include "model/key.h"

namespace fp8check::harness {

struct Operation;

class Case {
 public:
  struct Setting {
    KeyPtr key;
    Value value;
  };

  /// What a line that holds only the operation's name means.
  explicit Case(const Operation& operation);

  [[nodiscard]] const Operation& operation() const { return *operation_; }
  /// In the order that they are printed.
  [[nodiscard]] std::span<const Setting> settings() const { return settings_; }

  /// Adds keys of a subject's own, with their fallbacks. A name that it has already is passed over.
  void add_keys(const Keys& keys);
  /// Null if it has no such key.
  [[nodiscard]] const Key* find(std::string_view name) const;

  // To name a key that the case lacks is a std::logic_error.
  [[nodiscard]] const Value& value(std::string_view name) const;
  [[nodiscard]] int64_t number(std::string_view name) const { return value(name).front(); }
  void set(std::string_view name, Value value);
  void set_number(std::string_view name, int64_t number) { set(name, Value{number}); }

  template <class T>
  T operator[](KeyName<T> key) const {
    if constexpr (std::is_same_v<T, Value>) {
      return value(key.name);
    } else {
      return static_cast<T>(number(key.name));
    }
  }
  template <class T>
  void set(KeyName<T> key, const std::type_identity_t<T>& value) {
    set(key.name, KeyMaker<T>::value_of(value));
  }

  std::string kernel;  ///< Empty means each of ours that does the operation.

 private:
  [[nodiscard]] size_t index_of(std::string_view name) const;

  const Operation* operation_;
  std::vector<Setting> settings_;
};

/// For a key that only some operations or subjects have.
template <class T>
T value_or_default(const Case& c, KeyName<T> key) {
  return c.find(key.name) != nullptr ? c[key] : T();
}

/// One line, with its sizes and the other keys that differ from their defaults.
std::string to_text(const Case& c);

inline bool operator==(const Case& left, const Case& right) {
  return to_text(left) == to_text(right);
}

/// Gives the default case of the operation of that name, with the keys that a line for `kernel`
/// may have. `kernel` is empty if the line names none.
using DefaultCaseFinder =
    std::function<Case(const std::string& operation, const std::string& kernel)>;

/// These throw InputError, naming the key or value at fault.
Case parse_case(std::string_view line, const DefaultCaseFinder& default_case);
/// `c`, with the values of words such as "m=2 scaling=row". It may be unsound.
Case with_settings(Case c, std::string_view words);
const Key& find_key(const Case& c, std::string_view name);

}  // namespace fp8check::harness
