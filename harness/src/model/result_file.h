// A result file holds the tensors of one call, each under its name. See docs/verify.md.
#pragma once

#include "base/safetensors.h"
#include "model/outcome.h"

namespace fp8check::harness {

/// With the case line in its metadata. Throws InputError.
void write_result_file(const std::filesystem::path& path, const CallResult& result);

/// The rows of each tensor's values run through all its items.
void write_result_file(const std::filesystem::path& path,
                       const std::vector<std::pair<TensorSpec, MatrixView>>& tensors,
                       const std::map<std::string, std::string>& metadata);

/// For an operation that reads one: hands out its tensors by name, and remembers which nobody asked
/// for. Whatever is amiss is an InputError that names the tensor.
class ResultTensors {
 public:
  enum class Needs : uint8_t { fp8, f32, any_float, scales };

  explicit ResultTensors(const Safetensors& file) : left_(file.tensors) {}

  std::optional<StoredTensor> take(const std::string& name, Needs needs);
  StoredTensor require(const std::string& name, Needs needs);
  [[nodiscard]] std::vector<std::string> left_over() const;

 private:
  std::map<std::string, StoredTensor> left_;
};

/// Its first `rows` rows of `cols` elements.
MatrixView as_matrix(const StoredTensor& tensor, int64_t rows, int64_t cols);

[[noreturn]] void missing_tensor(const std::string& name);
[[noreturn]] void wrong_shape(std::string_view name, const StoredTensor& tensor,
                              std::string_view wanted);

}  // namespace fp8check::harness
