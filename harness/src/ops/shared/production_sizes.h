// The sizes at which models call kernels, for `Operation::production_sizes`.
#pragma once

#include "model/operation.h"

namespace fp8check::harness {

/// As m, n and k.
std::vector<SizeGroup> product_sizes(bool is_gpu);
/// As the rows and columns of an activation or a weight.
std::vector<SizeGroup> matrix_sizes(bool is_gpu);

}  // namespace fp8check::harness
