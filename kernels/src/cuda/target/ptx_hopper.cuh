// The PTX layer for sm_90a: barriers in memory, clusters, the copy engine (TMA) and wgmma.
#pragma once

#include "target/ptx.cuh"
#include "target/runtime.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::ptx {

// Threads and clusters.

/// A barrier among `threads` threads of the block. Barrier 0 is __syncthreads.
__device__ __forceinline__ void named_barrier(int id, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

/// True in one lane of the warp. After it the compiler knows that a single thread runs.
__device__ __forceinline__ bool elect_one() {
  uint32_t elected = 0;
  asm volatile("{\n .reg .pred p;\n elect.sync _|p, 0xFFFFFFFF;\n selp.u32 %0, 1, 0, p;\n}"
               : "=r"(elected));
  return elected != 0;
}

/// Volatile, so that what a rare path derives from it is not hoisted into the common one.
__device__ __forceinline__ int lane_index() {
  int lane = 0;
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

// Without clusters, each block is a cluster of one.
__device__ __forceinline__ int cluster_rank() {
  return static_cast<int>(__clusterRelativeBlockRank());
}
__device__ __forceinline__ int cluster_index() { return static_cast<int>(__clusterIdx().x); }
__device__ __forceinline__ int cluster_count() {
  return static_cast<int>(__clusterGridDimInClusters().x);
}

__device__ __forceinline__ void cluster_sync() {
  asm volatile("barrier.cluster.arrive.release;\n barrier.cluster.wait.acquire;" ::: "memory");
}

/// As cluster_sync, but orders no memory, and so does not wait for stores in flight.
__device__ __forceinline__ void cluster_sync_relaxed() {
  asm volatile("barrier.cluster.arrive.relaxed;\n barrier.cluster.wait;" ::: "memory");
}

/// The same place in the shared memory of the cluster's block `rank`.
__device__ __forceinline__ Shared in_block(Shared address, int rank) {
  Shared mapped = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
  return mapped;
}

__device__ __forceinline__ Float4 load_cluster(Shared mapped) {
  Float4 v;
  asm volatile("ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(v[0]), "=f"(v[1]), "=f"(v[2]), "=f"(v[3])
               : "r"(mapped)
               : "memory");
  return v;
}

template <int kRegisters>
__device__ __forceinline__ void release_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
__device__ __forceinline__ void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

/// Waits until the stream's earlier kernels have ended, and their writes are visible.
__device__ __forceinline__ void wait_for_earlier_grid() {
  asm volatile("griddepcontrol.wait;" ::: "memory");
}

// mbarrier: a phase ends when its arrivals, and any bytes that it expects, have all come.

__device__ __forceinline__ void mbarrier_init(Shared barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/// Makes initialised barriers visible to the cluster and the copy engine.
__device__ __forceinline__ void fence_mbarrier_init() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

__device__ __forceinline__ void mbarrier_arrive(Shared barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

__device__ __forceinline__ void mbarrier_arrive_cluster(Shared mapped) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(mapped) : "memory");
}

__device__ __forceinline__ void mbarrier_arrive_expect(Shared barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

/// Arrives once this thread's earlier cp_async copies have landed.
__device__ __forceinline__ void mbarrier_arrive_after_cp_async(Shared barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

/// Waits for the end of the phase with this parity. On a new barrier, parity 1 passes at once.
__device__ __forceinline__ void mbarrier_wait(Shared barrier, uint32_t parity) {
  asm volatile(
      "{\n .reg .pred done;\n"
      "RETRY: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
      " @!done bra RETRY;\n}" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

/// Whether mbarrier_wait would return at once. If so, it has had the same effect.
__device__ __forceinline__ bool mbarrier_test(Shared barrier, uint32_t parity) {
  uint32_t done = 0;
  asm volatile(
      "{\n .reg .pred p;\n mbarrier.test_wait.parity.shared::cta.b64 p, [%1], %2;\n selp.u32 %0, "
      "1, 0, p;\n}"
      : "=r"(done)
      : "r"(barrier), "r"(parity)
      : "memory");
  return done != 0;
}

// The copy engine. A box's parts outside the matrix load as zeros and are not stored.

__device__ __forceinline__ void prefetch_tensor_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/// The L2 policy under which lines leave before any others.
__device__ __forceinline__ uint64_t evict_first() {
  uint64_t policy = 0;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  return policy;
}

// clang-format off
#define FP8CHECK_TMA_LOAD "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
#define FP8CHECK_TMA_OPERANDS "r"(target), "l"(&map), "r"(at.col), "r"(at.row), "r"(at.item), "r"(barrier)

/// Unless it is 0, `ranks` is a mask of the cluster's blocks, each of which gets the box at the same
/// place and counts it on the same barrier. A `streaming` box is the first to leave the L2 cache.
__device__ __forceinline__ void tma_load(Shared target, const TensorMap& map, TensorPlace at,
                                         Shared barrier, uint16_t ranks, bool streaming) {
  if (ranks == 0 && !streaming) {
    asm volatile(FP8CHECK_TMA_LOAD " [%0], [%1, {%2, %3, %4}], [%5];"
                 :: FP8CHECK_TMA_OPERANDS : "memory");
  } else if (ranks == 0) {
    asm volatile(FP8CHECK_TMA_LOAD ".L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6;"
                 :: FP8CHECK_TMA_OPERANDS, "l"(evict_first()) : "memory");
  } else if (!streaming) {
    asm volatile(FP8CHECK_TMA_LOAD ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;"
                 :: FP8CHECK_TMA_OPERANDS, "h"(ranks) : "memory");
  } else {
    asm volatile(FP8CHECK_TMA_LOAD ".multicast::cluster.L2::cache_hint"
                 " [%0], [%1, {%2, %3, %4}], [%5], %6, %7;"
                 :: FP8CHECK_TMA_OPERANDS, "h"(ranks), "l"(evict_first()) : "memory");
  }
}

/// Brings a box into the L2 cache, where later writes still reach it.
__device__ __forceinline__ void tma_prefetch(const TensorMap& map, TensorPlace at) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];"
               :: "l"(&map), "r"(at.col), "r"(at.row), "r"(at.item));
}

__device__ __forceinline__ void tma_store(const TensorMap& map, TensorPlace at, Shared source) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
               :: "l"(&map), "r"(at.col), "r"(at.row), "r"(at.item), "r"(source) : "memory");
}

/// The same, but it adds to what is there. The map must be one of F32.
__device__ __forceinline__ void tma_add(const TensorMap& map, TensorPlace at, Shared source) {
  asm volatile("cp.reduce.async.bulk.tensor.3d.global.shared::cta.add.bulk_group"
               " [%0, {%1, %2, %3}], [%4];"
               :: "l"(&map), "r"(at.col), "r"(at.row), "r"(at.item), "r"(source) : "memory");
}
// clang-format on

__device__ __forceinline__ void tma_store_commit() {
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/// Waits until at most kPending of this thread's groups have yet to read their source.
template <int kPending>
__device__ __forceinline__ void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

/// Makes this thread's shared-memory writes visible to the copy engine and to wgmma.
__device__ __forceinline__ void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// The inverse of ldmatrix.
__device__ __forceinline__ void stmatrix(Shared row, const Vec16& r) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
               "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3])
               : "memory");
}

// wgmma: four warps multiply asynchronously, into registers that are theirs again after a wait.

/// Comes before the first wgmma on registers that other instructions have touched.
__device__ __forceinline__ void wgmma_fence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int kPending>
__device__ __forceinline__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// No instruction: keeps the compiler from moving uses of `d` across a fence or a wait.
template <size_t kCount>
__device__ __forceinline__ void pin(std::array<float, kCount>& d) {
#pragma unroll
  for (size_t i = 0; i < kCount; ++i) asm volatile("" : "+f"(d[i])::"memory");
}

// Inline PTX wants every register spelled out, in the text and in the operand list.
// clang-format off
#define FP8CHECK_TEXT_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define FP8CHECK_TEXT_32 FP8CHECK_TEXT_16 \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define FP8CHECK_TEXT_48 FP8CHECK_TEXT_32 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define FP8CHECK_TEXT_64 FP8CHECK_TEXT_48 \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define FP8CHECK_TEXT_80 FP8CHECK_TEXT_64 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"
#define FP8CHECK_TEXT_96 FP8CHECK_TEXT_80 \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define FP8CHECK_TEXT_128 FP8CHECK_TEXT_96 \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define FP8CHECK_FOUR(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define FP8CHECK_SIXTEEN(i) \
  FP8CHECK_FOUR(i), FP8CHECK_FOUR(i + 4), FP8CHECK_FOUR(i + 8), FP8CHECK_FOUR(i + 12)
#define FP8CHECK_LIST_16 FP8CHECK_SIXTEEN(0)
#define FP8CHECK_LIST_32 FP8CHECK_LIST_16, FP8CHECK_SIXTEEN(16)
#define FP8CHECK_LIST_48 FP8CHECK_LIST_32, FP8CHECK_SIXTEEN(32)
#define FP8CHECK_LIST_64 FP8CHECK_LIST_48, FP8CHECK_SIXTEEN(48)
#define FP8CHECK_LIST_80 FP8CHECK_LIST_64, FP8CHECK_SIXTEEN(64)
#define FP8CHECK_LIST_96 FP8CHECK_LIST_80, FP8CHECK_SIXTEEN(80)
#define FP8CHECK_LIST_128 FP8CHECK_LIST_96, FP8CHECK_SIXTEEN(96), FP8CHECK_SIXTEEN(112)

/// d = A * transpose(B) + (accumulate ? d : 0), for 64x32 A and Nx32 B in shared memory.
/// The macro's last four arguments are the numbers of the operands that follow `a`.
#define FP8CHECK_DEFINE_WGMMA(N, REGISTERS, B, ACCUMULATE, A_TYPE, B_TYPE)                \
  template <Type kA, Type kB>                                                             \
  __device__ __forceinline__ void wgmma(std::array<float, REGISTERS>& d, uint64_t a,      \
                                        uint64_t b, bool accumulate) {                    \
    asm volatile("{\n .reg .pred p;\n setp.ne.b32 p, %" #ACCUMULATE ", 0;\n"              \
                 " wgmma.mma_async.sync.aligned.m64n" #N "k32.f32.%" #A_TYPE ".%" #B_TYPE \
                 " {" FP8CHECK_TEXT_##REGISTERS "}, %" #REGISTERS ", %" #B ", p, 1, 1;\n}" \
                 : FP8CHECK_LIST_##REGISTERS                                              \
                 : "l"(a), "l"(b), "r"(static_cast<int>(accumulate)),                     \
                   "C"(TypeName<kA>::kText), "C"(TypeName<kB>::kText));                   \
  }
// clang-format on

FP8CHECK_DEFINE_WGMMA(32, 16, 17, 18, 19, 20)
FP8CHECK_DEFINE_WGMMA(64, 32, 33, 34, 35, 36)
FP8CHECK_DEFINE_WGMMA(96, 48, 49, 50, 51, 52)
FP8CHECK_DEFINE_WGMMA(128, 64, 65, 66, 67, 68)
FP8CHECK_DEFINE_WGMMA(160, 80, 81, 82, 83, 84)
FP8CHECK_DEFINE_WGMMA(192, 96, 97, 98, 99, 100)
FP8CHECK_DEFINE_WGMMA(256, 128, 129, 130, 131, 132)

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::ptx
