// What the subjects of our two GEMM kernels share, whether they multiply one pair or many.
#pragma once

#include "ops/shared/our_kernels.h"

namespace fp8check::harness {

inline constexpr KeyName<int64_t> kSplit{"split"};
inline constexpr KeyName<kernels::Multicast> kMulticast{"multicast"};

const std::vector<Tile>& tiles_of(kernels::GemmKernel kernel);
/// Its choices are counted as paths. It is drawn where `is_free` says so.
KeyPtr multicast_key(const std::function<bool(const Case&)>& is_free);

/// For a call with the keys of our subjects. It has no workspace, and the automatic kernel. If
/// there are several items, it describes the first.
kernels::GemmArgs gemm_args(const Call& call);

/// Gives `args` the workspace that the plan asks for, and says what the plan will do. The caller
/// adds the launch, behind any that is there.
Prepared prepare_as_planned(const Call& call, const kernels::GemmPlan& plan,
                            kernels::GemmArgs& args);

/// All but its name, its keys, its operation and its way of preparing. `rows` names the size that
/// is cut into rows of tiles.
Subject gemm_kernel_subject(kernels::GemmKernel kernel, const std::string& rows);

/// For a benchmark: the case under each of those tiles, with each multicast.
std::vector<Case> tilings_of(kernels::GemmKernel kernel, const Case& c,
                             const std::function<bool(const Tile&)>& is_worth_a_try);

}  // namespace fp8check::harness
