// A Trial is a case laid out on a device: its tensors in guarded buffers, ready for a kernel.
#pragma once

#include <deque>
#include <memory>

#include "device/guarded_buffer.h"
#include "fp8check/reference/arithmetic.h"
#include "judge/product.h"
#include "model/verdict.h"
#include "ops/shared/values.h"

namespace fp8check::harness {

kernels::Type to_kernels(Type type);

class Trial {
 public:
  virtual ~Trial() = default;
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  /// A GemmTrial, a QuantizeTrial or a LinearTrial.
  static std::unique_ptr<Trial> make(const Case& c, Device& device);

  [[nodiscard]] const Case& spec() const { return case_; }
  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] const std::deque<GuardedBuffer>& buffers() const { return buffers_; }

  /// Guarded and poisoned memory for a kernel's own use.
  void* add_workspace(size_t bytes, int64_t offset = 0);
  /// Lays `values` out as `place` says, and returns the buffer.
  GuardedBuffer& add_input(const std::string& name, const MatrixView& values, const Tensor& place);

  /// The first of that name, or null.
  [[nodiscard]] const GuardedBuffer* find(std::string_view name) const;
  /// Gives an input other values on the device. The trial still judges by its own.
  void refill(std::string_view name, const MatrixView& values);

  /// Returns all that a kernel may write to its first state.
  void reset();
  /// Reads every buffer back. Returns a line for each that changed where it should not have.
  std::string collect(bool outputs_may_change = true);
  /// The collected elements of a buffer.
  [[nodiscard]] MatrixView output(std::string_view name) const;
  /// A hash of the collected outputs, in which all NaNs are alike.
  [[nodiscard]] uint64_t digest() const;

  /// The verdict on the collected outputs. A GEMM with no `declared` Arithmetic is searched for
  /// one.
  [[nodiscard]] virtual Judgement judge(
      const std::optional<reference::Arithmetic>& declared) const = 0;

  /// From now on, a product of many rows is judged on one row in `step`.
  void sample_rows(int64_t step) { row_step_ = step; }

 protected:
  /// Exact under `declared` or, without it, under whatever is found.
  [[nodiscard]] Judgement judge_product(const GemmResult& result,
                                        const std::optional<Arithmetic>& declared) const;
  const float* add_scalar(const std::string& name, float value, int64_t offset);
  /// The case's bias, which may be none, and its output.
  kernels::GemmBias add_bias(const Matrix& values, float scale);
  kernels::GemmOutput add_product_output(float scale);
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
  int64_t row_step_ = 1;
};

}  // namespace fp8check::harness
