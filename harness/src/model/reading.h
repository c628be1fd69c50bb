// People save a result's tensors under other names, in other types and transposed. A Reading undoes
// one such thing, whatever the operation.
#pragma once

#include <functional>

#include "base/safetensors.h"

namespace fp8check::harness {

struct Reading {
  enum class Kind : uint8_t { rename, dtype, transpose, reciprocal };

  Kind kind;
  std::string tensor;
  std::string value = {};  ///< The new name, or the type.

  /// From the argument of its flag. Throws InputError.
  static Reading parse(Kind kind, const std::string& argument);

  /// Throws InputError if the file has no such tensor, or it cannot be read so.
  void apply_to(Safetensors& file) const;
};

using Readings = std::vector<Reading>;
/// Gets some readings, and the file with them applied.
using ReadingVisitor = std::function<void(const Readings&, const Safetensors&)>;

/// Such as "b is transposed; out holds bf16".
std::string describe(const Readings& readings);
/// Such as "--transpose b --dtype out=bf16".
std::string flags_for(const Readings& readings);

/// Whether its dtype is U8 or I8, as FP8 is where a library has no such type.
bool holds_bytes(const StoredTensor& tensor);
/// An element of a tensor of floats or of E8M0.
float scale_at(const StoredTensor& tensor, int64_t index);

}  // namespace fp8check::harness
