// The peer of our linear layer: the same products in BF16, on cuBLASLt.
#pragma once

#include "model/subject.h"
#include "ops/linear/linear.h"

namespace fp8check::harness {

struct Bf16Product {
  std::string output;  ///< The trial's buffer that it writes.
  MatrixView a;
  MatrixView b;
  std::vector<Launch> algorithms;
};

/// One for each product of the trial, on its buffers. The bias and its gradient are left out.
std::vector<Bf16Product> bf16_products(LinearTrial& trial);

}  // namespace fp8check::harness
