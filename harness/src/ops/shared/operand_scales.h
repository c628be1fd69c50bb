// The scales of a product's two operands, each of a kind and a type of its own.
#pragma once

#include <set>

#include "fp8check/reference/gemm.h"
#include "ops/shared/keys.h"
#include "ops/shared/values.h"

namespace fp8check::harness {

/// `scale_a.per`, `.dtype` and `.packing`, and the same for B. Only a domain or a subject's
/// steering makes cases set them.
Keys operand_scale_keys();
std::set<std::string> operand_scale_key_names();
/// The settings for each kind and type of the scales of that name, the coarsest first.
std::vector<std::string> forms_of_scales(const std::string& name);
inline constexpr const char* kUsualOperandScales =
    "scale_?.per=scaling scale_?.dtype=f32 scale_?.packing=none";

/// Of `a` and of `b`. An operand may have none.
using ScalePair = std::array<std::optional<ScaleSpec>, 2>;
ScalePair scale_specs(const Case& c);
/// The values of K that share their scales in both operands, or zero if all do.
int64_t scale_depth(const ScalePair& specs);
inline bool has_block_scales(const Case& c) { return scale_depth(scale_specs(c)) != 0; }

/// "tensor", "row" or "block" for those three pairs, and otherwise such as "row,1x128".
std::string name_of_scaling(const Case& c);
/// Where neither operand follows `scaling`, sets that to the nearest of its three pairs.
void normalize_scaling(Case& c);

/// For an operand of that many rows and columns.
Matrix operand_scale_values(const Pattern& pattern, Role role, const ScaleSpec& spec,
                            const Shape& operand);

struct OperandScales {
  ScaleSpec spec;
  MatrixView values;
};

using Converted = std::vector<std::shared_ptr<const Matrix>>;

/// Gives them to a problem that has its operands, in the form that the reference takes. The problem
/// views what is returned.
[[nodiscard]] Converted set_scales(reference::GemmProblem& problem,
                                   const std::optional<OperandScales>& of_a,
                                   const std::optional<OperandScales>& of_b);

}  // namespace fp8check::harness
