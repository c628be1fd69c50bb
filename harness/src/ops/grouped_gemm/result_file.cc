#include "ops/grouped_gemm/result_file.h"

#include <fmt/core.h>

#include <cstring>

#include "base/errors.h"
#include "base/text.h"
#include "ops/gemm/result_file.h"
#include "ops/grouped_gemm/judge.h"

namespace fp8check::harness {
namespace {

std::vector<int32_t> read_integers(const std::string& name, const StoredTensor& tensor) {
  if (tensor.dtype != dtype_of(ElementType::i32)) {
    throw InputError(
        fmt::format("tensor '{}' has dtype {} but must be I32", name, in_quotes(tensor.dtype)));
  }
  if (tensor.shape.size() != 1 || tensor.elements() == 0 || tensor.elements() > kMaxGroups) {
    wrong_shape(name, tensor, fmt::format("[G], with 1 to {} groups", kMaxGroups));
  }
  std::vector<int32_t> numbers(tensor.elements());
  std::memcpy(numbers.data(), tensor.data, tensor.bytes());
  return numbers;
}

/// The file of a plain GEMM, of all the rows that may be this group's.
Safetensors file_of_group(Safetensors file, int64_t group, int64_t groups, bool is_masked) {
  for (auto& [name, tensor] : file.tensors) {
    const bool is_of_a = name == "a" || name == "scale_a" || name == "out" || name == "c";
    const bool is_matrix = !name.starts_with("scale_") && name != "bias";
    const bool is_shared = !is_matrix && tensor.elements() == 1;
    const bool has_items = name == "b" || name == "scale_b" || (is_masked && is_of_a) ||
                           (name == "bias" && tensor.shape.size() == 2);
    if (!has_items || is_shared) continue;
    if (tensor.shape.empty() || tensor.shape[0] != groups ||
        (is_matrix && tensor.shape.size() != 3)) {
      wrong_shape(name, tensor, fmt::format("[{},...], with an item for each group", groups));
    }
    tensor.shape.erase(tensor.shape.begin());
    tensor.data += group * tensor.bytes();
  }
  return file;
}

}  // namespace

std::optional<StoredResult> read_stored_groups(const Safetensors& file,
                                               const std::string& held_to) {
  const bool is_masked = file.tensors.contains("counts");
  if (!is_masked && !file.tensors.contains("offsets")) return std::nullopt;
  // With one matrix in `b`, they are no more than further tensors of a GEMM's file.
  if (!file.tensors.contains("b") || file.tensors.at("b").shape.size() < 3) return std::nullopt;
  if (is_masked && file.tensors.contains("offsets")) {
    throw InputError("it has both 'offsets' and 'counts', so its grouping is unclear");
  }
  const std::string name = is_masked ? "counts" : "offsets";
  const std::vector<int32_t> ends = read_integers(name, file.tensors.at(name));
  std::optional<Arithmetic> declared;
  if (!held_to.empty()) declared = reference::parse_arithmetic(held_to);

  StoredResult stored;
  std::vector<GroupResult> groups;
  for (int64_t group = 0; group < std::ssize(ends); ++group) {
    ResultTensors tensors(file_of_group(file, group, std::ssize(ends), is_masked));
    const ProductResult whole = read_gemm_result(tensors);
    const int64_t first = is_masked || group == 0 ? 0 : ends[group - 1];
    if (ends[group] < first || ends[group] > whole.out.rows) {
      throw InputError(fmt::format("{}[{}] is {} but must be from {} to {}", name, group,
                                   ends[group], first, whole.out.rows));
    }
    if (declared) validate(whole.problem, *declared);
    ProductResult product = whole.select_rows(first, ends[group] - first);
    product.stands_alone = true;
    stored.elements += product.elements();
    groups.push_back({product, rows_from(first)});
    if (group > 0) continue;
    stored.description = fmt::format("{} {}, {}", counted(std::ssize(ends), "group"),
                                     is_masked ? "with counts" : "by offsets", describe(whole));
    stored.ignored = tensors.left_over();
    std::erase(stored.ignored, name);
  }
  if (stored.elements == 0) throw InputError("every group is empty, so there is nothing to check");
  stored.judge = [groups, declared] { return judge_groups(groups, declared); };
  return stored;
}

}  // namespace fp8check::harness
