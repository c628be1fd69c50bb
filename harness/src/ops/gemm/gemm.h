#pragma once

#include "engine/trial.h"
#include "judge/product.h"

namespace fp8check::harness {

/// A GEMM's numbers. Tests that need particular ones change them before they make the trial.
struct GemmInputs {
  Matrix a;
  Matrix b;
  Matrix scale_a;
  Matrix scale_b;
  Matrix bias;
  float bias_scale;
  float out_scale;

  explicit GemmInputs(const Case& c);

  /// Views of these numbers, for the reference.
  [[nodiscard]] GemmProblem problem(const Case& c) const;
};

class GemmTrial : public Trial {
 public:
  GemmTrial(const Case& c, Device& device) : GemmTrial(c, device, GemmInputs(c)) {}
  GemmTrial(const Case& c, Device& device, GemmInputs inputs);

  /// The call that the case describes, with no workspace and the automatic kernel.
  [[nodiscard]] const kernels::GemmArgs& args() const { return args_; }
  [[nodiscard]] const GemmInputs& inputs() const { return inputs_; }
  /// Forces the path that `c` forces, on the same buffers.
  void retune(const Case& c) {
    args_.tuning = {c.tile_m, c.tile_n, c.split, c.multicast, c.max_blocks};
  }
  /// The inputs, and the collected output.
  [[nodiscard]] GemmResult result() const;

  [[nodiscard]] Judgement judge(const std::optional<Arithmetic>& declared) const override;

 private:
  kernels::GemmOperand add_operand(const std::string& name, const Matrix& values,
                                   const Tensor& place, const Matrix& scales,
                                   const Tensor& scales_place);

  GemmInputs inputs_;
  kernels::GemmArgs args_;
};

}  // namespace fp8check::harness
