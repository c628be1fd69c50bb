// A Trial is a case laid out on a device: its tensors in guarded buffers, ready for a kernel.
#pragma once

#include <deque>
#include <memory>

#include "cases/values.h"
#include "check/verdict.h"
#include "device/guarded_buffer.h"
#include "fp8check/reference/arithmetic.h"

namespace fp8check::harness {

kernels::Type to_kernels(Type type);

class Trial {
 public:
  virtual ~Trial() = default;
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  /// A GemmTrial or a QuantizeTrial.
  static std::unique_ptr<Trial> make(const Case& c, Device& device);

  [[nodiscard]] const Case& spec() const { return case_; }
  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] const std::deque<GuardedBuffer>& buffers() const { return buffers_; }

  /// Guarded and poisoned memory for a kernel's own use.
  void* add_workspace(size_t bytes, int64_t offset = 0);
  /// Lays `values` out as `place` says, and returns the buffer.
  GuardedBuffer& add_input(const std::string& name, const MatrixView& values, const Tensor& place);

  /// Returns all that a kernel may write to its first state.
  void reset();
  /// Reads every buffer back. Returns a line for each that changed where it should not have.
  std::string collect(bool outputs_may_change = true);
  /// A hash of the collected outputs, in which all NaNs are alike.
  [[nodiscard]] uint64_t digest() const;

  /// The verdict on the collected outputs. A GEMM with no `declared` Arithmetic is searched for
  /// one.
  [[nodiscard]] virtual Judgement judge(
      const std::optional<reference::Arithmetic>& declared) const = 0;

 protected:
  Trial(Case c, Device& device) : case_(std::move(c)), device_(device) {}

  /// An output that starts as poison.
  GuardedBuffer& add_output(const std::string& name, Type type, int64_t rows, int64_t cols,
                            const Tensor& place);
  /// An output that starts as `values`.
  GuardedBuffer& add_state(const std::string& name, const MatrixView& values, const Tensor& place);

 private:
  GuardedBuffer& add(const std::string& name, Access access, const MatrixView& values,
                     const Tensor& place);

  Case case_;
  Device& device_;
  std::deque<GuardedBuffer> buffers_;
};

}  // namespace fp8check::harness
