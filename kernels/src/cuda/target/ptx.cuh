// The PTX layer for sm_89 and later: one function for each instruction, and nothing else.
// The emulator has a header of the same name and functions. Kernels reach memory only through
// these, which is how the emulator sees every access.
#pragma once

#include <cuda_fp16.h>

#include <type_traits>

#include "common/basics.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 890
#error "This GPU architecture has no FP8 instructions. Build for sm_89 or later."
#endif

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::ptx {

// Memory. An access of N bytes must be aligned to N.

template <class T>
using WordFor = std::conditional_t<
    sizeof(T) == 16, uint4,
    std::conditional_t<sizeof(T) == 8, uint2,
                       std::conditional_t<sizeof(T) == 4, uint32_t,
                                          std::conditional_t<sizeof(T) == 2, uint16_t, uint8_t>>>>;

template <class To, class From>
__device__ __forceinline__ To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

/// For data that nothing writes during the launch.
template <class T>
__device__ __forceinline__ T load(const void* address) {
  return bit_cast<T>(__ldg(static_cast<const WordFor<T>*>(address)));
}

/// The same, in a dependent launch. ptxas would move a `load` above the wait for the earlier grid.
template <class T>
__device__ __forceinline__ T load_after_wait(const void* address) {
  return bit_cast<T>(__ldca(static_cast<const WordFor<T>*>(address)));
}

/// For data that another block may have written.
template <class T>
__device__ __forceinline__ T load_coherent(const T* address) {
  return *static_cast<const volatile T*>(address);
}

template <class T>
__device__ __forceinline__ void store(void* address, const T& value) {
  *static_cast<WordFor<T>*>(address) = bit_cast<WordFor<T>>(value);
}

/// Brings whole vectors of 16 bytes into the L2 cache. Before sm_90 it does nothing.
__device__ __forceinline__ void prefetch([[maybe_unused]] uintptr_t first,
                                         [[maybe_unused]] int bytes) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(bytes));
#endif
}

/// Once each block has called it or ended, the stream's next kernel may start if it is dependent.
__device__ __forceinline__ void let_next_grid_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// The block's dynamic shared memory, aligned for any swizzle.
__device__ __forceinline__ Shared shared_base() {
  extern __shared__ __align__(1024) uint8_t dynamic_shared[];
  return static_cast<Shared>(__cvta_generic_to_shared(dynamic_shared));
}

template <class T>
__device__ __forceinline__ T load_shared(Shared address) {
  return bit_cast<T>(*static_cast<const WordFor<T>*>(__cvta_shared_to_generic(address)));
}

template <class T>
__device__ __forceinline__ void store_shared(Shared address, const T& value) {
  *static_cast<WordFor<T>*>(__cvta_shared_to_generic(address)) = bit_cast<WordFor<T>>(value);
}

/// Starts a copy of `source_bytes` bytes, which zeros fill up to kBytes (4 or 16).
template <int kBytes>
__device__ __forceinline__ void cp_async(Shared target, const void* source, int source_bytes) {
  if constexpr (kBytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source),
                 "r"(source_bytes)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(target), "l"(source),
                 "r"(source_bytes), "n"(kBytes)
                 : "memory");
  }
}

__device__ __forceinline__ void cp_async_commit() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

/// Waits until at most kPending of this thread's groups are in flight.
template <int kPending>
__device__ __forceinline__ void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

/// Four 8x8 matrices of 16-bit values. Lane 8i + j gives the address of row j of matrix i.
__device__ __forceinline__ Vec16 ldmatrix(Shared row) {
  Vec16 r;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(row)
               : "memory");
  return r;
}

__device__ __forceinline__ Vec16 ldmatrix_transposed(Shared row) {
  Vec16 r;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(row)
               : "memory");
  return r;
}

// Arithmetic.

template <Type kType>
struct TypeName;
template <>
struct TypeName<Type::e4m3> {
  static constexpr char kText[] = "e4m3";
};
template <>
struct TypeName<Type::e5m2> {
  static constexpr char kText[] = "e5m2";
};

/// c += A * transpose(B) for 16x32 A and 8x32 B.
template <Type kA, Type kB>
__device__ __forceinline__ void mma(Float4& c, const Vec16& a, const Vec8& b) {
  asm("mma.sync.aligned.m16n8k32.row.col.f32.%10.%11.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "C"(TypeName<kA>::kText),
        "C"(TypeName<kB>::kText));
}

/// Rounds two values to nearest even and packs them, `low` first. FP8 saturates.
template <Type kType>
__device__ __forceinline__ uint32_t cvt_pair(float low, float high) {
  uint32_t pair = 0;
  if constexpr (kType == Type::bf16) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else if constexpr (kType == Type::f16) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    uint16_t bytes = 0;
    asm("cvt.rn.satfinite.%3x2.f32 %0, %1, %2;"
        : "=h"(bytes)
        : "f"(high), "f"(low), "C"(TypeName<kType>::kText));
    pair = bytes;
  }
  return pair;
}

/// The value in the low bits of `bits`.
template <Type kType>
__device__ __forceinline__ float cvt_to_f32(uint32_t bits) {
  if constexpr (kType == Type::f32) return __uint_as_float(bits);
  if constexpr (kType == Type::bf16) return __uint_as_float(bits << 16);
  if constexpr (is_fp8(kType)) {
    asm("cvt.rn.f16x2.%2x2 %0, %1;"
        : "=r"(bits)
        : "h"(static_cast<uint16_t>(bits)), "C"(TypeName<kType>::kText));
  }
  return __half2float(__ushort_as_half(static_cast<uint16_t>(bits)));
}

/// fl(1 / x) for x from 2^-125 to 2^125, without the branch that __frcp_rn takes for the rest.
__device__ __forceinline__ float reciprocal_in_range(float x) {
  float guess = 0;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(x));
  return __fmaf_rn(guess, __fmaf_rn(-x, guess, 1), guess);
}

/// The larger; a NaN on one side is skipped.
__device__ __forceinline__ float max_number(float a, float b) { return fmaxf(a, b); }

/// For values that are not negative, which order as their bits do.
__device__ __forceinline__ void atomic_max(float* address, float value) {
  atomicMax(reinterpret_cast<int*>(address), __float_as_int(value));
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::ptx
