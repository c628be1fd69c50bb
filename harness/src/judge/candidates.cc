#include "judge/candidates.h"

#include <algorithm>
#include <set>

namespace fp8check::harness {
namespace {

using reference::ceil_div;
using reference::Instruction;
using reference::kBlock;
using reference::Reduction;
using reference::Rescaling;
using reference::ScaleOrder;
using reference::Type;
using Arithmetics = std::vector<Arithmetic>;

constexpr int64_t kMaxSlices = 256;
/// cuBLASLt interleaves tiles of this length on Ada, in any number of slices.
constexpr int64_t kAdaTile = 64;
constexpr int64_t kMaxAdaSlices = 64;
/// What people give a Triton kernel as SPLIT_K and as BLOCK_K.
constexpr std::array<int64_t, 8> kUsualSlices{2, 3, 4, 5, 6, 7, 8, 16};
constexpr std::array<int64_t, 4> kUsualTiles{128, 64, 32, 256};

/// All of `some` with the first value, then all with the second, and so on.
template <class Member>
Arithmetics with_each(const Arithmetics& some, Member Arithmetic::*member,
                      std::initializer_list<std::type_identity_t<Member>> values) {
  Arithmetics all;
  for (const Member& value : values) {
    for (const Arithmetic& one : some) all.emplace_back(one).*member = value;
  }
  return all;
}

Arithmetics with_each_scaling(const GemmProblem& problem, const Arithmetic& one) {
  using enum ScaleOrder;
  const bool is_scaled = (problem.scale_a || problem.scale_b) && one.rescaling == Rescaling::none;
  const Arithmetics ordered =
      is_scaled ? with_each({one}, &Arithmetic::scale_order, {product, b_then_a, a_then_b})
                : Arithmetics{one};
  return with_each(ordered, &Arithmetic::fused, {true, false});
}

bool is_atomic(Family family) { return family >= Family::atomic; }

/// Each way to cut K that gives slices of its own, the fewest first.
Arithmetics cuts_for(int64_t k, Family family) {
  if (family < Family::split) return {{}};
  Arithmetics cuts;
  std::set<int64_t> lengths{k};
  const auto add_consecutive = [&](int64_t slices, int64_t unit) {
    const Arithmetic cut{.slices = slices, .slice_unit = unit};
    if (lengths.insert(std::min(cut.slice_length(k), k)).second) cuts.push_back(cut);
  };
  for (int64_t slices = 2; slices <= kMaxSlices && !is_atomic(family); ++slices) {
    // cuBLASLt cuts block-scaled products at multiples of 512.
    for (const int64_t unit : {kBlock, 4 * kBlock}) add_consecutive(slices, unit);
  }
  if (family == Family::split) return cuts;

  cuts.clear();
  // One slice is still added to a zero.
  if (is_atomic(family) && k <= 2 * kBlock) cuts.push_back({.slices = 2, .slice_unit = 2 * kBlock});
  for (int64_t slices = 2; slices <= kMaxAdaSlices; ++slices) {
    const bool is_usual = std::ranges::count(kUsualSlices, slices) > 0;
    for (const int64_t tile : kUsualTiles) {
      if (is_usual) add_consecutive(slices, tile);
      if (!is_usual && (tile != kAdaTile || is_atomic(family))) continue;
      // With a tile each, they are consecutive slices.
      if (slices < ceil_div(k, tile)) cuts.push_back({.slices = slices, .interleave = tile});
      if (slices == ceil_div(k, tile)) add_consecutive(slices, tile);
    }
  }
  return cuts;
}

std::vector<int64_t> promotions_for(const GemmProblem& problem, Family family,
                                    const Arithmetic& cut, Instruction instruction) {
  if (family < Family::split)
    return {0, 128, 32, 64, 256, 512, 1024, 2048, 4096, 96, 160, 192, 384};
  if (family == Family::split) return {0, 128, 32, 64, 256};
  if (instruction == Instruction::f64) return {problem.block_scales ? problem.block_depth : 0};
  if (instruction == Instruction::f16_k16 || instruction == Instruction::bf16_k16) return {};
  const int64_t tile = cut.interleave != 0 ? cut.interleave : cut.slice_unit;
  if (tile == 128 || tile == 32) return {0, 128, 32};
  return {0, 128, 32, tile};
}

/// A late bias and a lack of saturation, where the problem can show them. The first has neither.
Arithmetics with_each_habit(const GemmProblem& problem, Family family, Arithmetics endings) {
  const Type out = problem.out_type;
  const auto late = [&](std::initializer_list<std::optional<Type>> types) {
    endings = with_each(endings, &Arithmetic::late_bias, types);
  };
  if (problem.bias && is_atomic(family)) {
    late({std::nullopt, Type::f32});
  } else if (problem.bias && out == Type::bf16 && problem.bias->type == Type::f16) {
    // Triton adds F16 to BF16 in F16.
    late({std::nullopt, Type::f32, out, Type::f16});
  } else if (problem.bias && bytes_of(out) == 2) {
    late({std::nullopt, Type::f32, out});
  }
  return is_fp8(out) ? with_each(endings, &Arithmetic::saturates, {true, false}) : endings;
}

}  // namespace

Arithmetics walks_for(const GemmProblem& problem, Family family) {
  Arithmetics walks;
  const auto add = [&](const Arithmetic& walk) {
    if (!problem.block_scales) return walks.push_back(walk);
    if (!takes_block_scales(walk, problem.block_depth)) return;
    // Block scales are applied on the way.
    std::ranges::copy(with_each_scaling(problem, walk), back_inserter(walks));
  };
  for (Arithmetic walk : cuts_for(problem.k(), family)) {
    const int64_t longest =
        walk.interleave == 0 ? std::min(walk.slice_length(problem.k()), problem.k()) : problem.k();
    for (const Instruction instruction : reference::kAllInstructions) {
      walk.instruction = instruction;
      for (const int64_t promotion : promotions_for(problem, family, walk, instruction)) {
        walk.promotion = promotion;
        const bool is_as_fast =
            promotion > 0 && promotion >= longest && !problem.c && !problem.block_scales;
        if (!is_as_fast) add(walk);
      }
    }
  }
  // Its near misses of mma_hopper's results would use up the search for an order of the slices.
  if (is_atomic(family)) {
    std::stable_partition(walks.begin(), walks.end(), [](const Arithmetic& walk) {
      return walk.instruction != Instruction::mma_apart;
    });
  }
  if (problem.c && !is_atomic(family))
    walks = with_each(walks, &Arithmetic::adds_c_last, {false, true});
  if (family >= Family::split) return walks;

  for (const Instruction instruction : reference::kAllInstructions) {
    if (problem.block_scales) {
      for (const int64_t promotion : {0, 128, 32}) {
        if (promotion > problem.block_depth) continue;
        add({.instruction = instruction, .promotion = promotion, .rescaling = Rescaling::divide});
        add({.instruction = instruction,
             .promotion = promotion,
             .rescaling = Rescaling::approximate});
      }
    } else if (instruction == Instruction::f32 || instruction == Instruction::f64) {
      add({.instruction = instruction, .keeps_minus_zero = true});
    }
  }
  return walks;
}

Arithmetics endings_for(const GemmProblem& problem, Family family, const Arithmetic& walk) {
  using enum Reduction;
  Arithmetics endings = problem.block_scales ? Arithmetics{walk} : with_each_scaling(problem, walk);
  if (family == Family::whole) return endings;
  const auto plain = std::ssize(endings);
  endings = with_each_habit(problem, family, endings);
  if (family == Family::whole_habits) return {endings.begin() + plain, endings.end()};
  if (family == Family::atomic)
    return with_each(endings, &Arithmetic::reduction, {any_order, atomic});
  if (family == Family::atomic_narrow)
    return with_each(endings, &Arithmetic::reduction, {atomic_narrow});
  return walk.slices > 2 ? with_each(endings, &Arithmetic::reduction, {in_order, pairwise})
                         : endings;
}

}  // namespace fp8check::harness
