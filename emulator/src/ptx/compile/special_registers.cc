#include "ptx/compile/builder.h"

namespace fp8check::emulator::ptx {
namespace {

using DimsOf = Dims (*)(const Grid& grid, const LaunchShape& shape);
using ValueOf = Word (*)(const State& state);

const Grid& running_grid() { return Cluster::current().launch.grid; }
uint32_t own_block() { return coordinates().block.x; }
Word own_lane_bit() { return Word{1} << Cluster::current().thread().lane(); }
Word multiprocessors() { return Machine::current().config().multiprocessors; }

Dims in_clusters(Dims blocks, const Grid& grid) {
  std::ranges::transform(blocks, grid.cluster_shape, blocks.begin(), std::divides());
  return blocks;
}

Word workspace_of(const State& state) {
  return state.run.shape.is_cooperative ? std::bit_cast<Word>(state.run.workspace.data()) : 0;
}

const std::map<std::string_view, DimsOf> kVectorRegisters{
    {"%tid", [](const Grid&,
                const LaunchShape& shape) { return unravel(coordinates().thread.x, shape.block); }},
    {"%ntid", [](const Grid&, const LaunchShape& shape) { return shape.block; }},
    {"%ctaid", [](const Grid& grid, const LaunchShape&) { return grid.block_index(own_block()); }},
    {"%nctaid", [](const Grid& grid, const LaunchShape&) { return grid.shape; }},
    {"%clusterid",
     [](const Grid& grid, const LaunchShape&) {
       return in_clusters(grid.block_index(own_block()), grid);
     }},
    {"%nclusterid",
     [](const Grid& grid, const LaunchShape&) { return in_clusters(grid.shape, grid); }},
    {"%cluster_ctaid",
     [](const Grid& grid, const LaunchShape&) {
       return unravel(own_block() % grid.cluster, grid.cluster_shape);
     }},
    {"%cluster_nctaid", [](const Grid& grid, const LaunchShape&) { return grid.cluster_shape; }},
};

const std::map<std::string_view, ValueOf> kScalarRegisters{
    {"WARP_SZ", [](const State&) -> Word { return kWarpSize; }},
    {"%laneid", [](const State&) -> Word { return Cluster::current().thread().lane(); }},
    {"%warpid", [](const State&) -> Word { return Cluster::current().thread().warp(); }},
    {"%nwarpid",
     [](const State&) -> Word {
       return Machine::current().config().threads_per_multiprocessor() / kWarpSize;
     }},
    {"%smid", [](const State&) { return own_block() % multiprocessors(); }},
    {"%nsmid", [](const State&) { return multiprocessors(); }},
    {"%lanemask_eq", [](const State&) { return own_lane_bit(); }},
    {"%lanemask_lt", [](const State&) { return own_lane_bit() - 1; }},
    {"%lanemask_le", [](const State&) { return 2 * own_lane_bit() - 1; }},
    {"%lanemask_ge", [](const State&) { return -own_lane_bit() & kAllLanes; }},
    {"%lanemask_gt", [](const State&) { return -(2 * own_lane_bit()) & kAllLanes; }},
    {"%cluster_ctarank", [](const State&) -> Word { return own_block() % running_grid().cluster; }},
    {"%cluster_nctarank", [](const State&) -> Word { return running_grid().cluster; }},
    {"%dynamic_smem_size",
     [](const State& state) -> Word { return state.run.shape.dynamic_shared_bytes; }},
    {"%total_smem_size", [](const State&) -> Word { return running_grid().shared_bytes; }},
    {"%envreg1", [](const State& state) { return workspace_of(state) >> 32; }},
    {"%envreg2", [](const State& state) { return workspace_of(state) & kU32.mask(); }},
};

}  // namespace

std::function<Word(const State&)> special_register(std::string_view name, int component,
                                                   const Signature& signature) {
  if (const auto found = kVectorRegisters.find(name); found != kVectorRegisters.end()) {
    return [dims = found->second, component](const State& state) {
      return dims(running_grid(), state.run.shape)[component];
    };
  }
  if (name == "%is_explicit_cluster") {
    return [is_declared = signature.cluster[0] != 0](const State& state) {
      return is_declared || state.run.shape.cluster[0] != 0 ? 1 : 0;
    };
  }
  const auto found = kScalarRegisters.find(name);
  return found != kScalarRegisters.end() ? found->second : nullptr;
}

}  // namespace fp8check::emulator::ptx
