// A case's inputs, with an output that a test computes in its own way.
#pragma once

#include <gmock/gmock.h>

#include "base/element_type.h"
#include "judge/judge_product.h"
#include "ops/registry.h"
#include "support/gemm_inputs.h"

namespace fp8check::harness {

using reference::parse_arithmetic;
using testing::HasSubstr;

struct MadeResult {
  Case c;
  GemmInputs inputs{c};
  GemmProblem problem = inputs.problem(c);
  Matrix out{c[kOutType], c[kM], c[kN]};

  explicit MadeResult(const Case& spec) : c(spec) {}
  explicit MadeResult(const std::string& settings) : c(parse_case("gemm " + settings)) {}

  /// The F32 results of `changed`, a problem of the same shape.
  static Matrix in_f32(GemmProblem changed, const char* arithmetic = "wgmma/promote128") {
    changed.out_type = Type::f32;
    return gemm(changed, parse_arithmetic(arithmetic));
  }

  void fill(const std::function<float(int64_t row, int64_t col)>& value) {
    for (int64_t row = 0; row < out.rows(); ++row) {
      for (int64_t col = 0; col < out.cols(); ++col) out.set(row, col, value(row, col));
    }
  }

  /// An honest sum that no Arithmetic describes: of operands that were scaled first, and downward.
  void fill_with_dequantized(Type type = Type::f32) {
    fill([&](int64_t row, int64_t col) {
      float sum = 0;
      for (int64_t k = problem.k() - 1; k >= 0; --k) {
        const int64_t block = problem.block_scales ? k / reference::kBlock : 0;
        sum += rounded_to(type, problem.a(row, k) * problem.scale_a_at(row, block)) *
               rounded_to(type, problem.b(col, k) * problem.scale_b_at(col, block));
      }
      return (sum + problem.bias_of_element(row, col)) *
             (is_fp8(out.type()) ? problem.out_scale : 1);
    });
  }

  [[nodiscard]] ProductResult result() const { return {problem, out}; }
  [[nodiscard]] Judgement judge() const { return judge_undeclared(result()); }
};

}  // namespace fp8check::harness
