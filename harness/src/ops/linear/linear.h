// The operations that take BF16 operands: the fused GEMM, and both passes of a linear layer.
#pragma once

#include <map>

#include "engine/trial.h"
#include "fp8check/kernels/linear.h"
#include "fp8check/reference/linear.h"

namespace fp8check::harness {

class LinearTrial : public Trial {
 public:
  LinearTrial(const Case& c, Device& device);

  /// The calls that the case describes, with no workspace. A backward case has a forward pass too
  /// if its route is `saved`.
  [[nodiscard]] kernels::FusedGemmArgs fused_args() const;
  [[nodiscard]] const kernels::LinearForwardArgs& forward_args() const { return forward_; }
  [[nodiscard]] const kernels::LinearBackwardArgs& backward_args() const { return backward_; }
  /// The numbers of operand `a` or x, `b` or w, or `g`.
  [[nodiscard]] reference::ScaledInput input(Role role) const;

  /// Holds "out", "grad_x" or "grad_w" to an Arithmetic of its own, in place of `judge`'s.
  void declare(const std::string& product, const Arithmetic& arithmetic) {
    declared_[product] = arithmetic;
  }

  [[nodiscard]] Judgement judge(const std::optional<Arithmetic>& declared) const override;

 private:
  struct Operand {
    float scale = 1;
    Matrix values;
    Type fp8 = Type::e4m3;
  };

  kernels::Bf16Operand add_operand(const std::string& name, Role role, Role scale_role,
                                   const Tensor& place);
  kernels::AmaxOutput add_amax(const std::string& operand, Role role);
  void add_gradients();

  std::map<Role, Operand> operands_;
  Matrix bias_;
  float bias_scale_;
  float out_scale_;
  kernels::LinearForwardArgs forward_;
  kernels::LinearBackwardArgs backward_;
  /// The outputs that are no product, and so need no Arithmetic.
  std::map<std::string, Matrix> expected_;
  std::map<std::string, Arithmetic> declared_;
};

}  // namespace fp8check::harness
