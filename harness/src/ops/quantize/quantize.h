#pragma once

#include <map>

#include "engine/trial.h"
#include "fp8check/kernels/quantize.h"
#include "fp8check/reference/quantize.h"

namespace fp8check::harness {

/// The numbers of a quantize or amax case. Tests may change them before they make the trial.
struct QuantizeInputs {
  float scale;  ///< The given scale, or the one that delayed scaling starts from.
  Matrix x;
  float old_amax;  ///< What an accumulating amax finds in its slot.
  Matrix history;

  explicit QuantizeInputs(const Case& c);
};

/// Serves amax cases too, which use only `x` and `amax` of its arguments.
class QuantizeTrial : public Trial {
 public:
  QuantizeTrial(const Case& c, Device& device) : QuantizeTrial(c, device, QuantizeInputs(c)) {}
  QuantizeTrial(const Case& c, Device& device, QuantizeInputs inputs);

  [[nodiscard]] const kernels::QuantizeArgs& args() const { return args_; }

  [[nodiscard]] Judgement judge(
      const std::optional<reference::Arithmetic>& declared) const override;

  /// As `judge`, for a kernel with a Convention of its own.
  [[nodiscard]] Judgement judge_under(const reference::Convention& convention) const;
  /// How many elements that would find wrong.
  [[nodiscard]] int64_t mismatches_under(const reference::Convention& convention) const;

 private:
  template <class T = void>
  T* track(GuardedBuffer& buffer) {
    outputs_[buffer.name()] = &buffer;
    return buffer.data<T>();
  }
  void add_scales();
  [[nodiscard]] std::map<std::string, Matrix> expected_outputs(
      const reference::Convention& convention) const;

  QuantizeInputs inputs_;
  kernels::QuantizeArgs args_;
  std::map<std::string, const GuardedBuffer*> outputs_;
};

}  // namespace fp8check::harness
