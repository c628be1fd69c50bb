#include "ops/shared/operand_scales.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace fp8check::harness {
namespace {

using reference::kBlock;

constexpr int64_t kAll = ScaleSpec::kAll;

struct ScaleKind {
  const char* name;
  std::optional<ScaleSpec> spec;
};

/// The choices of `per`. The first leaves it to the key `scaling`.
constexpr std::array<ScaleKind, 8> kScaleKinds{{{"scaling", std::nullopt},
                                                {"none", std::nullopt},
                                                {"tensor", ScaleSpec{}},
                                                {"row", ScaleSpec{1}},
                                                {"1x128", ScaleSpec{1, kBlock}},
                                                {"128x128", ScaleSpec{kBlock, kBlock}},
                                                {"1x32", ScaleSpec{1, 32}},
                                                {"32x32", ScaleSpec{32, 32}}}};
using KindPair = std::array<size_t, 2>;
/// What each choice of `scaling` stands for.
constexpr std::array<KindPair, 3> kShorthands{{{2, 2}, {3, 3}, {4, 5}}};

constexpr std::array<KeyName<size_t>, 2> kPer{{{"scale_a.per"}, {"scale_b.per"}}};
constexpr std::array<KeyName<ScaleType>, 2> kDtypes{{{"scale_a.dtype"}, {"scale_b.dtype"}}};
constexpr std::array<KeyName<Packing>, 2> kPackings{{{"scale_a.packing"}, {"scale_b.packing"}}};

KindPair kinds_of(const Case& c) {
  KindPair kinds = kShorthands.at(static_cast<size_t>(value_or_default(c, kScaling)));
  for (const size_t side : {0, 1}) {
    if (const size_t own = value_or_default(c, kPer.at(side)); own != 0) kinds.at(side) = own;
  }
  return kinds;
}

/// One scale for each of `wanted`, which is no larger than what those that are given cover.
MatrixView spread_over(const MatrixView& operand, const std::optional<OperandScales>& given,
                       const ScaleSpec& wanted, Converted& owner) {
  if (given && format_in(given->spec.type) && given->spec.rows == wanted.rows &&
      given->spec.cols == wanted.cols) {
    return given->values;
  }
  const TensorSpec tensor{.name = "", .shape = wanted.shape_for({operand.rows, operand.cols})};
  Matrix spread(Type::f32, tensor.rows(), tensor.cols());
  for (int64_t row = 0; row < spread.rows(); ++row) {
    for (int64_t col = 0; col < spread.cols(); ++col) {
      spread.set(
          row, col,
          given ? given->spec.of_element(given->values, row * wanted.rows, col * wanted.cols) : 1);
    }
  }
  return *owner.emplace_back(std::make_shared<Matrix>(std::move(spread)));
}

}  // namespace

Keys operand_scale_keys() {
  std::vector<std::string> kinds;
  kinds.reserve(kScaleKinds.size());
  for (const ScaleKind& kind : kScaleKinds) kinds.emplace_back(kind.name);
  return {choice_key(kPer[0], kinds), scale_type_key(kDtypes[0]), packing_key(kPackings[0]),
          choice_key(kPer[1], kinds), scale_type_key(kDtypes[1]), packing_key(kPackings[1])};
}

std::set<std::string> operand_scale_key_names() {
  std::set<std::string> names;
  for (const KeyPtr& key : operand_scale_keys()) names.insert(key->name);
  return names;
}

std::vector<std::string> forms_of_scales(const std::string& name) {
  const KeyPtr types = scale_type_key(kDtypes[0]);
  std::vector<std::string> forms;
  for (const ScaleKind& kind : std::span(kScaleKinds).subspan(1)) {
    for (const std::string& type : types->choices)
      forms.push_back(fmt::format("{0}.per={1} {0}.dtype={2}", name, kind.name, type));
  }
  return forms;
}

ScalePair scale_specs(const Case& c) {
  const KindPair kinds = kinds_of(c);
  ScalePair specs;
  for (const size_t side : {0, 1}) {
    std::optional<ScaleSpec>& spec = specs.at(side) = kScaleKinds.at(kinds.at(side)).spec;
    if (!spec) continue;
    spec = spec->stored_as(element_type(value_or_default(c, kDtypes.at(side))),
                           value_or_default(c, kPackings.at(side)));
  }
  return specs;
}

int64_t scale_depth(const ScalePair& specs) {
  int64_t depth = 0;
  for (const std::optional<ScaleSpec>& spec : specs) {
    if (spec && spec->cols != kAll && (depth == 0 || spec->cols < depth)) depth = spec->cols;
  }
  return depth;
}

std::string name_of_scaling(const Case& c) {
  const KindPair kinds = kinds_of(c);
  const auto index = std::ranges::find(kShorthands, kinds) - kShorthands.begin();
  if (index < std::ssize(kShorthands)) return scaling_key()->choices.at(index);
  return std::string(kScaleKinds.at(kinds[0]).name) + "," + kScaleKinds.at(kinds[1]).name;
}

void normalize_scaling(Case& c) {
  if (c[kPer[0]] == 0 || c[kPer[1]] == 0) return;
  const auto is_by_rows = [](const auto& spec) { return spec && spec->rows != kAll; };
  c.set(kScaling, has_block_scales(c)                               ? Scaling::block
                  : std::ranges::any_of(scale_specs(c), is_by_rows) ? Scaling::row
                                                                    : Scaling::tensor);
}

Matrix operand_scale_values(const Pattern& pattern, Role role, const ScaleSpec& spec,
                            const Shape& operand) {
  const TensorSpec tensor{.name = "", .shape = spec.shape_for(operand)};
  Matrix wide = scale_values(pattern, role, tensor.rows(), tensor.cols());
  if (spec.type == ElementType::f32) return wide;
  Matrix narrow(carrier_of(spec.type), wide.rows(), wide.cols());
  for (int64_t row = 0; row < wide.rows(); ++row) {
    for (int64_t col = 0; col < wide.cols(); ++col) {
      // E8M0 is the exponent field of an F32.
      narrow.set_bits(row, col,
                      spec.type == ElementType::e8m0 ? wide.bits(row, col) >> 23 & 0xFF
                                                     : encode(narrow.type(), wide(row, col)));
    }
  }
  return narrow;
}

Converted set_scales(reference::GemmProblem& problem, const std::optional<OperandScales>& of_a,
                     const std::optional<OperandScales>& of_b) {
  const ScaleSpec a = of_a ? of_a->spec : ScaleSpec();
  const ScaleSpec b = of_b ? of_b->spec : ScaleSpec();
  const int64_t depth = scale_depth({a, b});
  Converted converted;
  problem.block_scales = depth != 0;
  if (!problem.block_scales) {
    if (of_a) problem.scale_a = spread_over(problem.a, of_a, a, converted);
    if (of_b) problem.scale_b = spread_over(problem.b, of_b, b, converted);
    return converted;
  }
  problem.block_depth = depth;
  problem.block_width = b.rows == kAll ? kBlock : b.rows;
  problem.scale_a = spread_over(problem.a, of_a, {1, depth}, converted);
  problem.scale_b = spread_over(problem.b, of_b, {problem.block_width, depth}, converted);
  return converted;
}

}  // namespace fp8check::harness
