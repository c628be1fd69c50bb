// The PTX layer for sm_89 and later, emulated. kernels/src/cuda/target/ptx.cuh says what each does.
#pragma once

#include <cstring>

#include "common/basics.h"
#include "target/builtins.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::ptx {

constexpr reference::Type to_reference(Type type) {
  constexpr std::array kTypes{reference::Type::e4m3, reference::Type::e5m2, reference::Type::bf16,
                              reference::Type::f16, reference::Type::f32};
  return kTypes[static_cast<size_t>(type)];
}

using std::bit_cast;

template <class T>
T load(const void* address, Site site = {}) {
  emulator::check_global(address, sizeof(T), Use::constant_read, site);
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
T load_after_wait(const void* address, Site site = {}) {
  return load<T>(address, site);
}

template <class T>
T load_coherent(const T* address, Site site = {}) {
  emulator::check_global(address, sizeof(T), Use::read, site);
  return *address;
}

template <class T>
void store(void* address, const T& value, Site site = {}) {
  emulator::check_global(address, sizeof value, Use::write, site);
  std::memcpy(address, &value, sizeof value);
}

inline void prefetch(uintptr_t /*first*/, int /*bytes*/) {}
inline void let_next_grid_start() {}

using emulator::shared_base;

template <class T>
T load_shared(Shared address, Site site = {}) {
  T value;
  emulator::read_shared(address, &value, sizeof value, site);
  return value;
}

template <class T>
void store_shared(Shared address, const T& value, Site site = {}) {
  emulator::write_shared(address, &value, sizeof value, site);
}

template <int kBytes>
void cp_async(Shared target, const void* source, int source_bytes, Site site = {}) {
  emulator::cp_async(target, source, kBytes, source_bytes, site);
}

using emulator::cp_async_commit;

template <int kPending>
void cp_async_wait() {
  emulator::cp_async_wait(kPending);
}

inline Vec16 ldmatrix(Shared row, Site site = {}) { return emulator::ldmatrix(row, false, site); }

inline Vec16 ldmatrix_transposed(Shared row, Site site = {}) {
  return emulator::ldmatrix(row, true, site);
}

template <Type kA, Type kB>
void mma(Float4& c, const Vec16& a, const Vec8& b, Site site = {}) {
  emulator::mma(to_reference(kA), to_reference(kB), c, a, b, site);
}

template <Type kType>
uint32_t cvt_pair(float low, float high) {
  return encode(to_reference(kType), low) | encode(to_reference(kType), high)
                                                << 8 * bytes_of(kType);
}

template <Type kType>
float cvt_to_f32(uint32_t bits) {
  return decode(to_reference(kType), bits);
}

inline float reciprocal_in_range(float x) { return 1 / x; }

/// Unlike std::fmax, the GPU skips a signalling NaN too.
inline float max_number(float a, float b) { return std::isnan(a) || b > a ? b : a; }

inline void atomic_max(float* address, float value, Site site = {}) {
  emulator::check_global(address, sizeof value, Use::atomic, site);
  *address = bit_cast<float>(std::max(bit_cast<int>(*address), bit_cast<int>(value)));
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::ptx
