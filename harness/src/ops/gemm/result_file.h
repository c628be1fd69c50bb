// A result file: the inputs and the output of a GEMM, or of a batch of them. See docs/verify.md.
#pragma once

#include "base/safetensors.h"
#include "judge/product.h"

namespace fp8check::harness {

struct ResultFile {
  GemmResult result;
  std::vector<std::string> ignored;  ///< Tensors that play no part.
  Safetensors storage;
};

/// Throws InputError, naming the file and the cause.
ResultFile read_result_file(const std::filesystem::path& path);

void write_result_file(const std::filesystem::path& path, const GemmResult& result,
                       const std::map<std::string, std::string>& metadata);

}  // namespace fp8check::harness
