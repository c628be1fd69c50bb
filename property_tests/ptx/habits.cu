// One amax, launched in each of the ways that the stand-in runtime must follow or refuse.
#include <cooperative_groups.h>
#include <fp8check/plugin.h>

#include <cassert>
#include <cstdio>

namespace {

constexpr int kThreads = 64;
__constant__ int blocks_in_grid;

struct Amax {
  const unsigned* x;
  unsigned* out;
  int count;
  cudaStream_t stream;

  explicit Amax(const fp8check_call* call)
      : x(static_cast<const unsigned*>(fp8check_find_tensor(call, "x")->data)),
        out(static_cast<unsigned*>(fp8check_find_tensor(call, "amax")->data)),
        count(fp8check_find_tensor(call, "x")->shape[0] *
              fp8check_find_tensor(call, "x")->shape[1]),
        stream(static_cast<cudaStream_t>(call->stream)) {}
};

__device__ __noinline__ unsigned largest_from(Amax amax, int first, int step) {
  unsigned largest = 0;
  for (int i = first; i < amax.count; i += step) largest = max(largest, amax.x[i] & 0x7FFFFFFF);
  return __reduce_max_sync(~0U, largest);
}

__global__ void by_atomics(Amax amax, bool asserts) {
  if (asserts && threadIdx.x == 0) printf("%d elements, %s %.1f\n", amax.count, "and", 0.5);
  __syncthreads();
  assert(!asserts || amax.count < 3);
  const unsigned largest = largest_from(amax, threadIdx.x, kThreads);
  if (threadIdx.x % 32 == 0) atomicMax(amax.out, largest);
  if (amax.count < 0) atomicAdd(amax.out, 1);
}

__global__ void by_one_warp(Amax amax) { *amax.out = largest_from(amax, threadIdx.x, 32); }

__global__ void by_a_grid_barrier(Amax amax, unsigned* parts) {
  parts[blockIdx.x] = largest_from(amax, blockIdx.x * 32 + threadIdx.x, 32 * blocks_in_grid);
  cooperative_groups::this_grid().sync();
  if (blockIdx.x == 0) *amax.out = __reduce_max_sync(~0U, parts[threadIdx.x % blocks_in_grid]);
}

const char* launch_on(Amax amax, cudaStream_t stream, int shared_bytes = 0, bool asserts = false) {
  cudaMemsetAsync(amax.out, 0, sizeof *amax.out, stream);
  by_atomics<<<1, kThreads, shared_bytes, stream>>>(amax, asserts);
  return nullptr;
}

const char* forked(const fp8check_call* call) {
  const Amax amax(call);
  cudaStream_t side;
  cudaEvent_t event;
  cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  cudaEventCreate(&event);
  cudaEventRecord(event, amax.stream);
  cudaStreamWaitEvent(side, event);
  launch_on(amax, side);
  cudaEventRecord(event, side);
  cudaStreamWaitEvent(amax.stream, event);
  cudaEventDestroy(event);
  cudaStreamDestroy(side);
  return nullptr;
}

const char* cooperative(const fp8check_call* call) {
  Amax amax(call);
  cudaDeviceProp device;
  cudaGetDeviceProperties(&device, 0);
  const int blocks = device.multiProcessorCount / 16;
  unsigned* parts;
  cudaMemcpyToSymbol(blocks_in_grid, &blocks, sizeof blocks);
  cudaMallocAsync(&parts, blocks * sizeof *parts, amax.stream);
  void* arguments[] = {&amax, &parts};
  cudaLaunchCooperativeKernel(by_a_grid_barrier, blocks, 32, arguments, 0, amax.stream);
  cudaFreeAsync(parts, amax.stream);
  return nullptr;
}

const char* default_stream(const fp8check_call* call) { return launch_on(Amax(call), nullptr); }
const char* greedy(const fp8check_call* call) {
  return launch_on(Amax(call), Amax(call).stream, 60'000);
}
const char* asserting(const fp8check_call* call) {
  return launch_on(Amax(call), Amax(call).stream, 0, true);
}

/// It may start before the previous kernel ends, and does not wait for that.
const char* impatient(const fp8check_call* call) {
  const Amax amax(call);
  cudaLaunchAttribute dependent{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  dependent.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, 32, 0, amax.stream, &dependent, 1};
  cudaLaunchKernelEx(&config, by_one_warp, amax);
  return nullptr;
}

constexpr fp8check_kernel amax_named(const char* name, const char* (*run)(const fp8check_call*)) {
  return {.name = name,
          .domain = "x.type=f32 x.ld=0 launch=plain,repeat,stream,dependent unchecked",
          .operation = "amax",
          .run = run};
}

}  // namespace

FP8CHECK_PLUGIN(amax_named("forked", forked), amax_named("cooperative", cooperative),
                amax_named("default_stream", default_stream), amax_named("greedy", greedy),
                amax_named("asserting", asserting), amax_named("impatient", impatient))
