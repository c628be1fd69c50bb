// A Trial holds the guarded buffers of one case on a device, whatever its operation.
#pragma once

#include <deque>

#include "device/guarded_buffer.h"
#include "model/subject.h"

namespace fp8check::harness {

class Trial {
 public:
  /// With the inputs that the case stands for. Throws InputError if they cannot fit in memory.
  Trial(const Case& c, Device& device);
  Trial(Case c, Device& device, Matrices inputs);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  [[nodiscard]] const Case& spec() const { return case_; }
  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] const Matrices& inputs() const { return inputs_; }
  [[nodiscard]] const GuardedBuffer& first_input() const { return buffers_.front(); }
  /// That, and its scales unless they are one number: what a quantizer just before would write.
  [[nodiscard]] std::vector<const GuardedBuffer*> activations() const;
  [[nodiscard]] GuardedBuffer& buffer_of(std::string_view name);

  /// `c` may differ from the trial's own case in a subject's keys.
  [[nodiscard]] Call call(const Case& c);
  /// The subject, ready to run on these buffers.
  [[nodiscard]] Prepared prepare(const Subject& subject);

  /// Gives an input other values on the device. The trial still judges by its own.
  void refill(std::string_view name, const MatrixView& values);
  /// Returns all that a kernel may write to its first state.
  void reset();
  /// Reads every buffer back. Returns a line for each that changed where it should not have.
  std::string collect(bool outputs_may_change = true);

  /// The inputs, and views of the collected outputs.
  [[nodiscard]] CallResult result() const;
  [[nodiscard]] MatrixView output(const std::string& name) const {
    return result().outputs.at(name);
  }
  /// A hash of the defined elements of the collected outputs, in which all NaNs are alike.
  [[nodiscard]] uint64_t digest() const;
  /// The operation's verdict on them.
  [[nodiscard]] Judgement judge(const Rules& rules = {}) const {
    return case_.operation().judge(result(), rules);
  }

 private:
  Argument add(const TensorSpec& tensor, const Placement& place, const Matrix* values);

  Case case_;
  Device& device_;
  Matrices inputs_;
  std::deque<GuardedBuffer> buffers_;
  std::vector<Argument> arguments_;
  std::vector<TensorSpec> packed_outputs_;
  Matrices unpacked_;  ///< Their plain forms, as last collected.
  std::vector<std::function<std::string()>> further_guards_;
};

}  // namespace fp8check::harness
