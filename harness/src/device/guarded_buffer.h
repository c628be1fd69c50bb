// A tensor on a device, with poison before it, after it, and between its lines and its items.
#pragma once

#include <vector>

#include "device/device.h"
#include "model/common_keys.h"

namespace fp8check::harness {

class GuardedBuffer {
 public:
  /// Lays `values` out as `place` says, and sends an input. Without them, the elements are poison.
  GuardedBuffer(Device& device, TensorSpec spec, const Placement& place, const Matrix* values,
                Poison poison = Poison::nan, GuardPage guard_page = GuardPage::none);
  ~GuardedBuffer();
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;

  [[nodiscard]] const TensorSpec& spec() const { return spec_; }
  [[nodiscard]] Argument argument() const;

  /// The first element, on the device.
  template <class T = void>
  [[nodiscard]] T* data() const {
    return reinterpret_cast<T*>(first_element_);
  }
  /// From the first element to the end of the last.
  [[nodiscard]] int64_t span_bytes() const { return span(device_pitch_); }

  /// Makes `values` the elements of its first state.
  void refill(const MatrixView& values);
  /// Puts the buffer on the device in its first state.
  void send();
  /// Reads it back. Returns a line on the first byte that should not have changed, if any has.
  std::string receive(bool elements_may_change);
  /// The elements of an output, as last received. The rows run through all its items.
  [[nodiscard]] MatrixView received() const;

 private:
  [[nodiscard]] int64_t span(int64_t pitch) const;
  /// `first` is the first element of the first item.
  [[nodiscard]] MatrixView item(int64_t index, const std::byte* first, int64_t pitch) const;
  [[nodiscard]] bool is_in_a_gap(int64_t line) const;
  template <class Copy>
  void for_each_span(Copy copy) const;
  /// Empty if these bytes of the image are as they were sent.
  [[nodiscard]] std::string change_in(int64_t begin, int64_t end,
                                      std::string_view remark = "") const;
  [[nodiscard]] std::string change_between_lines() const;
  [[nodiscard]] std::string change_to_what_must_stay() const;
  void gather_items();

  Device& device_;
  TensorSpec spec_;
  Placement place_;
  Type carrier_;
  int64_t item_lines_;  ///< With the gap that follows them.
  int64_t lines_;
  // In bytes. The host's image keeps only a guard's width at each end of a long stretch between
  // lines, so its pitch may be less than the device's.
  int64_t line_bytes_;
  int64_t device_pitch_;
  int64_t host_pitch_;
  int64_t before_ = 0;
  int64_t after_ = 0;

  std::shared_ptr<Region> region_;
  std::byte* first_element_ = nullptr;
  std::vector<std::byte> sent_;
  std::vector<std::byte> received_;
  Matrix gathered_;  ///< The received elements, unless they are one item.
};

}  // namespace fp8check::harness
