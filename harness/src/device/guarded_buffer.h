// A tensor on a device, with poison before it, after it and between its lines.
#pragma once

#include <vector>

#include "device/device.h"
#include "fp8check/reference/matrix.h"
#include "model/case.h"

namespace fp8check::harness {

enum class Access : uint8_t { input, output, scratch };

class GuardedBuffer {
 public:
  /// Lays `values` out as `place` says and sends them. If they have no data, the elements are
  /// poison.
  GuardedBuffer(Device& device, std::string name, Access access,
                const reference::MatrixView& values, const Tensor& place, Poison poison,
                Fence fence);
  ~GuardedBuffer();
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Access access() const { return access_; }

  /// The first element, on the device.
  template <class T = void>
  [[nodiscard]] T* data() const {
    return reinterpret_cast<T*>(first_element_);
  }

  /// From the first element to the end of the last.
  [[nodiscard]] int64_t span_bytes() const { return span(device_pitch_); }
  /// The elements, at their addresses on the device.
  [[nodiscard]] reference::MatrixView on_device() const {
    return view(first_element_, device_pitch_);
  }

  /// The elements of its first state.
  [[nodiscard]] reference::MatrixView sent() const {
    return view(sent_.data() + before_, host_pitch_);
  }
  /// Keeps the memory mapped for someone who may outlive the buffer, though not the device.
  [[nodiscard]] std::shared_ptr<const void> share() const { return region_; }

  /// Makes `values` the elements of its first state.
  void refill(const reference::MatrixView& values);
  /// Puts the buffer on the device in its first state.
  void send();
  /// Reads it back. Returns a line on the first byte that should not have changed, if any has.
  std::string receive(bool elements_may_change);
  /// The elements, as last received.
  [[nodiscard]] reference::MatrixView received() const;

 private:
  [[nodiscard]] int64_t span(int64_t pitch) const;
  [[nodiscard]] reference::MatrixView view(const std::byte* first, int64_t pitch) const;
  template <class Copy>
  void for_each_span(Copy copy) const;
  [[nodiscard]] std::string describe_change(int64_t at) const;

  Device& device_;
  std::string name_;
  Access access_;
  reference::Type type_;
  Layout layout_;
  // All in bytes but `lines_`. The host's image keeps only a guard's width at each end of a long
  // gap between lines, so its pitch may be less than the device's.
  int64_t lines_;
  int64_t line_bytes_;
  int64_t device_pitch_;
  int64_t host_pitch_;
  int64_t before_ = 0;
  int64_t after_ = 0;

  std::shared_ptr<Region> region_;
  std::byte* first_element_ = nullptr;
  std::vector<std::byte> sent_;
  std::vector<std::byte> received_;
};

}  // namespace fp8check::harness
