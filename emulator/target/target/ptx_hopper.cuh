// The PTX layer for sm_90a, emulated. kernels/src/cuda/target/ptx_hopper.cuh says what each does.
#pragma once

#include "target/ptx.cuh"
#include "target/runtime.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::ptx {

// These steer registers and caches, which the emulator does not model.
template <int kRegisters>
void release_registers() {}
template <int kRegisters>
void claim_registers() {}
template <size_t kCount>
void pin(std::array<float, kCount>& /*d*/) {}
inline void prefetch_tensor_map(const TensorMap& /*map*/) {}
inline void tma_prefetch(const TensorMap& /*map*/, TensorPlace /*at*/) {}

using emulator::fence_async_proxy;
using emulator::fence_mbarrier_init;
using emulator::wait_for_earlier_grid;
using emulator::wgmma_fence;

inline int lane_index() { return static_cast<int>(threadIdx.x % kWarpSize); }
inline bool elect_one() { return lane_index() == 0; }
inline int cluster_rank() {
  return static_cast<int>(blockIdx.x % emulator::coordinates().cluster_size.x);
}
inline int cluster_index() {
  return static_cast<int>(blockIdx.x / emulator::coordinates().cluster_size.x);
}
inline int cluster_count() {
  return static_cast<int>(gridDim.x / emulator::coordinates().cluster_size.x);
}

inline void named_barrier(int id, int threads, Site site = {}) {
  emulator::block_barrier(id, threads, false, site);
}

inline void cluster_sync(Site site = {}) { emulator::cluster_barrier(true, site); }
inline void cluster_sync_relaxed(Site site = {}) { emulator::cluster_barrier(false, site); }

inline Shared in_block(Shared address, int rank, Site site = {}) {
  return emulator::shared_in_block(address, rank, site);
}

inline Float4 load_cluster(Shared mapped, Site site = {}) {
  return load_shared<Float4>(mapped, site);
}

inline void mbarrier_init(Shared barrier, int arrivals, Site site = {}) {
  emulator::mbarrier_init(barrier, arrivals, site);
}

inline void mbarrier_arrive(Shared barrier, Site site = {}) {
  emulator::mbarrier_arrive(barrier, 0, site);
}

inline void mbarrier_arrive_cluster(Shared mapped, Site site = {}) {
  emulator::mbarrier_arrive(mapped, 0, site);
}

inline void mbarrier_arrive_expect(Shared barrier, int bytes, Site site = {}) {
  emulator::mbarrier_arrive(barrier, bytes, site);
}

inline void mbarrier_arrive_after_cp_async(Shared barrier, Site site = {}) {
  emulator::mbarrier_arrive_after_cp_async(barrier, site);
}

inline void mbarrier_wait(Shared barrier, uint32_t parity, Site site = {}) {
  emulator::mbarrier_wait(barrier, parity, site);
}

inline bool mbarrier_test(Shared barrier, uint32_t parity, Site site = {}) {
  return emulator::mbarrier_test(barrier, parity, site);
}

inline void tma_load(Shared target, const TensorMap& map, TensorPlace at, Shared barrier,
                     uint16_t ranks, bool /*streaming*/, Site site = {}) {
  emulator::tma_load(target, map, {at.row, at.col, at.item}, barrier, ranks, site);
}

inline void tma_store(const TensorMap& map, TensorPlace at, Shared source, Site site = {}) {
  emulator::tma_store(map, {at.row, at.col, at.item}, source, site);
}

inline void tma_add(const TensorMap& map, TensorPlace at, Shared source, Site site = {}) {
  emulator::tma_add(map, {at.row, at.col, at.item}, source, site);
}

using emulator::tma_store_commit;

template <int kPending>
void tma_store_wait() {
  emulator::tma_store_wait(kPending);
}

inline void stmatrix(Shared row, const Vec16& r, Site site = {}) {
  emulator::stmatrix(row, r, site);
}

template <Type kA, Type kB, size_t kRegisters>
void wgmma(std::array<float, kRegisters>& d, uint64_t a, uint64_t b, bool accumulate,
           Site site = {}) {
  emulator::wgmma(
      {to_reference(kA), to_reference(kB), 2 * kRegisters, d.data(), a, b, accumulate, site});
}

using emulator::wgmma_commit;

template <int kPending>
void wgmma_wait(Site site = {}) {
  emulator::wgmma_wait(kPending, site);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::ptx
