// The operations that take BF16 operands and quantize them: `fused_gemm`, and the passes of a
// linear layer, `linear_forward` and `linear_backward`.
#pragma once

#include "fp8check/reference/linear.h"
#include "ops/module.h"
#include "ops/shared/product.h"

namespace fp8check::harness {

/// What a linear call is given. With `saved`, a backward case runs the forward pass first.
enum class Route : uint8_t { workspace, fused, saved };

inline constexpr KeyName<Route> kRoute{"route"};
inline constexpr KeyName<Type> kGradType{"grad.type"};
inline constexpr KeyName<bool> kGradX{"grad_x"};
inline constexpr KeyName<bool> kGradW{"grad_w"};
inline constexpr KeyName<bool> kGradBias{"grad_bias"};

const Operation& fused_gemm_operation();
const Operation& linear_forward_operation();
const Operation& linear_backward_operation();
Module fused_gemm_module();
Module linear_forward_module();
Module linear_backward_module();

/// What the BF16 operand `name` is quantized to.
Type fp8_of(const Case& c, const std::string& name);
/// Its values, and how it is quantized.
reference::ScaledInput scaled_input(const Case& c, const Matrices& inputs, const std::string& name);

}  // namespace fp8check::harness
