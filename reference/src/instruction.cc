// The instruction models in plain scalar code. The vectorised ones are held equal to these.
#include "fp8check/reference/instruction.h"

#include <cmath>
#include <span>
#include <stdexcept>

#include "factors.h"

namespace fp8check::reference {
namespace {

struct Term {
  double value;
  int exponent;
};

/// Adds `products` and `c` the way one pass through a tensor core's adder does.
float group(std::span<const Term> products, float c, int align_bits, int keep_bits) {
  // 1. NaN and Inf follow IEEE 754.
  double ieee_sum = c;
  for (const Term& product : products) ieee_sum += product.value;
  if (!std::isfinite(ieee_sum)) return static_cast<float>(ieee_sum);

  // 2. Find the largest exponent. Zeros have none.
  int largest = internal::exponent_in(Type::f32, c);
  for (const Term& product : products) {
    if (product.value != 0) largest = std::max(largest, product.exponent);
  }

  // 3. Truncate each term toward zero to a multiple of 2^(largest - align_bits), and add exactly.
  const double units_per_one = std::ldexp(1.0, align_bits - largest);
  auto units = static_cast<int64_t>(c * units_per_one);
  for (const Term& product : products) units += static_cast<int64_t>(product.value * units_per_one);

  // 4. Truncate the sum toward zero to keep_bits fraction bits. A zero sum is +0.
  const auto width = static_cast<int>(std::bit_width(static_cast<uint64_t>(std::abs(units))));
  units -= units % (int64_t{1} << std::max(width - 1 - keep_bits, 0));
  return static_cast<float>(static_cast<double>(units) / units_per_one);
}

/// A product of two FP8 values is exact in F32, so only the additions round.
template <class Sum>
float add_in_order(const internal::FactorRow& a, const internal::FactorRow& b, int64_t length,
                   Sum sum) {
  for (int64_t k = 0; k < length; ++k) sum += a[k].value * b[k].value;
  return static_cast<float>(sum);
}

}  // namespace

float dot_accumulate(const InstructionRule& rule, const MatrixView& a, const MatrixView& b,
                     float c) {
  internal::validate_operands(rule, a, b);
  if (a.rows != 1 || b.rows != 1) throw std::invalid_argument("a and b must be single rows");
  const internal::FactorRow left(a, 0, rule);
  const internal::FactorRow right(b, 0, rule);
  if (rule.adder == InstructionRule::Adder::f32) return add_in_order<float>(left, right, a.cols, c);
  if (rule.adder == InstructionRule::Adder::f64)
    return add_in_order<double>(left, right, a.cols, c);

  const auto add_group = [&](uint32_t members, float start) {
    std::array<Term, kInstructionK> products;
    size_t count = 0;
    for (int k = 0; k < a.cols; ++k) {
      if ((members >> k & 1) == 0) continue;
      // A product is not renormalised: its exponent is the sum of its factors'.
      products[count++] = {double{left[k].value} * right[k].value,
                           left[k].exponent + right[k].exponent};
    }
    return group({products.data(), count}, start, rule.align_bits, rule.keep_bits);
  };

  float sum = add_group(~rule.second_group, rule.adds_c_last ? 0.0F : c);
  if (rule.adds_groups_apart) return (sum + add_group(rule.second_group, 0)) + c;
  if (rule.second_group != 0) sum = add_group(rule.second_group, sum);
  return rule.adds_c_last ? sum + c : sum;
}

std::string_view name_of(Instruction instruction) {
  switch (instruction) {
    case Instruction::wgmma: return "wgmma";
    case Instruction::mma_hopper: return "mma-hopper";
    case Instruction::mma_ada: return "mma-ada";
    case Instruction::f16_chain: return "f16-chain";
    case Instruction::f16_k16: return "f16-k16";
    case Instruction::bf16_k16: return "bf16-k16";
    case Instruction::f32: return "f32";
    case Instruction::f64: return "f64";
    case Instruction::blackwell: return "blackwell";
    case Instruction::mma_apart: return "mma-apart";
  }
  return "unknown";
}

void internal::validate_operands(const InstructionRule& rule, const MatrixView& a,
                                 const MatrixView& b) {
  if (!is_fp8(a.type) || !is_fp8(b.type)) throw std::invalid_argument("a and b must be FP8");
  if (a.cols != b.cols || a.cols > reach_of(rule)) {
    throw std::invalid_argument("a and b must have the same K, at most 32 for one instruction");
  }
}

}  // namespace fp8check::reference
