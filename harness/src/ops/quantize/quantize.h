// The operations `quantize` and `amax`. An amax case is a quantize case with no cast.
#pragma once

#include "fp8check/kernels/quantize.h"
#include "fp8check/reference/quantize.h"
#include "ops/module.h"
#include "ops/shared/keys.h"

namespace fp8check::harness {

enum class ScaleSource : uint8_t { given, current, delayed };
enum class BlockShape : uint8_t { row_of_128, square_of_128, row_of_32, square_of_32 };
/// `needed` finds the delayed scale at its floor, and `idle` does not.
enum class WarmStart : uint8_t { no, idle, needed };
enum class Transpose : uint8_t { none, also, only };

inline constexpr KeyName<int64_t> kRows{"rows"};
inline constexpr KeyName<int64_t> kCols{"cols"};
inline constexpr KeyName<Type> kXType{"x.type"};
inline constexpr KeyName<Transpose> kTranspose{"transpose"};
inline constexpr KeyName<BlockShape> kBlockShape{"block"};
inline constexpr KeyName<ScaleSource> kScaleSource{"scale"};
inline constexpr KeyName<int> kMargin{"margin"};
inline constexpr KeyName<int> kHistory{"history"};
inline constexpr KeyName<uint32_t> kPosition{"position"};
inline constexpr KeyName<WarmStart> kWarmStart{"warm_start"};
inline constexpr KeyName<ScaleType> kScaleType{"scale.dtype"};
inline constexpr KeyName<Packing> kScalePacking{"scale.packing"};
/// The tensor of scales has its sides rounded up to these, and the kernel fills that padding.
inline constexpr KeyName<int64_t> kScaleRowMultiple{"scale.row_multiple"};
inline constexpr KeyName<int64_t> kScaleColMultiple{"scale.col_multiple"};

inline constexpr const char* kUsualQuantizerOutputs =
    "transpose=none block=1x128,128x128 scale.dtype=f32 scale.packing=none scale.*_multiple=1";

const Operation& quantize_operation();
const Operation& amax_operation();
Module quantize_module();
Module amax_module();

/// Only a domain makes cases have blocks of 32.
KeyPtr block_shape_key();

inline bool casts(const Case& c) { return &c.operation() == &quantize_operation(); }
/// Of a quantize case. Blocks of 32 count as those of 128.
kernels::ScaleMode scale_mode(const Case& c);
reference::GroupShape group_shape(const Case& c);
ScaleSpec scale_spec(const Case& c);

/// The inputs of a case, with ties and limits placed for `scale`, which is also the one that it is
/// given or that delayed scaling starts from.
Matrices quantize_inputs(const Case& c, float scale);

/// A DelayedState is a tensor of its words, in the order of its members.
Matrix words_of(const kernels::DelayedState& state);
kernels::DelayedState delayed_state_in(const MatrixView& words);

/// The right bits of every output.
Matrices expected_outputs(const Case& c, const Matrices& inputs,
                          const reference::Convention& convention);

}  // namespace fp8check::harness
