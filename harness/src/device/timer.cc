#include "device/timer.h"

#include <algorithm>

#include "base/random.h"
#include "device/cuda_error.h"

namespace fp8check::harness {
namespace {

/// Several times any L2 cache. Writing it also takes long enough for the host to enqueue the
/// launch.
constexpr size_t kFlushBytes = size_t{256} << 20;
constexpr int kWarmUpRounds = 2;

std::shared_ptr<void> allocate(size_t bytes) {
  void* data = nullptr;
  require_cuda(cudaMalloc(&data, bytes));
  return {data, cudaFree};
}

std::shared_ptr<CUevent_st> record_event(cudaStream_t stream) {
  cudaEvent_t event = nullptr;
  require_cuda(cudaEventCreate(&event));
  require_cuda(cudaEventRecord(event, stream));
  return {event, cudaEventDestroy};
}

/// Some places in a stream add about 0.6 µs to a launch, and they recur at a short period. With the
/// same commands in every round, one side could keep such a place for a whole run.
void flush_l2_cache(cudaStream_t stream, Random& random) {
  static const std::shared_ptr<void> buffer = allocate(kFlushBytes);
  const size_t piece = kFlushBytes >> random.between(0, 2);
  for (size_t at = 0; at < kFlushBytes; at += piece) {
    require_cuda(cudaMemsetAsync(static_cast<char*>(buffer.get()) + at, 0, piece, stream));
  }
}

Timing summarise(std::vector<double> times) {
  std::ranges::sort(times);
  const double median = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  return {median, (times[times.size() * 3 / 4] - times[times.size() / 4]) / median,
          static_cast<int>(times.size())};
}

}  // namespace

std::vector<Timing> time_interleaved(Device& device, const std::vector<Launch>& launches,
                                     int rounds) {
  struct Sample {
    size_t launch;
    std::shared_ptr<CUevent_st> start;
    std::shared_ptr<CUevent_st> stop;
  };
  Random random(0);
  std::vector<Sample> samples;
  for (int round = -kWarmUpRounds; round < rounds; ++round) {
    for (size_t i = 0; i < launches.size(); ++i) {
      flush_l2_cache(device.stream(), random);
      const auto start = record_event(device.stream());
      if (const LaunchStatus status = launches[i](); !status.ok())
        throw std::runtime_error(status.reason);
      const auto stop = record_event(device.stream());
      if (round >= 0) samples.push_back({i, start, stop});
    }
  }
  if (const auto fault = device.finish())
    throw std::runtime_error("a timed kernel faulted: " + fault->message);

  std::vector<std::vector<double>> times(launches.size());
  for (const Sample& sample : samples) {
    float milliseconds = 0;
    require_cuda(cudaEventElapsedTime(&milliseconds, sample.start.get(), sample.stop.get()));
    times[sample.launch].push_back(1e3 * milliseconds);
  }
  std::vector<Timing> timings(times.size());
  std::ranges::transform(times, timings.begin(), summarise);
  return timings;
}

Launch device_copy(Device& device, size_t bytes) {
  return [&device, bytes, source = allocate(bytes), target = allocate(bytes)] {
    require_cuda(cudaMemcpyAsync(target.get(), source.get(), bytes, cudaMemcpyDeviceToDevice,
                                 device.stream()));
    return LaunchStatus{};
  };
}

}  // namespace fp8check::harness
