#include "ops/shared/product.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/domain.h"

namespace fp8check::harness {
namespace {

using reference::kBlock;

bool is_fast(const Case& c) { return value_or_default(c, kAccumulation) == Accumulation::fast; }

/// Whether the kernel has a switch for fast accumulation, which this call left off.
bool was_told_to_promote(const Domain& domain, const CallResult& result) {
  if (std::ranges::count(result.parameters, "fast") > 0) return true;
  if (result.spec.find(kAccumulation.name) == nullptr || has_block_scales(result.spec))
    return false;
  Case fast = result.spec;
  fast.set(kAccumulation, Accumulation::fast);
  return domain.terms_broken_by(fast).empty();
}

}  // namespace

Keys product_keys(const Keys& others) {
  Keys keys{size_key(kM, 16), size_key(kN, 16), size_key(kK, 32)};
  keys.insert(keys.end(), others.begin(), others.end());
  return keys;
}

KeyPtr product_out_type_key() {
  using enum Type;
  return type_key(kOutType).one_of({bf16, bf16, bf16, f16, f16, f32, f32, f32, e4m3, e5m2});
}

KeyPtr bias_key() {
  return choice_key(kBias, {"none", "e4m3", "e5m2", "bf16", "f16", "f32"})
      .drawn([](const Case& /*c*/, Random& random) {
        using enum Bias;
        return random.percent(50) ? none : random.pick({bf16, bf16, f16, f32, e4m3, e5m2});
      });
}

KeyPtr accumulation_key(int percent_fast) {
  return choice_key(kAccumulation, {"promoted", "fast"})
      .drawn([percent_fast](const Case& c, Random& random) {
        return !has_block_scales(c) && random.percent(percent_fast) ? Accumulation::fast
                                                                    : Accumulation::promoted;
      });
}

Objection fast_accumulation_of_blocks(const Case& c) {
  if (has_block_scales(c) && is_fast(c)) return "scaling=block needs accumulation=promoted";
  return std::nullopt;
}

std::optional<Type> bias_type(const Case& c) {
  if (c.find(kBias.name) == nullptr || c[kBias] == Bias::none) return std::nullopt;
  return static_cast<Type>(c.number(kBias.name) - 1);
}

void add_product_output(std::vector<TensorSpec>& tensors, const Case& c, int64_t m) {
  tensors.push_back({.name = "out",
                     .type = element_type(c[kOutType]),
                     .shape = {m, c[kN]},
                     .access = Access::output,
                     .freedom = kAnyLd,
                     .follows = kOutType.name});
  tensors.push_back({.name = "out_scale",
                     .is_present = is_fp8(c[kOutType]),
                     .offer = Offer::on_request,
                     .scales = ScaleSpec()});
}

void add_bias(std::vector<TensorSpec>& tensors, const Case& c) {
  const std::optional<Type> type = bias_type(c);
  tensors.push_back({.name = "bias",
                     .type = element_type(type.value_or(Type::f32)),
                     .shape = {c[kN]},
                     .is_present = type.has_value(),
                     .freedom = kAnyStride,
                     .follows = kBias.name,
                     .offer = Offer::optional});
  tensors.push_back({.name = "bias_scale",
                     .is_present = type && is_fp8(*type),
                     .offer = Offer::never,
                     .scales = ScaleSpec()});
}

void add_epilogue_values(Matrices& inputs, const Case& c) {
  const Pattern pattern = Pattern::of(c);
  if (is_fp8(c[kOutType])) inputs["out_scale"] = scale_values(pattern, Role::out_scale);
  const std::optional<Type> type = bias_type(c);
  if (type) inputs["bias"] = bias_values(pattern, *type, c[kN]);
  if (type && is_fp8(*type)) inputs["bias_scale"] = scale_values(pattern, Role::bias_scale);
  if (!accumulates(c)) return;
  Matrix& out = inputs["out"] = Matrix(c[kOutType], c[kM], c[kN]);
  for (int64_t row = 0; row < out.rows(); ++row) {
    const Matrix values = bias_values(pattern.fork(row), out.type(), out.cols());
    std::ranges::copy(values.bytes(), out.data() + row * std::ssize(values.bytes()));
  }
}

void set_epilogue(reference::GemmProblem& problem, const Matrices& inputs) {
  if (inputs.contains("bias")) problem.bias = inputs.at("bias");
  if (inputs.contains("out")) problem.bias = inputs.at("out").view().transposed();
  if (inputs.contains("bias_scale")) problem.bias_scale = inputs.at("bias_scale")(0, 0);
  if (inputs.contains("out_scale")) problem.out_scale = inputs.at("out_scale")(0, 0);
}

double product_work(int64_t m, int64_t n, int64_t k) {
  return in_whole_tiles(m, 64) * in_whole_tiles(n, 64) * in_whole_tiles(k, kBlock);
}

std::string describe_product_probe(const Case& c) {
  // Where there are groups, their rows stand for M.
  const Key& rows = c.find(kM.name) != nullptr ? *c.find(kM.name) : *c.operation().keys.front();
  return fmt::format("{}x{}x{}, {} scales{}", to_text(rows, c.value(rows.name)), c[kN], c[kK],
                     name_of_scaling(c), is_fast(c) ? ", fast" : "");
}

ProbingJudge make_product_judge(const std::shared_ptr<const Domain>& domain,
                                const std::string& held_to) {
  std::optional<reference::Arithmetic> declared;
  if (!held_to.empty()) declared = reference::parse_arithmetic(held_to);
  return [domain, declared](const CallResult& result, const Rerun& /*rerun*/) {
    Rules rules;
    // Block scales need a promotion in each block, so any other is meant for other cases.
    const int64_t depth = scale_depth(scale_specs(result.spec));
    if (declared && (depth == 0 || takes_block_scales(*declared, depth))) {
      for (const auto& [name, values] : result.outputs) rules.arithmetics[name] = *declared;
    }
    if (!is_fast(result.spec)) {
      const bool must_promote = rules.arithmetics.empty() && was_told_to_promote(*domain, result);
      rules.promotion = must_promote ? Promotion::required : Promotion::advised;
    }
    return Outcome{result.spec.operation().judge(result, rules)};
  };
}

std::vector<Case> revealing_probes(const Domain& domain, const std::string& settings,
                                   const std::vector<std::string>& variants,
                                   const std::array<const char*, 2>& shapes) {
  std::vector<Case> probes;
  for (const char* shape : shapes) {
    for (const std::string& variant : variants) {
      const Case wanted = with_settings(
          domain.defaults(), fmt::format("values=revealing {} {} {}", shape, settings, variant));
      const Case c = domain.nearest(wanted);
      const auto is_as_wanted = [&](const KeyName<int64_t> key) {
        return c.find(key.name) == nullptr || c[key] == wanted[key];
      };
      if (is_as_wanted({kScaling.name}) && is_as_wanted({kAccumulation.name})) probes.push_back(c);
    }
  }
  return probes;
}

Edges usual_product_edges() {
  return {
      {"m", {8, 16, 32, 64, 128}}, {"n", {8, 16, 32, 64, 128, 256}}, {"k", {16, 32, 64, 128, 512}}};
}

}  // namespace fp8check::harness
