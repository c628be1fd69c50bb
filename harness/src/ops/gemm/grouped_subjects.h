// Our GEMM kernels on a batch or on groups. The tensors of a call say which.
#pragma once

#include "ops/gemm/our_gemm.h"

namespace fp8check::harness {

kernels::GroupedGemmArgs grouped_gemm_args(const Call& call);

/// `prefix`_portable and `prefix`_hopper. `rows` is the key that gives each group its rows.
std::vector<Subject> grouped_subjects(const Operation& operation, const std::string& prefix,
                                      const std::string& rows, KernelSource kernels);

/// cuBLASLt on one GEMM that has the first group's rows, and every group's B side by side. With
/// equal groups, it has their multiplications, their weights and their output.
Peer dense_peer(Trial& ours, const std::string& rows);

}  // namespace fp8check::harness
