// A GPU. Its memory comes from the driver's virtual-memory calls, which can leave pages unmapped.
#include <cuda.h>
#include <fmt/core.h>

#include <atomic>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "base/errors.h"
#include "device/cuda_error.h"
#include "device/device.h"
#include "device/late_copy.h"

namespace fp8check::harness {
namespace {

/// Mapping takes far longer than a small case does, so regions up to this size are kept.
constexpr size_t kLargestKept = size_t{16} << 20;
constexpr int kLongestHoldMs = 50;

/// Looked up at run time, so that the program starts on a machine with no driver.
template <class Function>
Function* driver_function(const char* name, int version = 12000) {
  void* function = nullptr;
  require_cuda(cudaGetDriverEntryPointByVersion(name, &function, version, cudaEnableDefault));
  if (function == nullptr) throw NoGpu(fmt::format("the driver has no {}", name));
  return reinterpret_cast<Function*>(function);
}

#define FP8CHECK_DRIVER(name) driver_function<decltype(name)>(#name)

Failure kind_of(cudaError_t error) {
  if (error == cudaErrorIllegalAddress) return Failure::out_of_bounds;
  if (error == cudaErrorMisalignedAddress) return Failure::misaligned;
  return error == cudaErrorIllegalInstruction ? Failure::bad_instruction : Failure::crash;
}

/// The release that brought the driver's log.
constexpr int kWithLog = 12090;

#if CUDA_VERSION >= 12090
/// A plug-in or an extension has a CUDA runtime of its own, whose last error ours cannot see. The
/// driver logs the failed launches of them all: first the cause, and then the code.
class FailedLaunches {
 public:
  FailedLaunches() {
    driver_function<decltype(cuLogsRegisterCallback)>("cuLogsRegisterCallback", kWithLog)(
        note, this, &handle_);
  }
  ~FailedLaunches() { unregister_(handle_); }
  FailedLaunches(const FailedLaunches&) = delete;
  FailedLaunches& operator=(const FailedLaunches&) = delete;

  /// The first since the last call, or nothing.
  std::string take() {
    const std::lock_guard locked(mutex_);
    return std::exchange(first_, "");
  }

 private:
  static void note(void* self, CUlogLevel /*level*/, char* text, size_t length) {
    auto& log = *static_cast<FailedLaunches*>(self);
    const std::lock_guard locked(log.mutex_);
    const std::string line(text, strnlen(text, length));
    // A launch that breaks a capture is reported as that.
    if (log.first_.empty() && line.find(" from cuLaunch") != std::string::npos &&
        line.find("CAPTURE") == std::string::npos) {
      log.first_ = log.cause_ + line;
    }
    log.cause_ = line.starts_with("Returning") ? "" : line + ". ";
  }

  std::mutex mutex_;
  std::string cause_;
  std::string first_;
  CUlogsCallbackHandle handle_ = nullptr;
  decltype(cuLogsUnregisterCallback)* unregister_ =
      driver_function<decltype(cuLogsUnregisterCallback)>("cuLogsUnregisterCallback", kWithLog);
};
#else
/// With no log, a failed launch shows only in the output that it did not write.
struct FailedLaunches {
  static std::string take() { return ""; }
};
#endif

class CudaDevice : public Device {
 public:
  CudaDevice() {
    cudaDeviceProp properties{};
    cudaError_t error = cudaGetDevice(&memory_.location.id);
    if (error == cudaSuccess) error = cudaGetDeviceProperties(&properties, memory_.location.id);
    if (error == cudaSuccess) error = cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking);
    if (error == cudaErrorInsufficientDriver)
      throw NoGpu(fmt::format("no driver for CUDA {} is loaded", CUDART_VERSION / 1000));
    if (error != cudaSuccess) throw NoGpu(cudaGetErrorString(error));
    int driver = 0;
    require_cuda(cudaDriverGetVersion(&driver));
    info().is_gpu = true;
    info().name = properties.name;
    info().architecture = 10 * properties.major + properties.minor;
    info().multiprocessors = properties.multiProcessorCount;
    info().driver = fmt::format("CUDA {}.{}", driver / 1000, driver % 1000 / 10);
    if (info().architecture < 89) {
      throw NoGpu(fmt::format("{} is sm_{}, and FP8 needs sm_89 or later", info().name,
                              info().architecture));
    }
    if (driver >= kWithLog) failed_launches_.emplace();
    unmap_ = FP8CHECK_DRIVER(cuMemUnmap);
    free_address_ = FP8CHECK_DRIVER(cuMemAddressFree);
    memory_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    memory_.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    if (FP8CHECK_DRIVER(cuMemGetAllocationGranularity)(
            &page_, &memory_, CU_MEM_ALLOC_GRANULARITY_MINIMUM) != CUDA_SUCCESS) {
      throw NoGpu("the driver offers no virtual memory management");
    }
  }

  ~CudaDevice() override {
    for (const auto& [bytes, data] : kept_) unmap({data, bytes});
    cudaStreamDestroy(stream_);
  }
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;

  [[nodiscard]] kernels::ProbeKernels probe_kernels() const override {
    return {kernels::cuda::probe_mma, kernels::cuda::probe_wgmma};
  }
  [[nodiscard]] kernels::Stream stream() const override { return stream_; }

  Region allocate(size_t bytes) override {
    bytes += -bytes % page_;
    if (const auto node = kept_.extract(bytes)) return {node.mapped(), bytes};

    CUdeviceptr reserved = 0;
    CUmemGenericAllocationHandle handle = 0;
    const CUmemAccessDesc access{memory_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    if (FP8CHECK_DRIVER(cuMemAddressReserve)(&reserved, bytes + 2 * page_, 0, 0, 0) !=
            CUDA_SUCCESS ||
        FP8CHECK_DRIVER(cuMemCreate)(&handle, bytes, &memory_, 0) != CUDA_SUCCESS ||
        FP8CHECK_DRIVER(cuMemMap)(reserved + page_, bytes, 0, handle, 0) != CUDA_SUCCESS ||
        FP8CHECK_DRIVER(cuMemRelease)(handle) != CUDA_SUCCESS ||
        FP8CHECK_DRIVER(cuMemSetAccess)(reserved + page_, bytes, &access, 1) != CUDA_SUCCESS) {
      throw InputError(fmt::format("the GPU has no room for {} more bytes", bytes));
    }
    return {std::bit_cast<std::byte*>(reserved + page_), bytes};
  }

  void release(const Region& region) override {
    if (region.bytes > kLargestKept) return unmap(region);
    kept_.emplace(region.bytes, region.data);
  }

  void copy_in(void* target, const void* source, size_t bytes) override {
    take_failed_launch();  // From before this case, and so of the caller's other work.
    copy(target, source, bytes);
  }
  void copy_out(void* target, const void* source, size_t bytes) override {
    copy(target, source, bytes);
  }

  std::optional<DeviceFault> finish() override {
    // All streams, so that a kernel on the wrong one cannot fault during a later case.
    const cudaError_t waited = cudaDeviceSynchronize();
    const cudaError_t pending = cudaGetLastError();
    const std::string logged = take_failed_launch();
    if (waited != cudaSuccess) return DeviceFault{kind_of(waited), cudaGetErrorString(waited)};
    if (!logged.empty()) return DeviceFault{Failure::launch, logged};
    if (pending != cudaSuccess) return DeviceFault{Failure::launch, cudaGetErrorString(pending)};
    return std::nullopt;
  }

  Launch capture(const Launch& launch) override {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    require_cuda(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
    LaunchStatus status = launch();
    cudaError_t error = cudaStreamEndCapture(stream_, &graph);
    if (error == cudaSuccess) error = cudaGraphInstantiate(&executable, graph);
    if (graph != nullptr) cudaGraphDestroy(graph);
    cudaGetLastError();
    if (error != cudaSuccess) {
      status = {LaunchStatus::Code::not_captured,
                fmt::format("capturing it in a graph: {}", cudaGetErrorString(error))};
    }
    const auto destroy = [](cudaGraphExec_t made) {
      return made != nullptr && cudaGraphExecDestroy(made);
    };
    return [this, status, owned = std::shared_ptr<CUgraphExec_st>(executable, destroy)] {
      if (status.ok()) require_cuda(cudaGraphLaunch(owned.get(), stream_));
      return status;
    };
  }

  LaunchStatus launch_behind(const Launch& launch, void* input, size_t bytes) override {
    const Region aside = set_aside(input, bytes);

    // The stream stands still until the default one has drained. It gives up after a while, since
    // a kernel may rightly wait for it.
    opened_ = false;
    const auto wait = [](void* opened) {
      for (int step = 0; step < kLongestHoldMs && !*static_cast<std::atomic<bool>*>(opened);
           ++step) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    };
    require_cuda(cudaLaunchHostFunc(stream_, wait, &opened_));
    require_cuda(cudaMemcpyAsync(input, aside.data, bytes, cudaMemcpyDefault, stream_));
    const LaunchStatus status = launch();
    cudaStreamSynchronize(cudaStreamLegacy);  // A fault is for `finish` to report.
    opened_ = true;
    cudaStreamSynchronize(stream_);
    release(aside);
    return status;
  }

  LaunchStatus launch_early(const Launch& launch, void* input, size_t bytes) override {
    if (!is_enqueued_) {
      int* flag = nullptr;
      require_cuda(cudaMallocHost(&flag, sizeof *flag));
      is_enqueued_.reset(flag, cudaFreeHost);
    }
    const Region aside = set_aside(input, bytes);
    std::atomic_ref<int>(*is_enqueued_).store(0);
    require_cuda(copy_late(
        {static_cast<std::byte*>(input), aside.data, bytes, is_enqueued_.get(), kLongestHoldMs},
        stream_));
    const LaunchStatus status = launch();
    std::atomic_ref<int>(*is_enqueued_).store(1);
    cudaStreamSynchronize(stream_);
    release(aside);
    return status;
  }

 private:
  /// Leaves zeros in their place.
  Region set_aside(void* input, size_t bytes) {
    const Region aside = allocate(bytes + 1);
    copy(aside.data, input, bytes);
    require_cuda(cudaMemsetAsync(input, 0, bytes, stream_));
    require_cuda(cudaStreamSynchronize(stream_));
    return aside;
  }

  std::string take_failed_launch() { return failed_launches_ ? failed_launches_->take() : ""; }

  void copy(void* target, const void* source, size_t bytes) {
    require_cuda(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, stream_));
    require_cuda(cudaStreamSynchronize(stream_));
  }

  void unmap(const Region& region) const {
    const auto address = std::bit_cast<CUdeviceptr>(region.data);
    unmap_(address, region.bytes);
    free_address_(address - page_, region.bytes + 2 * page_);
  }

  cudaStream_t stream_ = nullptr;
  std::optional<FailedLaunches> failed_launches_;
  std::atomic<bool> opened_ = false;
  std::shared_ptr<int> is_enqueued_;
  CUmemAllocationProp memory_{};
  size_t page_ = 0;
  std::multimap<size_t, std::byte*> kept_;
  // Found in advance: these run in destructors, perhaps after a fault.
  decltype(cuMemUnmap)* unmap_ = nullptr;
  decltype(cuMemAddressFree)* free_address_ = nullptr;
};

}  // namespace

std::unique_ptr<Device> open_gpu() { return std::make_unique<CudaDevice>(); }

}  // namespace fp8check::harness
