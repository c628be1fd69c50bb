// As much of CUDA's binary interface as the stand-ins need, so that they build with no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace fp8check::emulator::runtime {

/// cudaError_t, and for the first two CUresult as well.
enum Error : int {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kInvalidConfiguration = 9,
  kInvalidSymbol = 13,
  kInvalidFunction = 98,
  kInvalidDevice = 101,
  kLaunchFailure = 719,
};

struct Dim3 {
  uint32_t x, y, z;
};

/// Either is only a name, since work is done at once.
using Stream = const void*;
using Event = const void*;

struct LaunchAttribute {
  static constexpr int kCooperative = 2;
  static constexpr int kCluster = 4;
  static constexpr int kDependent = 6;

  int id;
  alignas(8) std::array<uint32_t, 16> value;
};

struct LaunchConfig {
  Dim3 grid;
  Dim3 block;
  size_t shared_bytes;
  Stream stream;
  const LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

struct FunctionAttributes {
  size_t shared_bytes, constant_bytes, local_bytes;
  int max_threads, registers, ptx_version, binary_version, caches_in_l1, max_dynamic_shared_bytes;
  std::array<int, 24> others;
};
static_assert(sizeof(FunctionAttributes) == 144);

/// What nvcc hands to __cudaRegisterFatBinary.
struct FatbinWrapper {
  int magic;
  int version;
  const std::byte* data;
};

}  // namespace fp8check::emulator::runtime

extern "C" int cuTensorMapEncodeTiled(void* map, uint32_t type, uint32_t rank, void* address,
                                      const uint64_t* sizes, const uint64_t* strides,
                                      const uint32_t* box, const uint32_t* steps,
                                      uint32_t interleave, uint32_t swizzle, uint32_t promotion,
                                      uint32_t fill);

/// Gives a function the second name that --default-stream per-thread asks for.
#define FP8CHECK_PER_THREAD(name, suffix) [[gnu::alias(#name)]] decltype(name) name##_##suffix
