#include "ops/shared/our_kernels.h"

#include <fmt/core.h>

#include <algorithm>

namespace fp8check::harness {
namespace {

constexpr int64_t kLargestForcedTile = 1024;

kernels::Type kernel_type_of(const Argument& tensor) { return to_kernels(tensor.first_item.type); }

}  // namespace

KeyPtr invariant_key() { return flag_key(kInvariant).sometimes(10, true); }

KeyPtr workspace_offset_key() {
  return number_key(kWorkspaceOffset, 0, 4096).in_role(Key::Role::offset);
}

KeyPtr tile_rows_key(const std::vector<Tile>& tiles) {
  return number_key(kTileRows, 0, kLargestForcedTile)
      .drawn([tiles](const Case& /*c*/, Random& random) {
        return tiles.empty() || random.percent(25) ? 0 : random.pick(tiles).rows;
      });
}

KeyPtr tile_cols_key(const std::vector<Tile>& tiles) {
  return number_key(kTileCols, 0, kLargestForcedTile).drawn([tiles](const Case& c, Random& random) {
    std::vector<Tile> as_high = tiles;
    std::erase_if(as_high, [&](const Tile& tile) { return tile.rows != c[kTileRows]; });
    return as_high.empty() ? 0 : random.pick(as_high).cols;
  });
}

KeyPtr max_blocks_key() {
  return number_key(kMaxBlocks, 0, 1 << 30).drawn([](const Case& /*c*/, Random& random) {
    return random.percent(35) ? random.pick({1, 2, 2, 3, 4}) : 0;
  });
}

Subject without_keys(const std::set<std::string>& keys, Subject subject) {
  subject.hints.fixed_keys = keys;
  subject.prepare = [keys, prepare = subject.prepare](const Call& call) {
    for (const auto& [key, value] : call.spec.settings()) {
      if (!keys.contains(key->name) || value == key->fallback) continue;
      return Prepared::ending_with(LaunchStatus::refused("it has no argument for " + key->name));
    }
    return prepare(call);
  };
  return subject;
}

kernels::GemmTuning tuning_of(const Case& c) {
  return {.tile_m = static_cast<int>(c[kTileRows]),
          .tile_n = static_cast<int>(c[kTileCols]),
          .max_blocks = static_cast<int>(c[kMaxBlocks])};
}

int64_t promotion_asked_by(const Case& c) {
  if (const int64_t depth = scale_depth(scale_specs(c)); depth != 0) return depth;
  return c[kAccumulation] == Accumulation::fast ? 0 : reference::kBlock;
}

kernels::GemmPlan used_plan() {
  return {.promotion = -1, .slices = -1, .workspace_bytes = 1, .path = {-1, -1}};
}

void check_the_plan(const Case& c, const kernels::GemmTuning& tuning, const kernels::GemmPlan& plan,
                    const std::vector<Tile>& tiles, Prepared& prepared) {
  using reference::ceil_div;
  using reference::kBlock;
  // Slices that would have no block of K are dropped.
  const int64_t blocks = std::max<int64_t>(ceil_div(c[kK], kBlock), 1);
  const int64_t slices =
      tuning.slices == 0 ? plan.slices : ceil_div(blocks, ceil_div(blocks, tuning.slices));
  const auto or_any = [](int asked, int planned) { return asked != 0 ? asked : planned; };
  const std::array<std::tuple<const char*, int64_t, int>, 4> facts{
      {{"promotion", promotion_asked_by(c), plan.promotion},
       {"tile_m", or_any(tuning.tile_m, plan.path.tile_m), plan.path.tile_m},
       {"tile_n", or_any(tuning.tile_n, plan.path.tile_n), plan.path.tile_n},
       {"slices", slices, plan.slices}}};
  const auto fail = [&](const std::string& reason) {
    prepared.launches.insert(prepared.launches.begin(),
                             [reason] { return LaunchStatus::failed(reason); });
  };
  for (const auto& [name, asked, planned] : facts) {
    if (asked != planned) fail(fmt::format("its plan has {} {}, and not {}", name, planned, asked));
  }
  const auto is_planned = [&](const Tile& tile) {
    return tile.rows == plan.path.tile_m && tile.cols == plan.path.tile_n;
  };
  if (c[kN] > 0 && (c.find(kM.name) == nullptr || c[kM] > 0) &&
      std::ranges::none_of(tiles, is_planned)) {
    fail(fmt::format("its plan has a tile of {}x{}, which the kernel lacks", plan.path.tile_m,
                     plan.path.tile_n));
  }
}

kernels::GemmOutput output_of(const Call& call, const std::string& name) {
  const Argument* const out = call.find(name);
  if (out == nullptr) return {};
  return {out->data(), kernel_type_of(*out), out->placement.ld, call.data<float>(name + "_scale")};
}

kernels::GemmBias bias_of(const Call& call) {
  const Argument* const bias = call.find("bias");
  if (bias == nullptr) return {};
  return {bias->data(), kernel_type_of(*bias), bias->placement.ld, call.data<float>("bias_scale")};
}

kernels::AmaxOutput amax_of(const Call& call, const std::string& name) {
  if (call.find(name) == nullptr) return {};
  return {call.data<float>(name), call.spec[kAmax] == AmaxSlot::accumulate};
}

kernels::Input input_of(const Call& call, const std::string& name) {
  const Argument& x = *call.find(name);
  return {x.data(), kernel_type_of(x), x.spec.rows(), x.spec.cols(), x.placement.ld};
}

kernels::Scales scales_of(const Call& call, const std::string& name) {
  using enum kernels::ScaleKind;
  using kernels::ScaleLayout;
  const Argument* const given = call.find(name);
  if (given == nullptr) return {.kind = none};
  const ScaleSpec spec = given->spec.scales.value();
  kernels::Scales scales{.data = given->data(),
                         .kind = spec.cols == ScaleSpec::kAll ? (spec.rows == 1 ? row : tensor)
                                 : spec.cols == 32 ? (spec.rows == 1 ? block_1x32 : block_32x32)
                                                   : (spec.rows == 1 ? block_1x128 : block_128x128),
                         .type = spec.type == ElementType::f32    ? kernels::ScaleType::f32
                                 : spec.type == ElementType::bf16 ? kernels::ScaleType::bf16
                                                                  : kernels::ScaleType::e8m0};
  if (spec.packing != Packing::none) {
    scales.layout = spec.packing == Packing::packed ? ScaleLayout::packed : ScaleLayout::swizzled;
  } else {
    scales.layout = given->placement.layout == Layout::row ? ScaleLayout::row : ScaleLayout::col;
    scales.ld = given->placement.ld;
  }
  return scales;
}

Peer copy_peer(Trial& ours) {
  return {"device copy",
          device_copy(ours.device(), static_cast<int64_t>(bytes_of(ours.spec()) / 2))};
}

Path tile_path(const Tile& tile) { return {"tile", fmt::format("{}x{}", tile.rows, tile.cols)}; }

Path load_path(const std::string& name, Layout layout, bool is_direct) {
  return {name + " load", fmt::format("{}{}", is_direct ? "cp.async" : "registers",
                                      layout == Layout::col ? "+trans" : "")};
}

Path loop_path(bool blocks_loop) { return {"tiles a block", blocks_loop ? "several" : "one"}; }

std::vector<Path> mma_paths(const std::vector<Tile>& tiles) {
  std::vector<Path> paths;
  std::ranges::transform(tiles, back_inserter(paths), tile_path);
  for (const char* name : {"a", "b"}) {
    for (const bool is_direct : {true, false}) {
      for (const Layout layout : {Layout::row, Layout::col}) {
        paths.push_back(load_path(name, layout, is_direct));
      }
    }
  }
  paths.insert(paths.end(), {loop_path(false), loop_path(true)});
  return paths;
}

}  // namespace fp8check::harness
