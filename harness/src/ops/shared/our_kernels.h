// What the subjects of our own kernels share: the keys that force their paths, and their arguments.
#pragma once

#include "library/kernel_library.h"
#include "ops/module.h"
#include "ops/shared/product.h"

namespace fp8check::harness {

inline constexpr KeyName<bool> kInvariant{"invariant"};
inline constexpr KeyName<int64_t> kWorkspaceOffset{"workspace.offset"};
inline constexpr KeyName<int64_t> kTileRows{"tile.m"};
inline constexpr KeyName<int64_t> kTileCols{"tile.n"};
inline constexpr KeyName<int64_t> kMaxBlocks{"blocks"};

KeyPtr invariant_key();
KeyPtr workspace_offset_key();
/// Three cases in four force one of `tiles`, to reach it at a small size.
KeyPtr tile_rows_key(const std::vector<Tile>& tiles);
KeyPtr tile_cols_key(const std::vector<Tile>& tiles);
KeyPtr max_blocks_key();

/// The subject has no argument for these keys: it gets no case that sets one, or else refuses it.
Subject without_keys(const std::set<std::string>& keys, Subject subject);

/// With no split and no multicast.
kernels::GemmTuning tuning_of(const Case& c);
/// What an earlier call might have left, so that a field which planning does not set shows.
kernels::GemmPlan used_plan();
/// Puts a launch that fails first, if the plan is not what the case asked for. Callers name their
/// Arithmetic from a plan, and no output shows a tuning that was ignored.
void check_the_plan(const Case& c, const kernels::GemmTuning& tuning, const kernels::GemmPlan& plan,
                    const std::vector<Tile>& tiles, Prepared& prepared);
/// Null where the call has no such tensor.
kernels::GemmOutput output_of(const Call& call, const std::string& name);
kernels::GemmBias bias_of(const Call& call);
kernels::AmaxOutput amax_of(const Call& call, const std::string& name);

Path tile_path(const Tile& tile);
/// How the portable and fused GEMMs read operand `name`.
Path load_path(const std::string& name, Layout layout, bool is_direct);
Path loop_path(bool blocks_loop);
/// Every path of those two.
std::vector<Path> mma_paths(const std::vector<Tile>& tiles);

}  // namespace fp8check::harness
