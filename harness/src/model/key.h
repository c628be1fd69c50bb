// The keys of a case line. Parsing, printing, shrinking and `fp8check list` all read this one
// table.
#pragma once

#include <span>
#include <vector>

#include "model/case.h"

namespace fp8check::harness {

struct Key {
  std::string_view name;
  std::vector<Operation> operations;
  int64_t (*get)(const Case&);
  void (*set)(Case&, int64_t);
  /// The names of its values 0, 1, 2 and so on. Empty if it takes a number from `min` to `max`.
  std::vector<std::string_view> choices;
  int64_t min = 0;
  int64_t max = 0;
  bool is_size = false;  ///< Always printed.
};

/// The keys of an operation, in the order that they are printed.
std::span<const Key> keys_of(Operation operation);

/// These two throw InputError, and say what would have been right.
const Key& find_key(Operation operation, std::string_view name);
int64_t parse_value(const Key& key, std::string_view text);

/// "row, col" or "0 to 256".
std::string describe_values(const Key& key);

}  // namespace fp8check::harness
