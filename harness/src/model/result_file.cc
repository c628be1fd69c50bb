#include "model/result_file.h"

#include <fmt/core.h>

#include <deque>

#include "base/errors.h"
#include "base/text.h"
#include "model/operation.h"

namespace fp8check::harness {

void write_result_file(const std::filesystem::path& path, const CallResult& result) {
  std::vector<std::pair<TensorSpec, MatrixView>> tensors;
  for (const TensorSpec& tensor : result.spec.operation().tensors(result.spec)) {
    if (!tensor.is_present) continue;
    tensors.emplace_back(tensor, tensor.access == Access::input
                                     ? result.inputs.at(tensor.name).view()
                                     : result.outputs.at(tensor.name));
    if (tensor.access == Access::input || !result.inputs.contains(tensor.name)) continue;
    TensorSpec before = tensor;
    before.name += "_before";
    tensors.emplace_back(before, result.inputs.at(tensor.name));
  }
  write_result_file(path, tensors, {{"case", to_text(result.spec)}});
}

void write_result_file(const std::filesystem::path& path,
                       const std::vector<std::pair<TensorSpec, MatrixView>>& tensors,
                       const std::map<std::string, std::string>& metadata) {
  std::deque<Matrix> dense;
  std::map<std::string, StoredTensor> stored;
  for (const auto& [tensor, values] : tensors) {
    stored[tensor.name] = {dtype_of(tensor.type), tensor.shape,
                           dense.emplace_back(Matrix::copy_of(values)).data()};
  }
  write_safetensors(path, stored, metadata);
}

std::optional<StoredTensor> ResultTensors::take(const std::string& name, Needs needs) {
  const auto node = left_.extract(name);
  if (node.empty()) return std::nullopt;
  const StoredTensor& tensor = node.mapped();
  const auto type = tensor.type();
  const bool is_wide = type && !is_fp8(*type);
  const std::array<bool, 4> fits{type && !is_wide, type == Type::f32, type.has_value(),
                                 is_wide || tensor.dtype == dtype_of(ElementType::e8m0)};
  if (fits.at(static_cast<size_t>(needs))) return tensor;
  constexpr std::array kWanted{"F8_E4M3 or F8_E5M2", "F32", "F32, BF16, F16, F8_E4M3 or F8_E5M2",
                               "F32, BF16, F16 or F8_E8M0"};
  std::string remedy;
  if (needs == Needs::scales && holds_bytes(tensor)) {
    remedy = fmt::format(". If its bytes are exponents, pass --dtype {}=e8m0", name);
  } else if (needs != Needs::f32 && needs != Needs::scales && (is_wide || holds_bytes(tensor))) {
    remedy = fmt::format(". If it holds FP8, pass --dtype {0}=e4m3 or --dtype {0}=e5m2", name);
  }
  throw InputError(fmt::format("tensor '{}' has dtype {} but must be {}{}", name,
                               in_quotes(tensor.dtype), kWanted.at(static_cast<size_t>(needs)),
                               remedy));
}

StoredTensor ResultTensors::require(const std::string& name, Needs needs) {
  if (auto tensor = take(name, needs)) return *tensor;
  missing_tensor(name);
}

void missing_tensor(const std::string& name) {
  throw InputError(fmt::format(
      "it has no tensor '{0}'. If that has another name, pass --rename NAME={0}", name));
}

std::vector<std::string> ResultTensors::left_over() const {
  std::vector<std::string> names;
  names.reserve(left_.size());
  for (const auto& entry : left_) names.push_back(entry.first);
  return names;
}

MatrixView as_matrix(const StoredTensor& tensor, int64_t rows, int64_t cols) {
  return {tensor.type().value(), tensor.data, rows, cols, cols, 1};
}

void wrong_shape(std::string_view name, const StoredTensor& tensor, std::string_view wanted) {
  throw InputError(
      fmt::format("tensor '{}' has shape {} but must be {}", name, tensor.shape_text(), wanted));
}

}  // namespace fp8check::harness
