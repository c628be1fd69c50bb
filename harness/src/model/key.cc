#include "model/key.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/errors.h"
#include "base/text.h"

namespace fp8check::harness {

int64_t parse_number(const Key& key, std::string_view text) {
  if (key.kind != Key::Kind::choice) {
    int64_t value = 0;
    const auto [stop, error] = std::from_chars(text.begin(), text.end(), value);
    if (error == std::errc() && stop == text.end() && key.min <= value && value <= key.max) {
      return value;
    }
  } else if (const auto found = std::ranges::find(key.choices, text); found != key.choices.end()) {
    return found - key.choices.begin();
  }
  throw InputError(
      fmt::format("{} cannot be {}; it takes {}", key.name, in_quotes(text), describe_values(key)));
}

Value parse_value(const Key& key, std::string_view text) {
  if (key.kind != Key::Kind::list) return {parse_number(key, text)};
  Value numbers;
  for (const std::string& part : split_at(',', text)) numbers.push_back(parse_number(key, part));
  return numbers;
}

std::string to_text(const Key& key, const Value& value) {
  if (key.kind == Key::Kind::choice) return key.choices.at(value.front());
  return fmt::format("{}", fmt::join(value, ","));
}

std::string describe_values(const Key& key) {
  if (key.kind == Key::Kind::choice) return fmt::format("{}", fmt::join(key.choices, ", "));
  return fmt::format("{}{} to {}", key.kind == Key::Kind::list ? "a list of " : "", key.min,
                     key.max);
}

}  // namespace fp8check::harness
