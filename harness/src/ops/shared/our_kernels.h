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
inline int max_blocks_of(const Call& call) { return static_cast<int>(call.spec[kMaxBlocks]); }
/// The values of K between two promotions, or 0 for fast accumulation.
int64_t promotion_asked_by(const Case& c);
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
kernels::Input input_of(const Call& call, const std::string& name);
/// Of the kind `none` where the call has no such tensor.
kernels::Scales scales_of(const Call& call, const std::string& name);

template <class Args>
Prepared prepare_call(kernels::Status (*kernel)(const Args&, kernels::Stream), const Call& call,
                      const std::type_identity_t<Args>& args) {
  return {{[=, stream = call.stream] { return LaunchStatus::of(kernel(args, stream)); }}};
}

/// A device copy that moves as many bytes as the case's tensors have, read plus written.
Peer copy_peer(Trial& ours);

Path tile_path(const Tile& tile);
/// How the portable and fused GEMMs read operand `name`.
Path load_path(const std::string& name, Layout layout, bool is_direct);
Path loop_path(bool blocks_loop);
/// Every path of those two.
std::vector<Path> mma_paths(const std::vector<Tile>& tiles);

}  // namespace fp8check::harness
