// The functions of libcuda that a kernel's launcher calls.
#include <algorithm>
#include <cstring>

#include "cuda_types.h"
#include "fp8check/emulator/tiled_map.h"

using namespace fp8check::emulator;

extern "C" {

int cuTensorMapEncodeTiled(void* map, uint32_t type, uint32_t rank, void* address,
                           const uint64_t* sizes, const uint64_t* strides, const uint32_t* box,
                           const uint32_t* steps, uint32_t interleave, uint32_t swizzle,
                           uint32_t /*promotion*/, uint32_t fill) {
  if (rank < 1 || rank > TiledMap::kMaxRank ||
      std::max({type, interleave, swizzle, fill}) > UINT8_MAX)
    return runtime::kInvalidValue;
  TiledMap tiled{.address = reinterpret_cast<uintptr_t>(address),
                 .rank = static_cast<uint8_t>(rank),
                 .element = static_cast<TiledMap::Element>(type),
                 .interleave = static_cast<uint8_t>(interleave),
                 .swizzle = static_cast<uint8_t>(swizzle),
                 .fills_with_nan = static_cast<uint8_t>(fill)};
  std::copy_n(sizes, rank, tiled.sizes.begin());
  std::copy_n(strides, rank - 1, tiled.strides.begin());
  std::copy_n(box, rank, tiled.box.begin());
  std::copy_n(steps, rank, tiled.steps.begin());
  if (tiled.objection() != nullptr) return runtime::kInvalidValue;
  std::memcpy(map, &tiled, sizeof tiled);
  return runtime::kSuccess;
}

int cuInit(unsigned /*flags*/) { return runtime::kSuccess; }

int cuGetErrorName(int error, const char** name) {
  *name = error == runtime::kSuccess ? "CUDA_SUCCESS" : "CUDA_ERROR_INVALID_VALUE";
  return runtime::kSuccess;
}
[[gnu::alias("cuGetErrorName")]] decltype(cuGetErrorName) cuGetErrorString;
}
