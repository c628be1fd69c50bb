// What one tensor-core instruction computes from 32 values of K. See docs/numerics.md.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "fp8check/reference/matrix.h"

namespace fp8check::reference {

inline constexpr int kInstructionK = 32;

enum class Instruction : uint8_t {
  wgmma,       ///< Hopper `wgmma`.
  mma_hopper,  ///< `mma.sync.m16n8k32` on Hopper and B200.
  mma_ada,     ///< `mma.sync.m16n8k32` on Ada.
  f16_chain,   ///< Two chained F16 `mma.sync`, as in Triton's 16-row tiles on Hopper.
  f16_k16,     ///< Operands widened to F16, on Hopper's tensor cores, 16 of K at a time.
  bf16_k16,    ///< The same, widened to BF16.
  f32,         ///< No tensor core: each product is added to an F32 sum, in the order of K.
  f64,         ///< The same in F64, rounded to F32 at each promotion and at the end.
  blackwell,   ///< `tcgen05.mma`, and `mma.sync.m16n8k32` on sm_120.
  mma_apart,   ///< `mma.sync.m16n8k32` on Hopper, as CUDA 12.6 expands it.
};

/// Those that an FP8 instruction may follow.
inline constexpr std::array kInstructions{Instruction::wgmma,     Instruction::mma_hopper,
                                          Instruction::mma_ada,   Instruction::f16_chain,
                                          Instruction::blackwell, Instruction::mma_apart};
inline constexpr std::array kAllInstructions{
    Instruction::wgmma,     Instruction::mma_hopper, Instruction::mma_ada, Instruction::f16_chain,
    Instruction::f16_k16,   Instruction::bf16_k16,   Instruction::f32,     Instruction::f64,
    Instruction::blackwell, Instruction::mma_apart};

std::string_view name_of(Instruction instruction);

/// An instruction as data: one group of 32 products or two of 16, each summed with truncation.
struct InstructionRule {
  /// Bit k is set if product k belongs to the second group, which starts from the first's result.
  uint32_t second_group;
  /// Terms are truncated to this many bits below the group's largest exponent.
  int align_bits;
  /// A group's sum is truncated to this many fraction bits.
  int keep_bits;
  /// Operands become F16 first, which makes E4M3 subnormals normal.
  bool widens_to_f16;
  /// The accumulator stays out of the groups and joins in a last F32 addition.
  bool adds_c_last;
  /// Operands become BF16 first, which makes every subnormal normal.
  bool widens_to_bf16 = false;
  /// Any but `groups` adds products one at a time, takes any K, and ignores the members above.
  enum class Adder : uint8_t { groups, f32, f64 } adder = Adder::groups;
  /// With `adds_c_last`: the second group starts from zero too, and an F32 addition joins the two.
  bool adds_groups_apart = false;
};

constexpr InstructionRule rule_of(Instruction instruction) {
  switch (instruction) {
    case Instruction::wgmma: return {0, 13, 13, false, false};
    case Instruction::mma_ada: return {0xFFFF0000, 13, 13, false, false};
    case Instruction::mma_hopper: return {0xCCCCCCCC, 25, 23, true, true};
    case Instruction::f16_chain: return {0xCCCCCCCC, 25, 23, true, false};
    case Instruction::f16_k16: return {0xFFFF0000, 25, 23, true, false};
    case Instruction::bf16_k16: return {0xFFFF0000, 25, 23, false, false, true};
    case Instruction::blackwell: return {0, 25, 23, false, false};
    case Instruction::mma_apart:
      return {0xCCCCCCCC, 25, 23, true, true, false, InstructionRule::Adder::groups, true};
    case Instruction::f32: return {0, 0, 0, false, false, false, InstructionRule::Adder::f32};
    case Instruction::f64: return {0, 0, 0, false, false, false, InstructionRule::Adder::f64};
  }
  return {};
}

/// One output of one instruction, in plain scalar code. `a` and `b` are FP8 rows of up to 32
/// values.
float dot_accumulate(const InstructionRule& rule, const MatrixView& a, const MatrixView& b,
                     float c);

/// The vector instruction sets that the fast models are built for. All give the same bits.
enum class Simd : uint8_t { baseline, avx2, avx512 };

std::string_view name_of(Simd simd);
/// Those that this CPU runs, the fastest last.
const std::vector<Simd>& supported_simd();
inline Simd best_simd() { return supported_simd().back(); }

/// One instruction for a whole tile, vectorised: `c[i * c_stride + j]` becomes
/// `dot_accumulate(rule, row i of a, row j of b, c[i * c_stride + j])`.
void multiply_accumulate(const InstructionRule& rule, const MatrixView& a, const MatrixView& b,
                         float* c, int64_t c_stride, Simd simd = best_simd());

}  // namespace fp8check::reference
