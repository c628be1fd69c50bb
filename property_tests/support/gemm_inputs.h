// A GEMM's numbers and its result file, for tests of the reference and the judge.
#pragma once

#include "base/safetensors.h"
#include "ops/gemm/gemm.h"
#include "ops/gemm/result_file.h"

namespace fp8check::harness {

struct GemmInputs {
  Matrices tensors;

  explicit GemmInputs(const Case& c) : tensors(c.operation().inputs(c)) {}
  [[nodiscard]] GemmProblem problem(const Case& c) const { return gemm_problem(c, tensors); }
};

struct ResultFile {
  Safetensors storage;
  ProductResult result;
};

inline ResultFile read_result_file(const std::filesystem::path& path) {
  const Safetensors storage = read_safetensors(path);
  ResultTensors tensors(storage);
  return {storage, read_gemm_result(tensors)};
}

}  // namespace fp8check::harness
