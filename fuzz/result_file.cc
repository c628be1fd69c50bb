// Reads bytes as a result file and, if they are one, judges it as `fp8check verify` does.
#include "ops/gemm/result_file.h"

#include <algorithm>
#include <cstring>

#include "base/errors.h"
#include "judge/judge_product.h"
#include "support/support.h"

namespace fp8check::harness {
namespace {

/// The search for an arithmetic is slow, and no part of reading.
constexpr int64_t kMostElementsJudged = 16;

/// The file is mapped, so AddressSanitizer would not see a read just past its end.
void expect_inside(const MatrixView& view, int64_t batch, const Safetensors& file, size_t size) {
  if (view.rows == 0 || view.cols == 0 || batch == 0) return;
  const std::byte* const begin = file.mapping.get();
  const std::byte* const last = view.address(batch * view.rows - 1, view.cols - 1);
  expect(view.address(0, 0) >= begin && last + bytes_of(view.type) <= begin + size,
         "a tensor lies outside its file");
}

void try_result_file(std::string_view bytes) {
  Safetensors file;
  ProductResult result;
  try {
    file = read_safetensors(as_file(bytes));
    ResultTensors tensors(file);
    result = read_gemm_result(tensors);
  } catch (const InputError&) {
    return;
  }
  const GemmProblem& p = result.problem;
  validate(p);
  for (const MatrixView& view : {p.a, p.b, result.out, p.c.value_or(result.out)}) {
    expect_inside(view, result.batch, file, bytes.size());
  }
  for (const auto& view : {p.scale_a, p.scale_b, p.bias}) {
    const auto holds_it = [&](const auto& copy) { return copy->view().data == view->data; };
    if (view && std::ranges::none_of(result.converted, holds_it)) {
      expect_inside(*view, 1, file, bytes.size());
    }
  }
  if (result.elements() > kMostElementsJudged) return;
  const Judgement judgement = judge_undeclared(result);
  expect(judgement.verdict != Verdict::exact ||
             judge_declared(result, reference::parse_arithmetic(judgement.arithmetic)).verdict ==
                 Verdict::exact,
         "the arithmetic that the search names does not fit");
}

}  // namespace
}  // namespace fp8check::harness

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fp8check::harness::try_result_file(fp8check::harness::as_text(data, size));
  return 0;
}

/// Mostly mutates the header alone and keeps its length true, or few inputs would get past that.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  uint64_t length = 0;
  if (size > sizeof length) std::memcpy(&length, data, sizeof length);
  if (seed % 4 == 0 || length == 0 || length > size - sizeof length || size > max_size) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  uint8_t* const header = data + sizeof length;
  const std::vector<uint8_t> tensors(header + length, data + size);
  length = LLVMFuzzerMutate(header, length, max_size - sizeof length - tensors.size());
  std::memcpy(data, &length, sizeof length);
  return std::ranges::copy(tensors, header + length).out - data;
}
