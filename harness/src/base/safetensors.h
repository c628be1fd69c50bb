// The safetensors container: eight bytes of length, a JSON header, and the tensors' bytes.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/element_type.h"

namespace fp8check::harness {

/// Dense and row-major. It does not own its bytes.
struct StoredTensor {
  std::string dtype;
  std::vector<int64_t> shape;
  const std::byte* data = nullptr;

  /// Nothing for the integer and 64-bit types.
  [[nodiscard]] std::optional<reference::Type> type() const;
  [[nodiscard]] int64_t elements() const;
  /// Zero for a dtype that no operation has.
  [[nodiscard]] int64_t bytes() const;
  [[nodiscard]] std::string shape_text() const;
};

std::string dtype_of(ElementType type);

struct Safetensors {
  std::map<std::string, StoredTensor> tensors;
  std::shared_ptr<const std::byte> mapping;  ///< Keeps the tensors' bytes alive.
  /// The same for tensors that have been converted since.
  std::vector<std::shared_ptr<const Matrix>> converted = {};
};

/// Maps the file and checks its header against its size. Throws InputError with the cause.
Safetensors read_safetensors(const std::filesystem::path& path);

void write_safetensors(const std::filesystem::path& path,
                       const std::map<std::string, StoredTensor>& tensors,
                       const std::map<std::string, std::string>& metadata);

}  // namespace fp8check::harness
