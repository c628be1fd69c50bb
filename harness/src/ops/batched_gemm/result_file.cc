#include "ops/batched_gemm/result_file.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "ops/batched_gemm/judge.h"
#include "ops/gemm/result_file.h"

namespace fp8check::harness {
namespace {

constexpr int64_t kMaxItems = 1 << 20;

bool has_scales_by_item(const Safetensors& file) {
  const auto has_items = [&](const char* name) {
    const auto found = file.tensors.find(name);
    return found != file.tensors.end() && found->second.shape.size() == 3;
  };
  return has_items("a") && has_items("b") && (has_items("scale_a") || has_items("scale_b"));
}

/// The file as it would be if every item had the scales of item `index`.
Safetensors with_scales_of(int64_t index, int64_t batch, Safetensors file) {
  for (auto& [name, scales] : file.tensors) {
    if ((name != "scale_a" && name != "scale_b") || scales.elements() == 1) continue;
    if (scales.shape.size() != 3 || scales.shape[0] != batch) {
      wrong_shape(name, scales, fmt::format("a scalar or [{},rows,columns]", batch));
    }
    scales.shape.erase(scales.shape.begin());
    scales.data += index * scales.bytes();
  }
  return file;
}

}  // namespace

std::optional<StoredResult> read_stored_batch(const Safetensors& file, const std::string& held_to) {
  if (!has_scales_by_item(file)) return std::nullopt;
  const int64_t batch = file.tensors.at("a").shape[0];
  if (batch > kMaxItems) throw InputError("it passes the limit of 2^20 items");
  ResultTensors tensors(with_scales_of(0, batch, file));
  ProductResult result = read_gemm_result(tensors);
  // A reading may own what its scales view.
  const auto readings = std::make_shared<std::vector<ProductResult>>();
  for (int64_t i = 0; i < batch; ++i) {
    ResultTensors of_item(with_scales_of(i, batch, file));
    const GemmProblem& problem = readings->emplace_back(read_gemm_result(of_item)).problem;
    result.item_scales.push_back({problem.scale_a, problem.scale_b});
  }
  std::optional<Arithmetic> declared;
  if (!held_to.empty()) {
    declared = reference::parse_arithmetic(held_to);
    validate(result.problem, *declared);
  }
  result.stands_alone = true;
  return StoredResult{describe(result), tensors.left_over(), result.elements(),
                      [result, declared, readings] { return judge_batch(result, declared); }};
}

}  // namespace fp8check::harness
