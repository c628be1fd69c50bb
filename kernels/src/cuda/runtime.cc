#include "target/runtime.h"

#include <cudaTypedefs.h>
#include <cuda_runtime.h>

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

constexpr int kDefaultSharedLimit = 48 * 1024;

Status status_of(cudaError_t error) {
  if (error == cudaSuccess) return {};
  cudaGetLastError();  // The Status reports it, so it should not be left pending as well.
  const bool unsupported = error == cudaErrorNoKernelImageForDevice || error == cudaErrorNoDevice ||
                           error == cudaErrorInsufficientDriver;
  return {unsupported ? Status::Code::unsupported_device : Status::Code::cuda_error, "device",
          cudaGetErrorString(error)};
}

/// Looked up at run time, so that a program starts on a machine with no driver.
PFN_cuTensorMapEncodeTiled_v12000 find_tensor_map_encoder() {
  void* function = nullptr;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
  return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(function);
}

}  // namespace

Status query_device(DeviceInfo& device) {
  int index = 0;
  int major = 0;
  int minor = 0;
  FP8CHECK_TRY(status_of(cudaGetDevice(&index)));
  FP8CHECK_TRY(status_of(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, index)));
  FP8CHECK_TRY(status_of(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, index)));
  device.architecture = 10 * major + minor;
  return status_of(
      cudaDeviceGetAttribute(&device.multiprocessors, cudaDevAttrMultiProcessorCount, index));
}

Status zero_async(void* data, size_t bytes, Stream stream) {
  return status_of(cudaMemsetAsync(data, 0, bytes, stream));
}

Status make_tensor_map(const TensorMapSpec& spec, TensorMap& map) {
  static const auto encode = find_tensor_map_encoder();
  if (encode == nullptr) return {Status::Code::cuda_error, "device", "has a driver without TMA"};
  const cuuint64_t sizes[] = {static_cast<cuuint64_t>(spec.cols),
                              static_cast<cuuint64_t>(spec.rows),
                              static_cast<cuuint64_t>(spec.items)};
  const cuuint64_t strides[] = {static_cast<cuuint64_t>(spec.ld * spec.element_bytes),
                                static_cast<cuuint64_t>(spec.item_stride * spec.element_bytes)};
  const cuuint32_t box[] = {static_cast<cuuint32_t>(128 / spec.element_bytes),
                            static_cast<cuuint32_t>(spec.box_rows), 1};
  const cuuint32_t steps[] = {1, 1, 1};
  const CUtensorMapDataType type = spec.element_bytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                   : spec.element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                                             : CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  const auto encode_map = [&] {
    return encode(&map, type, 3, const_cast<void*>(spec.data), sizes, strides, box, steps,
                  CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                  CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  CUresult result = encode_map();
  if (result == CUDA_ERROR_INVALID_CONTEXT) {
    // This is the thread's first CUDA work, and only a runtime call gives it a context.
    int index = 0;
    FP8CHECK_TRY(status_of(cudaGetDevice(&index)));
    FP8CHECK_TRY(status_of(cudaSetDevice(index)));
    result = encode_map();
  }
  if (result == CUDA_SUCCESS) return {};
  return {Status::Code::cuda_error, "device", "refused a tensor map"};
}

Status launch_untyped(const void* kernel, const LaunchShape& shape, Stream stream,
                      const void* params) {
  // The limit belongs to a device, so remembering that it was raised would tie us to one.
  if (shape.shared_bytes > kDefaultSharedLimit) {
    FP8CHECK_TRY(status_of(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                                shape.shared_bytes)));
  }
  std::array<cudaLaunchAttribute, 2> attributes{};
  attributes[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attributes[0].val.programmaticStreamSerializationAllowed = 1;
  attributes[1].id = cudaLaunchAttributeClusterDimension;
  attributes[1].val.clusterDim = {static_cast<unsigned>(shape.cluster), 1, 1};
  const cudaLaunchConfig_t config{
      .gridDim = dim3(shape.blocks),
      .blockDim = dim3(shape.threads),
      .dynamicSmemBytes = static_cast<size_t>(shape.shared_bytes),
      .stream = stream,
      .attrs = &attributes[shape.is_dependent ? 0 : 1],
      .numAttrs = (shape.is_dependent ? 1U : 0U) + (shape.cluster > 1 ? 1U : 0U)};
  void* arguments[] = {const_cast<void*>(params)};
  return status_of(cudaLaunchKernelExC(&config, kernel, arguments));
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
