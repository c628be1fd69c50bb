// cuBLASLt's FP8 GEMM on the buffers of a trial.
#pragma once

#include "model/subject.h"

namespace fp8check::harness {

/// One launch for each algorithm that its heuristic offers, the preferred one first.
Prepared prepare_cublaslt(Trial& trial);

}  // namespace fp8check::harness
