// What a program may ask about the device. This file is built for each major version of CUDA.
#include <fmt/core.h>

#include <cstring>

#include "context.h"

namespace fp8check::emulator::runtime {
namespace {

constexpr bool kIsCuda12 = FP8CHECK_RUNTIME_MAJOR == 12;
constexpr size_t kPropertiesBytes = kIsCuda12 ? 1032 : 1008;
constexpr size_t kTotalMemoryOffset = 288;

struct Property {
  int attribute;  ///< As cudaDeviceAttr numbers it.
  int value;
  /// In the cudaDeviceProp of CUDA 12 and 13, or zero. Where it is a size_t, the high half is zero.
  size_t offset_in_12 = 0;
  size_t offset_in_13 = offset_in_12;
};

std::vector<Property> properties_of(const Config& config) {
  constexpr int kReserved = 1024;
  const int has_clusters = config.architecture >= 90 ? 1 : 0;
  return {{1, 1024, 320},  // Threads in a block, and then its sides.
          {2, 1024, 324},
          {3, 1024, 328},
          {4, 64, 332},
          {5, 0x7FFFFFFF, 336},  // The sides of a grid.
          {6, 65535, 340},
          {7, 65535, 344},
          {8, 48 << 10, 296},   // Shared memory without asking.
          {9, 64 << 10, 352},   // Constant memory.
          {10, 32, 308},        // A warp.
          {12, 64 << 10, 304},  // A block's registers.
          {13, 1'980'000},      // The clock, in kHz.
          {16, config.multiprocessors, 388, 384},
          {36, 2'619'000},  // The memory's clock, and its width.
          {37, 5120},
          {38, 50 << 20, 616, 596},  // The L2 cache.
          {39, config.threads_per_multiprocessor(), 624, 604},
          {41, 1},  // Addresses are unified.
          {75, config.architecture / 10, 360},
          {76, config.architecture % 10, 364},
          {81, config.max_shared_bytes() + kReserved, 640, 624},
          {82, 64 << 10, 648, 632},  // A multiprocessor's registers.
          {95, 1, 688, 668},         // It can launch cooperatively.
          {97, config.max_shared_bytes(), 696, 672},
          {106, config.blocks_per_multiprocessor(1, 0), 712, 688},
          {111, kReserved, 720, 696},
          {115, 1},  // It has cudaMallocAsync.
          {120, has_clusters, 772, 748}};
}

Error only_device(int device) {
  return device == 0 ? kSuccess : Context().refuse(kInvalidDevice, "the emulator has one device");
}

Error answer(int* place, int value) {
  *place = value;
  return kSuccess;
}

}  // namespace

extern "C" {

Error cudaGetDevice(int* device) { return answer(device, 0); }
Error cudaGetDeviceCount(int* count) { return answer(count, 1); }
Error cudaSetDevice(int device) { return only_device(device); }
Error cudaRuntimeGetVersion(int* version) { return answer(version, kIsCuda12 ? 12090 : 13000); }
[[gnu::alias("cudaRuntimeGetVersion")]] decltype(cudaRuntimeGetVersion) cudaDriverGetVersion;

Error cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = Context::kMemoryBytes;
  return kSuccess;
}

Error cudaDeviceGetAttribute(int* value, int attribute, int device) {
  Context context;
  const std::vector<Property> all = properties_of(context.machine.config());
  const auto found = std::ranges::find(all, attribute, &Property::attribute);
  if (found == all.end())
    context.give_up(fmt::format(
        "the emulator has no answer to cudaDeviceGetAttribute {}. Check this kernel on a GPU.",
        attribute));
  *value = found != all.end() ? found->value : 1;
  return only_device(device);
}

Error cudaGetDeviceProperties(char* properties, int device) {
  constexpr std::string_view kName = "fp8check emulator";
  std::memset(properties, 0, kPropertiesBytes);
  std::ranges::copy(kName, properties);
  std::memcpy(properties + kTotalMemoryOffset, &Context::kMemoryBytes, sizeof(size_t));
  for (const Property& each : properties_of(Context().machine.config())) {
    if (const size_t offset = kIsCuda12 ? each.offset_in_12 : each.offset_in_13; offset != 0)
      std::memcpy(properties + offset, &each.value, sizeof each.value);
  }
  return only_device(device);
}
[[gnu::alias(
    "cudaGetDeviceProperties")]] decltype(cudaGetDeviceProperties) cudaGetDeviceProperties_v2;

Error cudaGetDriverEntryPoint(const char* name, void** function, uint64_t /*flags*/, int* status) {
  const bool is_known = std::string_view(name) == "cuTensorMapEncodeTiled";
  *function = is_known ? reinterpret_cast<void*>(cuTensorMapEncodeTiled) : nullptr;
  if (status != nullptr) *status = is_known ? 0 : 1;
  if (!is_known) {
    Context().give_up(
        fmt::format("the emulator's driver lacks {}. Check this kernel on a GPU, or keep to the "
                    "functions that docs/ptx.md lists.",
                    name));
  }
  return kSuccess;
}
FP8CHECK_PER_THREAD(cudaGetDriverEntryPoint, ptsz);

Error cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
                                       uint64_t flags, int* status) {
  return cudaGetDriverEntryPoint(name, function, flags, status);
}
FP8CHECK_PER_THREAD(cudaGetDriverEntryPointByVersion, ptsz);
}

}  // namespace fp8check::emulator::runtime
