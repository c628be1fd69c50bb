#include "fp8check/reference/arithmetic.h"

#include <charconv>
#include <optional>
#include <stdexcept>
#include <vector>

#include "name_parts.h"

namespace fp8check::reference {
namespace {

constexpr std::array<std::string_view, 3> kScaleOrderNames{"scale-product", "scale-b-a",
                                                           "scale-a-b"};
constexpr std::array<std::string_view, 5> kReductionNames{"in-order", "pairwise", "any-order",
                                                          "atomic", "atomic-narrow"};
constexpr std::array<std::string_view, 3> kRescalingNames{"no-rescale", "rescale",
                                                          "rescale-approx"};
constexpr std::array kLateBiasTypes{Type::f32, Type::bf16, Type::f16};

std::string late_bias_name(Type type) {
  return type == Type::f32 ? "late-bias" : "late-bias-" + std::string(name_of(type));
}

/// The positive number after `prefix`, if that is all there is to `part`.
std::optional<int64_t> number_after(std::string_view prefix, std::string_view part) {
  if (!part.starts_with(prefix)) return std::nullopt;
  int32_t number = 0;
  const char* const end = part.data() + part.size();
  const auto [stop, error] = std::from_chars(part.data() + prefix.size(), end, number);
  if (error != std::errc() || stop != end || number <= 0) return std::nullopt;
  return number;
}

}  // namespace

bool takes_block_scales(const Arithmetic& arithmetic, int64_t block_depth) {
  if (arithmetic.promotion == 0) return arithmetic.rescaling != Rescaling::none;
  const int64_t unit = arithmetic.interleave != 0 ? arithmetic.interleave : arithmetic.slice_unit;
  return block_depth % arithmetic.promotion == 0 && unit % arithmetic.promotion == 0;
}

void validate(const Arithmetic& arithmetic) {
  const auto require = [](bool condition, const char* message) {
    if (!condition) throw std::invalid_argument(message);
  };
  require(arithmetic.promotion >= 0 && arithmetic.promotion % kInstructionK == 0,
          "the promotion interval must be a multiple of 32");
  require(arithmetic.slice_unit > 0 && arithmetic.slice_unit % kInstructionK == 0,
          "the unit of a slice must be a multiple of 32");
  require(arithmetic.interleave >= 0 && arithmetic.interleave % kInstructionK == 0,
          "interleaved tiles must be a multiple of 32");
  require(arithmetic.slices >= 1, "there must be at least one slice of K");
  require(arithmetic.interleave == 0 || arithmetic.slice_unit == kBlock,
          "interleaved slices have no unit");
  require(arithmetic.rescaling == Rescaling::none || arithmetic.slices == 1,
          "a rescaled sum cannot be split");
  require(!is_unordered(arithmetic.reduction) ||
              (arithmetic.slices <= kMaxUnorderedSlices && !arithmetic.adds_c_last),
          "atomics take at most 32 slices, and cannot add c last");
  require(!arithmetic.late_bias || !is_fp8(*arithmetic.late_bias), "a bias cannot be added in FP8");
}

std::string name_of(const Arithmetic& arithmetic) {
  std::string name(name_of(arithmetic.instruction));
  name += arithmetic.promotion == 0 ? "/fast" : "/promote" + std::to_string(arithmetic.promotion);
  if (arithmetic.slices != 1) name += "/split" + std::to_string(arithmetic.slices);
  if (arithmetic.slice_unit != kBlock) name += "/unit" + std::to_string(arithmetic.slice_unit);
  if (arithmetic.interleave != 0) name += "/interleave" + std::to_string(arithmetic.interleave);
  const auto add_choice = [&](const auto& names, auto choice) {
    const auto index = static_cast<size_t>(choice);
    if (index != 0) name.append("/").append(names.at(index));
  };
  add_choice(kReductionNames, arithmetic.reduction);
  add_choice(kRescalingNames, arithmetic.rescaling);
  if (arithmetic.adds_c_last) name += "/c-last";
  add_choice(kScaleOrderNames, arithmetic.scale_order);
  if (!arithmetic.fused) name += "/unfused";
  if (arithmetic.late_bias) name += "/" + late_bias_name(*arithmetic.late_bias);
  if (!arithmetic.saturates) name += "/no-saturation";
  if (arithmetic.keeps_minus_zero) name += "/minus-zero";
  return name;
}

Arithmetic parse_arithmetic(std::string_view name) {
  const std::vector<std::string_view> parts = internal::parts_of(name);
  size_t next = 0;
  const auto part = [&] { return next < parts.size() ? parts[next] : std::string_view(); };
  const auto expected = [&](const std::string& what) {
    return std::invalid_argument("arithmetic '" + std::string(name) + "': found '" +
                                 std::string(part()) + "' but expected " + what);
  };

  Arithmetic arithmetic;
  const auto* const instruction = std::find_if(kAllInstructions.begin(), kAllInstructions.end(),
                                               [&](Instruction i) { return name_of(i) == part(); });
  if (instruction == kAllInstructions.end())
    throw expected(
        "wgmma, mma-hopper, mma-apart, mma-ada, f16-chain, blackwell, f16-k16, bf16-k16, f32 or "
        "f64");
  arithmetic.instruction = *instruction;
  ++next;

  arithmetic.promotion = number_after("promote", part()).value_or(0);
  if (part() != "fast" &&
      (arithmetic.promotion == 0 || arithmetic.promotion % kInstructionK != 0)) {
    throw expected("fast, or promoteP with P a multiple of 32");
  }
  ++next;

  const auto take = [&](std::string_view word) {
    if (part() != word) return false;
    ++next;
    return true;
  };
  const auto take_number = [&](std::string_view prefix, int64_t& number) {
    if (const auto found = number_after(prefix, part())) {
      number = *found;
      ++next;
    }
  };
  const auto take_choice = [&]<class Choice>(const auto& names, Choice& choice) {
    const auto* const found = std::find_if(names.begin(), names.end(), take);
    if (found != names.end()) choice = static_cast<Choice>(found - names.begin());
  };
  take_number("split", arithmetic.slices);
  take_number("unit", arithmetic.slice_unit);
  take_number("interleave", arithmetic.interleave);
  take_choice(kReductionNames, arithmetic.reduction);
  take_choice(kRescalingNames, arithmetic.rescaling);
  arithmetic.adds_c_last = take("c-last");
  take_choice(kScaleOrderNames, arithmetic.scale_order);
  arithmetic.fused = !take("unfused");
  for (const Type type : kLateBiasTypes) {
    if (!arithmetic.late_bias && take(late_bias_name(type))) arithmetic.late_bias = type;
  }
  arithmetic.saturates = !take("no-saturation");
  arithmetic.keeps_minus_zero = take("minus-zero");
  if (next < parts.size()) {
    throw expected(
        "splitS, unitU or interleaveT, pairwise, any-order, atomic or atomic-narrow, rescale or "
        "rescale-approx, c-last, scale-b-a or scale-a-b, unfused, late-bias[-bf16|-f16], "
        "no-saturation or minus-zero, in that order");
  }
  try {
    validate(arithmetic);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument("arithmetic '" + std::string(name) + "': " + error.what());
  }
  return arithmetic;
}

}  // namespace fp8check::reference
