// Our two GEMM kernels, and cuBLASLt's.
#pragma once

#include "ops/gemm/gemm.h"
#include "ops/shared/our_kernels.h"

namespace fp8check::harness {

inline constexpr KeyName<int64_t> kSplit{"split"};
inline constexpr KeyName<kernels::Multicast> kMulticast{"multicast"};

Subject portable_gemm_subject(KernelSource kernels);
Subject hopper_gemm_subject(KernelSource kernels);
Subject cublaslt_subject();

/// For a call with the keys of our subjects. It has no workspace, and the automatic kernel.
kernels::GemmArgs gemm_args(const Call& call);

/// One launch for each algorithm that its heuristic offers, the preferred one first.
Prepared prepare_cublaslt(const Call& call);
/// cuBLASLt on the nearest GEMM that it accepts, which is aligned and has K contiguous. `like` has
/// the types and options, and is the trial's own case if that is a GEMM.
Peer cublaslt_peer(Trial& ours, const Case& like);

}  // namespace fp8check::harness
