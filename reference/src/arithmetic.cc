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

std::string name_of(const Arithmetic& arithmetic) {
  std::string name(name_of(arithmetic.instruction));
  name += arithmetic.promotion == 0 ? "/fast" : "/promote" + std::to_string(arithmetic.promotion);
  if (arithmetic.slices != 1) name += "/split" + std::to_string(arithmetic.slices);
  if (arithmetic.slice_unit != kBlock) name += "/unit" + std::to_string(arithmetic.slice_unit);
  if (arithmetic.scale_order != ScaleOrder::product) {
    name.append("/").append(kScaleOrderNames.at(static_cast<size_t>(arithmetic.scale_order)));
  }
  if (!arithmetic.fused) name += "/unfused";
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
    throw expected("wgmma, mma-hopper, mma-ada, f16-chain, f16-k16, bf16-k16, f32 or f64");
  arithmetic.instruction = *instruction;
  ++next;

  arithmetic.promotion = number_after("promote", part()).value_or(0);
  if (part() != "fast" &&
      (arithmetic.promotion == 0 || arithmetic.promotion % kInstructionK != 0)) {
    throw expected("fast, or promoteP with P a multiple of 32");
  }
  ++next;

  if (const auto slices = number_after("split", part())) {
    arithmetic.slices = *slices;
    ++next;
  }
  if (const auto unit = number_after("unit", part())) {
    if (*unit % kBlock != 0) throw expected("unitU with U a multiple of 128");
    arithmetic.slice_unit = *unit;
    ++next;
  }
  const auto* const order = std::find(kScaleOrderNames.begin(), kScaleOrderNames.end(), part());
  if (order != kScaleOrderNames.end()) {
    arithmetic.scale_order = static_cast<ScaleOrder>(order - kScaleOrderNames.begin());
    ++next;
  }
  if (part() == "unfused") {
    arithmetic.fused = false;
    ++next;
  }
  if (part() == "minus-zero") {
    arithmetic.keeps_minus_zero = true;
    ++next;
  }
  if (next < parts.size())
    throw expected("splitS, unitU, scale-b-a, scale-a-b, unfused or minus-zero, in that order");
  return arithmetic;
}

}  // namespace fp8check::reference
