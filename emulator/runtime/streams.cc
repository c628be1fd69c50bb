// Streams and events. Work is done at once, so all that is kept is what comes after what.
#include <atomic>
#include <bit>

#include "context.h"

namespace fp8check::emulator::runtime {
namespace {

Error make_name(const void** name) {
  // The lowest numbers are CUDA's names for the default streams.
  static std::atomic<uintptr_t> next = 16;
  *name = std::bit_cast<const void*>(next++);
  return kSuccess;
}

Error wait_on_host(const void* stream_or_event) {
  Context context;
  if (context.machine.is_in_order(stream_or_event)) context.machine.set_busy(false);
  return context.outcome();
}

}  // namespace

// Flags and priorities, which follow the arguments named here, change nothing.
extern "C" {

Error cudaStreamCreate(Stream* stream) { return make_name(stream); }
[[gnu::alias("cudaStreamCreate")]] decltype(cudaStreamCreate) cudaStreamCreateWithFlags,
    cudaStreamCreateWithPriority, cudaEventCreate, cudaEventCreateWithFlags;
Error cudaStreamDestroy(Stream /*stream*/) { return kSuccess; }
[[gnu::alias("cudaStreamDestroy")]] decltype(cudaStreamDestroy) cudaEventDestroy;

Error cudaEventRecord(Event event, Stream stream) {
  Context().machine.follow(event, stream);
  return kSuccess;
}
[[gnu::alias("cudaEventRecord")]] decltype(cudaEventRecord) cudaEventRecord_ptsz,
    cudaEventRecordWithFlags, cudaStreamWaitEvent, cudaStreamWaitEvent_ptsz;

Error cudaStreamSynchronize(Stream stream) { return wait_on_host(stream); }
[[gnu::alias("cudaStreamSynchronize")]] decltype(cudaStreamSynchronize) cudaStreamSynchronize_ptsz,
    cudaStreamQuery, cudaEventSynchronize, cudaEventQuery;

Error cudaDeviceSynchronize() {
  Context context;
  context.machine.set_busy(false);
  return context.outcome();
}

Error cudaEventElapsedTime(float* milliseconds, Event /*start*/, Event /*end*/) {
  *milliseconds = 1;  // Nothing is timed, and callers divide by it.
  return kSuccess;
}

Error cudaStreamIsCapturing(Stream /*stream*/, int* status) {
  *status = 0;
  return kSuccess;
}
FP8CHECK_PER_THREAD(cudaStreamIsCapturing, ptsz);
}

}  // namespace fp8check::emulator::runtime
