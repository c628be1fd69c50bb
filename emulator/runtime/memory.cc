// Allocating, copying and filling.
#include <algorithm>
#include <cstring>
#include <new>

#include "context.h"

namespace fp8check::emulator::runtime {
namespace {

constexpr std::align_val_t kAllocationAlignment{256};
/// So that a stray access does not land in the next allocation.
constexpr size_t kAllocationGap = 4096;
/// NaN in every format, for a kernel that reads what nothing wrote.
constexpr int kFreshByte = 0xFF;

enum CopyKind : int { kHostToDevice = 1, kDeviceToHost = 2, kDeviceToDevice = 3 };

/// Whether a copy or a fill may reach this device memory.
bool may_reach(Context& context, const void* first, size_t bytes, bool writes, Stream stream) {
  Machine& machine = context.machine;
  // Only the tensors of the case are mapped so far, and only they need the stream's order.
  context.machine.late_input = {};
  if (machine.allows(first, 1, false) && !context.admits(stream)) return false;
  ScopedMappings mappings(machine);
  Context::map_heap(mappings);
  if (const std::string why = machine.objection(first, bytes, writes); bytes > 0 && !why.empty())
    machine.record_fault({Fault::Kind::out_of_bounds, "in a cudaMemcpy or a cudaMemset: " + why});
  return !machine.faulted();
}

Error copy_at_symbol(const void* symbol, size_t bytes, size_t offset,
                     const std::function<void(std::byte*)>& copy) {
  Context context;
  const std::span<std::byte> variable = bytes_of_symbol(context, symbol);
  if (context.machine.faulted()) return kSuccess;
  if (offset > variable.size() || bytes > variable.size() - offset)
    return context.refuse(kInvalidSymbol, "a copy runs past the end of its variable");
  copy(variable.data() + offset);
  return context.outcome();
}

}  // namespace

extern "C" {

Error cudaMalloc(void** pointer, size_t bytes) {
  Context context;
  *pointer = nullptr;
  if (bytes == 0) return kSuccess;
  if (bytes < Context::kMemoryBytes)
    *pointer = operator new(bytes + kAllocationGap, kAllocationAlignment, std::nothrow);
  if (*pointer == nullptr)
    return context.refuse(kOutOfMemory, "cudaMalloc found too little memory");
  Context::heap()[static_cast<std::byte*>(std::memset(*pointer, kFreshByte, bytes))] = bytes;
  return kSuccess;
}
[[gnu::alias("cudaMalloc")]] decltype(cudaMalloc) cudaMallocHost;
Error cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return cudaMalloc(pointer, bytes);
}
[[gnu::alias("cudaHostAlloc")]] decltype(cudaHostAlloc) cudaMallocManaged;
Error cudaMallocAsync(void** pointer, size_t bytes, Stream /*stream*/) {
  return cudaMalloc(pointer, bytes);
}
FP8CHECK_PER_THREAD(cudaMallocAsync, ptsz);

Error cudaFree(void* pointer) {
  Context context;
  if (pointer == nullptr) return kSuccess;
  if (Context::heap().erase(static_cast<std::byte*>(pointer)) == 0)
    return context.refuse(kInvalidValue, "cudaFree was given what is not allocated");
  operator delete(pointer, kAllocationAlignment);
  return kSuccess;
}
[[gnu::alias("cudaFree")]] decltype(cudaFree) cudaFreeHost;
Error cudaFreeAsync(void* pointer, Stream /*stream*/) { return cudaFree(pointer); }
FP8CHECK_PER_THREAD(cudaFreeAsync, ptsz);

Error cudaMemcpyAsync(void* target, const void* source, size_t bytes, int kind, Stream stream) {
  Context context;
  const bool writes_device = kind == kHostToDevice || kind == kDeviceToDevice;
  const bool reads_device = kind == kDeviceToHost || kind == kDeviceToDevice;
  if ((!writes_device || may_reach(context, target, bytes, true, stream)) &&
      (!reads_device || may_reach(context, source, bytes, false, stream)))
    std::copy_n(static_cast<const std::byte*>(source), bytes, static_cast<std::byte*>(target));
  return context.outcome();
}
FP8CHECK_PER_THREAD(cudaMemcpyAsync, ptsz);
Error cudaMemcpy(void* target, const void* source, size_t bytes, int kind) {
  return cudaMemcpyAsync(target, source, bytes, kind, nullptr);
}
FP8CHECK_PER_THREAD(cudaMemcpy, ptds);

Error cudaMemcpy2DAsync(char* target, size_t target_pitch, const char* source, size_t source_pitch,
                        size_t width, size_t rows, int kind, Stream stream) {
  for (size_t row = 0; row < rows; ++row)
    cudaMemcpyAsync(target + row * target_pitch, source + row * source_pitch, width, kind, stream);
  return Context().outcome();
}
FP8CHECK_PER_THREAD(cudaMemcpy2DAsync, ptsz);

Error cudaMemsetAsync(void* target, int value, size_t bytes, Stream stream) {
  Context context;
  if (may_reach(context, target, bytes, true, stream))
    std::fill_n(static_cast<std::byte*>(target), bytes, static_cast<std::byte>(value));
  return context.outcome();
}
FP8CHECK_PER_THREAD(cudaMemsetAsync, ptsz);
Error cudaMemset(void* target, int value, size_t bytes) {
  return cudaMemsetAsync(target, value, bytes, nullptr);
}
FP8CHECK_PER_THREAD(cudaMemset, ptds);

Error cudaMemset2DAsync(char* target, size_t pitch, int value, size_t width, size_t rows,
                        Stream stream) {
  for (size_t row = 0; row < rows; ++row)
    cudaMemsetAsync(target + row * pitch, value, width, stream);
  return Context().outcome();
}
FP8CHECK_PER_THREAD(cudaMemset2DAsync, ptsz);

// The kind of copy and the stream, which follow, change nothing.
Error cudaMemcpyToSymbol(const void* symbol, const std::byte* source, size_t bytes, size_t offset) {
  return copy_at_symbol(symbol, bytes, offset,
                        [&](std::byte* at) { std::copy_n(source, bytes, at); });
}
[[gnu::alias("cudaMemcpyToSymbol")]] decltype(cudaMemcpyToSymbol) cudaMemcpyToSymbol_ptds,
    cudaMemcpyToSymbolAsync, cudaMemcpyToSymbolAsync_ptsz;

Error cudaMemcpyFromSymbol(std::byte* target, const void* symbol, size_t bytes, size_t offset) {
  return copy_at_symbol(symbol, bytes, offset,
                        [&](const std::byte* at) { std::copy_n(at, bytes, target); });
}
[[gnu::alias("cudaMemcpyFromSymbol")]] decltype(cudaMemcpyFromSymbol) cudaMemcpyFromSymbol_ptds,
    cudaMemcpyFromSymbolAsync, cudaMemcpyFromSymbolAsync_ptsz;

Error cudaGetSymbolAddress(void** address, const void* symbol) {
  Context context;
  const std::span<std::byte> variable = bytes_of_symbol(context, symbol);
  *address = variable.data();
  if (variable.empty()) return kInvalidSymbol;
  Context::lent_variables()[variable.data()] = variable.size();
  return kSuccess;
}
}

}  // namespace fp8check::emulator::runtime
