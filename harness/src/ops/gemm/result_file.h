// Reads the result file of a GEMM, or of a batch of them that share their scales and their bias.
#pragma once

#include "judge/product.h"
#include "model/operation.h"
#include "model/result_file.h"

namespace fp8check::harness {

/// It views the file. Throws InputError with the cause.
ProductResult read_gemm_result(ResultTensors& tensors);

/// A line on its sizes, types and scales.
std::string describe(const ProductResult& result);

/// For `Operation::for_each_reading`.
void for_each_gemm_reading(const Safetensors& file, const ReadingVisitor& visit);

/// Any file that no other operation claims is taken for a GEMM's, and told what it lacks.
std::optional<StoredResult> read_stored_gemm(const Safetensors& file, const std::string& held_to);

}  // namespace fp8check::harness
