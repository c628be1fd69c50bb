// Our two GEMM kernels, and cuBLASLt's.
#pragma once

#include "ops/gemm/gemm.h"
#include "ops/gemm/our_gemm.h"

namespace fp8check::harness {

Subject portable_gemm_subject(KernelSource kernels);
Subject hopper_gemm_subject(KernelSource kernels);
Subject cublaslt_subject();

/// One launch for each algorithm that its heuristic offers, the preferred one first.
Prepared prepare_cublaslt(const Call& call);
/// cuBLASLt on the nearest GEMM that it accepts, which is aligned and has K contiguous. `like` has
/// the types and options, and is the trial's own case if that is a GEMM.
Peer cublaslt_peer(Trial& ours, const Case& like);

}  // namespace fp8check::harness
