// A key of a case line. Parsing, printing, generating, shrinking, coverage classes and domains all
// work from these.
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "base/random.h"

namespace fp8check::harness {

class Case;

inline constexpr int64_t kMaxSize = int64_t{1} << 34;

/// One number, the index of one choice, or the numbers of a list.
using Value = std::vector<int64_t>;

struct Key {
  enum class Kind : uint8_t { number, choice, list };
  enum class Role : uint8_t {
    size,    ///< Always printed, and drawn again until the case's work fits.
    option,  ///< Anything else that the kernel is told.
    // Where a tensor lies.
    layout,
    ld,
    stride,
    gap,
    offset,
    harness,  ///< The data and the way of running, which the kernel is not told.
  };

  std::string name;
  Kind kind = Kind::number;
  Role role = Role::option;
  Value fallback = {0};  ///< Its value in a line that leaves it out.
  int64_t min = 0;
  int64_t max = 0;
  std::vector<std::string> choices = {};
  /// Choices from this one on are no coverage classes.
  size_t counted_choices = std::numeric_limits<size_t>::max();
  /// Gets the case so far, and a stream that is this key's alone. Sizes are drawn first, and then
  /// the others in their order. Without one, an option keeps its fallback.
  std::function<Value(const Case&, Random&)> draw = {};
  /// A kernel learns it only from a tensor's elements, on the device, and so cannot refuse it.
  bool is_in_a_tensor = false;

  [[nodiscard]] bool places_a_tensor() const {
    return role >= Role::layout && role <= Role::offset;
  }
  /// Whether it sets the distance between the lines of a tensor.
  [[nodiscard]] bool is_stride() const { return role == Role::ld || role == Role::stride; }
};

using KeyPtr = std::shared_ptr<const Key>;
using Keys = std::vector<KeyPtr>;

/// A key's name, with the C++ type of its values.
template <class T>
struct KeyName {
  std::string_view name;
};

/// Makes keys, one property at a time:
///
///   choice_key(kScaling, {"tensor", "row"}).one_of({Scaling::tensor, Scaling::row})
template <class T>
class KeyMaker {
 public:
  explicit KeyMaker(Key key) : key_(std::move(key)) {}

  KeyMaker& by_default(const T& value) { return set(&Key::fallback, value_of(value)); }
  KeyMaker& in_role(Key::Role role) { return set(&Key::role, role); }
  KeyMaker& only_in_a_tensor() { return set(&Key::is_in_a_tensor, true); }
  KeyMaker& counting(size_t choices) { return set(&Key::counted_choices, choices); }

  KeyMaker& drawn(std::function<T(const Case&, Random&)> draw) {
    key_.draw = [draw = std::move(draw)](const Case& c, Random& random) {
      return value_of(draw(c, random));
    };
    return *this;
  }
  /// A value that is listed twice is drawn twice as often.
  KeyMaker& one_of(std::vector<T> values) {
    return drawn([values = std::move(values)](const Case& /*c*/, Random& random) -> T {
      return random.pick(values);
    });
  }
  /// `value` that often, and otherwise the fallback.
  KeyMaker& sometimes(int percent, const T& value) {
    key_.draw = [percent, rare = value_of(value), usual = key_.fallback](const Case& /*c*/,
                                                                         Random& random) {
      return random.percent(percent) ? rare : usual;
    };
    return *this;
  }

  // NOLINTNEXTLINE(google-explicit-constructor): so that a list of keys reads as a table.
  operator KeyPtr() const { return std::make_shared<const Key>(key_); }

  static Value value_of(const T& value) {
    if constexpr (std::is_same_v<T, Value>) {
      return value;
    } else {
      return {static_cast<int64_t>(value)};
    }
  }

 private:
  template <class Member>
  KeyMaker& set(Member Key::*member, const Member& value) {
    key_.*member = value;
    return *this;
  }

  Key key_;
};

template <class T>
KeyMaker<T> number_key(KeyName<T> name, int64_t min, int64_t max) {
  return KeyMaker<T>({.name = std::string(name.name), .min = min, .max = max});
}

/// Unless it has a draw of its own, it is drawn around the edges in a subject's GeneratorHints.
inline KeyMaker<int64_t> size_key(KeyName<int64_t> name, int64_t fallback) {
  return number_key(name, 0, kMaxSize).in_role(Key::Role::size).by_default(fallback);
}

/// `choices` names the values 0, 1, 2 and so on.
template <class T>
KeyMaker<T> choice_key(KeyName<T> name, const std::vector<std::string>& choices) {
  return KeyMaker<T>({.name = std::string(name.name),
                      .kind = Key::Kind::choice,
                      .max = std::ssize(choices) - 1,
                      .choices = choices});
}

inline KeyMaker<bool> flag_key(KeyName<bool> name) { return choice_key(name, {"no", "yes"}); }

/// One number or more, written with commas between them.
inline KeyMaker<Value> list_key(KeyName<Value> name, int64_t min, int64_t max) {
  return KeyMaker<Value>({.name = std::string(name.name),
                          .kind = Key::Kind::list,
                          .fallback = {min},
                          .min = min,
                          .max = max});
}

/// These two throw InputError, and say what would have been right.
Value parse_value(const Key& key, std::string_view text);
/// One number of a list, or the value of any other key.
int64_t parse_number(const Key& key, std::string_view text);

std::string to_text(const Key& key, const Value& value);

/// "row, col" or "0 to 256".
std::string describe_values(const Key& key);

}  // namespace fp8check::harness
