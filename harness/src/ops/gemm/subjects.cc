#include "ops/gemm/subjects.h"

#include <fmt/core.h>

#include <algorithm>

namespace fp8check::harness {
namespace {

using kernels::GemmKernel;
using reference::kBlock;

/// The most slices of K that the Hopper kernel has for a tile of this width.
int64_t max_split_for(int64_t tile_cols) { return tile_cols <= 128 ? 8 : 1; }

Keys gemm_kernel_keys(const std::vector<Tile>& tiles, bool has_clusters) {
  const auto draw_split = [has_clusters](const Case& c, Random& random) -> int64_t {
    if (!has_clusters || c[kTileCols] == 0) return 0;
    const int64_t most = max_split_for(c[kTileCols]);
    return most > 1 && !c[kInvariant] && random.percent(35) ? random.between(2, most) : 1;
  };
  return {invariant_key(),
          workspace_offset_key(),
          tile_rows_key(tiles),
          tile_cols_key(tiles),
          number_key(kSplit, 0, 1024).drawn(draw_split),
          multicast_key([](const Case& c) { return c[kSplit] == 1; }),
          max_blocks_key()};
}

Prepared prepare_gemm(KernelSource kernels, GemmKernel kernel, const Call& call) {
  const Case& c = call.spec;
  const kernels::KernelLibrary& library = kernels(call.device.is_gpu);
  kernels::GemmArgs args = gemm_args(call);
  args.kernel = kernel;
  // Scales of one may be left out.
  if (c[kScales] == ScaleValues::one && c[kScaling] != Scaling::block) {
    if (c[kSeed] % 4 == 1) args.a.scale = nullptr;
    if (c[kSeed] % 4 == 3) args.b.scale = nullptr;
  }
  kernels::GemmPlan plan = used_plan();
  if (const kernels::Status status = library.plan_gemm(args, plan); !status.ok()) {
    const bool lacks_a_scale = args.a.scale == nullptr || args.b.scale == nullptr;
    kernels::GemmArgs with_both = gemm_args(call);
    with_both.kernel = kernel;
    return Prepared::ending_with(lacks_a_scale && library.plan_gemm(with_both, plan).ok()
                                     ? LaunchStatus::failed("it needs a scale that is optional")
                                     : LaunchStatus::of(status));
  }
  Prepared prepared = prepare_as_planned(call, plan, args);
  prepared.launches.push_back(prepare_call(library.gemm, call, args).launches.front());
  return prepared;
}

/// The branch-free loop needs a whole tile, aligned and with K contiguous, and a K that fills the
/// ring. Chance supplies that to fewer than one case in a hundred.
void steer_to_the_plain_loop(Case& c, Random& random) {
  Case plain = with_settings(
      c, "n=128 a.layout=row b.layout=row a.offset=0 b.offset=0 out.ld=0 accumulation=promoted");
  plain.set(kM, c[kTileRows] != 0 ? c[kTileRows] : 64);
  plain.set(kK, random.between(384, 1024));
  if (work_of(plain) > work_of(c) || !random.percent(60)) return;
  plain.set_number("a.ld", round_up(plain[kK], 16));
  plain.set_number("b.ld", round_up(plain[kK], 16) + 16);
  if (c[kScaling] == Scaling::block) plain.set(kScaling, Scaling::row);
  c = plain;
  if (random.percent(40)) return;
  step_aside(c, random,
             {{"m", -1},
              {"n", -1},
              {"a.layout", 1},
              {"b.layout", 1},
              {"a.offset", 8},
              {"b.offset", 8},
              {"a.ld", 8},
              {"b.ld", 8},
              {"accumulation", 1}});
}

/// Gives the case a shape whose K the planner would split, if it were allowed to.
void make_deep_and_narrow(Case& c) {
  c = with_settings(c, "tile.m=0 tile.n=0 split=0 multicast=auto");
  c.set(kM, std::min<int64_t>(c[kM], 8));
  c.set(kN, std::min<int64_t>(c[kN], 16));
  c.set(kK, 4096 + c[kK] % kBlock);
}

/// It needs several things at once, which chance seldom supplies.
void steer_to_a_split(Case& c, Random& random) {
  if (c[kSplit] > 1 && c[kK] <= kBlock && random.percent(80)) c.set(kK, c[kK] + c[kSplit] * kBlock);
  if (c[kInvariant] && random.percent(50)) make_deep_and_narrow(c);
  drop_short_lds(c);
}

/// What a block carries from one tile to the next depends on the tile's shape, on the way it is
/// stored, and on how deep it is. Chance does not bring all of those together.
Subject with_looping_probes(const std::vector<Tile>& tiles, Subject subject) {
  for (const Tile& tile : tiles) {
    for (const char* depth : {"k=0 bias=bf16", "k=32", "k=272 scaling=block"}) {
      subject.probes.push_back(
          with_settings(subject.default_case(),
                        fmt::format("m={} n={} tile.m={} tile.n={} blocks=1 {}", tile.rows + 17,
                                    2 * tile.cols, tile.rows, tile.cols, depth)));
    }
  }
  return subject;
}

/// Each way to divide a GEMM that is worth a try. A split pays only if tiles are scarce.
std::vector<Case> divisions_of(GemmKernel kernel, Case c, const DeviceInfo& device) {
  const auto count = [&](const Tile& tile) {
    return reference::ceil_div(c[kM], tile.rows) * reference::ceil_div(c[kN], tile.cols);
  };
  c.set(kSplit, 1);
  const std::vector<Case> unsplit = tilings_of(kernel, c, [&](const Tile& tile) {
    return count(tile) <= 8 * int64_t{device.multiprocessors} || tile.cols >= 128;
  });
  std::vector<Case> variants;
  for (Case variant : unsplit) {
    variants.push_back(variant);
    if (kernel != GemmKernel::hopper || variant[kMulticast] != kernels::Multicast::none) continue;
    const Tile tile{variant[kTileRows], variant[kTileCols]};
    for (int64_t split = 2;
         split <= max_split_for(tile.cols) && count(tile) * split <= device.multiprocessors;
         ++split) {
      variant.set(kSplit, split);
      variants.push_back(variant);
    }
  }
  return variants;
}

Subject plain_gemm_subject(const char* name, GemmKernel kernel, KernelSource kernels,
                           void (*steer_first)(Case&, Random&)) {
  Subject subject = gemm_kernel_subject(kernel, "m");
  subject.name = name;
  subject.summary.insert(0, "GEMM ");
  subject.operation = &gemm_operation();
  subject.keys = gemm_kernel_keys(tiles_of(kernel), kernel == GemmKernel::hopper);
  subject.hints.steer = [steer_first, steer_last = subject.hints.steer](Case& c, Random& random) {
    steer_first(c, random);
    steer_last(c, random);
  };
  subject.prepare = std::bind_front(prepare_gemm, kernels, kernel);
  subject.variants = std::bind_front(divisions_of, kernel);
  return with_looping_probes(tiles_of(kernel), subject);
}

}  // namespace

Subject portable_gemm_subject(KernelSource kernels) {
  return plain_gemm_subject("gemm_portable", GemmKernel::portable, kernels,
                            steer_to_the_plain_loop);
}

Subject hopper_gemm_subject(KernelSource kernels) {
  Subject subject =
      plain_gemm_subject("gemm_hopper", GemmKernel::hopper, kernels, steer_to_a_split);
  subject.paths.push_back({"cluster", "split K"});
  return subject;
}

}  // namespace fp8check::harness
