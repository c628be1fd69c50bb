// Keys that several operations have.
#pragma once

#include "fp8check/kernels/gemm.h"
#include "model/operation.h"

namespace fp8check::harness {

using kernels::Accumulation;
using kernels::Scaling;

enum class AmaxSlot : uint8_t { overwrite, accumulate, none };
enum class ScaleType : uint8_t { f32, bf16, e8m0 };

constexpr ElementType element_type(ScaleType type) {
  return std::array{ElementType::f32, ElementType::bf16, ElementType::e8m0}.at(
      static_cast<size_t>(type));
}

inline constexpr KeyName<Type> kOutType{"out.type"};
inline constexpr KeyName<Scaling> kScaling{"scaling"};
inline constexpr KeyName<AmaxSlot> kAmax{"amax"};

/// Any of the five formats, by default BF16. The caller says how it is drawn.
KeyMaker<Type> type_key(KeyName<Type> name);
KeyMaker<Type> fp8_key(KeyName<Type> name);
KeyPtr scaling_key();
KeyPtr scale_type_key(KeyName<ScaleType> name);
KeyPtr packing_key(KeyName<Packing> name);
KeyMaker<AmaxSlot> amax_key();
/// What the slot of this name held before the call, if the call adds to it.
std::optional<float> earlier_amax(const CallResult& result, const std::string& name);

/// For Questions.
inline const std::vector<std::string> kWideTypeNames{"bf16", "f16", "f32"};
inline const std::vector<std::string> kFp8TypeNames{"e4m3", "e5m2"};
inline const std::vector<std::string> kLayoutNames{"row", "col"};

}  // namespace fp8check::harness
