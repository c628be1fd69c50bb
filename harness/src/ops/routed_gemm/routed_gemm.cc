#include "ops/routed_gemm/routed_gemm.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/errors.h"
#include "model/file_as_case.h"
#include "ops/gemm/gemm.h"
#include "ops/grouped_gemm/judge.h"

namespace fp8check::harness {
namespace {

constexpr KeyName<int64_t> kExperts{"experts"};
constexpr KeyName<int64_t> kTopK{"top_k"};
/// Nearly every token picks among the same few experts.
constexpr KeyName<bool> kSkewed{"skewed"};
constexpr KeyName<bool> kWeighted{"weighted"};

constexpr int64_t kMaxTopK = 16;

Keys routed_keys() {
  // Sizes are drawn first, and every element is computed.
  const auto draw_experts = [](const Case& c, Random& random) {
    const int64_t affordable = std::max<int64_t>(500'000 / std::max<int64_t>(c[kN] * c[kK], 1), 3);
    return std::min(random.pick<int64_t>({1, 2, 3, 4, 4, 8, 8, 9, 33, 64, 129}), affordable);
  };
  const auto draw_top_k = [](const Case& c, Random& random) {
    const int64_t affordable = product_work(c[kM], c[kN], c[kK]) > 1e8 ? 2 : kMaxTopK;
    return std::min({random.pick<int64_t>({1, 2, 2, 3, 6, 8}), c[kExperts], affordable});
  };
  return with_operand_scales(
      product_keys({number_key(kExperts, 1, kMaxGroups).by_default(1).drawn(draw_experts),
                    number_key(kTopK, 1, kMaxTopK).by_default(1).drawn(draw_top_k),
                    flag_key(kSkewed).in_role(Key::Role::harness).sometimes(30, true),
                    flag_key(kWeighted).sometimes(50, true), fp8_key(kAType), fp8_key(kBType),
                    product_out_type_key(), scaling_key(), accumulation_key(40)}));
}

Objection routed_objection(const Case& c) {
  if (c[kTopK] > c[kExperts]) return "top_k must be at most experts";
  if (scale_specs(c)[0].value_or(ScaleSpec()).rows > 1) {
    return "tokens are routed one by one, so no scale_a may cover several rows";
  }
  if (c[kWeighted] && c[kScales] == ScaleValues::extreme) {
    return "weighted=yes takes no scales=extreme, under which the order of factors matters";
  }
  return fast_accumulation_of_blocks(c);
}

std::vector<TensorSpec> routed_tensors(const Case& c) {
  std::vector<TensorSpec> tensors = gemm_operands(c, c[kM]);
  add_product_output(tensors, c, c[kM]);
  for (TensorSpec& tensor : tensors) {
    if (tensor.name == "out") tensor.shape = {c[kM], c[kTopK], c[kN]};
    if (tensor.name.ends_with('b')) tensor.shape = {c[kExperts], tensor.rows(), tensor.cols()};
  }
  const Shape routes{c[kM], c[kTopK]};
  tensors.push_back(
      {.name = "topk_ids", .type = ElementType::i32, .shape = routes, .follows = kTopK.name});
  tensors.push_back({.name = "topk_weights",
                     .shape = routes,
                     .is_present = c[kWeighted],
                     .follows = kWeighted.name,
                     .offer = Offer::on_request});
  return tensors;
}

/// A token's experts all differ, and do not depend on how many tokens follow it.
Matrix draw_routes(const Case& c) {
  const Random stream = Random(c[kSeed]).fork("routes");
  const int64_t experts = c[kExperts];
  const int64_t favourite = stream.fork("favourite").between(0, experts - 1);
  Matrix ids(carrier_of(ElementType::i32), c[kM], c[kTopK]);
  for (int64_t token = 0; token < ids.rows(); ++token) {
    Random random = stream.fork(token);
    const bool follows_the_crowd = c[kSkewed] && random.percent(95);
    std::vector<int64_t> left(follows_the_crowd ? std::min(ids.cols() + 1, experts) : experts);
    std::iota(left.begin(), left.end(), favourite);
    for (int64_t slot = 0; slot < ids.cols(); ++slot) {
      std::swap(left[slot], left[random.between(slot, std::ssize(left) - 1)]);
      ids.set_bits(token, slot, left[slot] % experts);
    }
  }
  return ids;
}

/// Powers of two, which give the same bits wherever a kernel multiplies by them.
Matrix draw_routing_weights(const Case& c) {
  Matrix weights(Type::f32, c[kM], c[kTopK]);
  for (int64_t token = 0; token < weights.rows(); ++token) {
    Random random = Random(c[kSeed]).fork("weights").fork(token);
    for (int64_t slot = 0; slot < weights.cols(); ++slot) {
      weights.set(token, slot, std::ldexp(1.0F, static_cast<int>(random.between(-7, -1))));
    }
  }
  return weights;
}

Matrices routed_inputs(const Case& c) {
  Matrices inputs = gemm_operand_values(c, c[kM], Pattern::of(c));
  for (int64_t expert = 0; expert < c[kExperts]; ++expert) {
    for (const auto& [name, item] : gemm_operand_values(c, 0, Pattern::of(c).fork(expert))) {
      if (!name.ends_with('b')) continue;
      Matrix& all = inputs.at(name);
      if (expert == 0) all = Matrix(item.type(), c[kExperts] * item.rows(), item.cols());
      std::ranges::copy(item.bytes(), all.data() + expert * std::ssize(item.bytes()));
    }
  }
  inputs["topk_ids"] = draw_routes(c);
  if (c[kWeighted]) inputs["topk_weights"] = draw_routing_weights(c);
  add_epilogue_values(inputs, c);
  return inputs;
}

/// `routes` count through `topk_ids`, as the rows of `out` do.
GroupResult gather(const CallResult& result, int64_t expert, const std::vector<int64_t>& routes) {
  const Case& c = result.spec;
  const int64_t top_k = c[kTopK];
  Converted gathered;
  const auto rows_of = [&](const MatrixView& whole, int64_t routes_per_row) {
    Matrix rows(whole.type, std::ssize(routes), whole.cols);
    for (int64_t row = 0; row < rows.rows(); ++row) {
      for (int64_t col = 0; col < rows.cols(); ++col) {
        rows.set_bits(row, col, whole.bits(routes[row] / routes_per_row, col));
      }
    }
    return gathered.emplace_back(std::make_shared<Matrix>(std::move(rows)))->view();
  };
  const bool has_one_scale_a = scale_specs(c)[0].value_or(ScaleSpec()).rows == ScaleSpec::kAll;
  OwningProblem problem =
      gemm_problem(c, result.inputs, [&](std::string_view name, const MatrixView& whole) {
        const int64_t rows = whole.rows / c[kExperts];
        if (name.ends_with('b')) return whole.select_rows(expert * rows, rows);
        return name == "scale_a" && has_one_scale_a ? whole : rows_of(whole, top_k);
      });
  if (c[kWeighted]) {
    const Matrix& weights = result.inputs.at("topk_weights");
    Matrix scales(Type::f32, problem.m(), problem.block_scales ? problem.scale_a->cols : 1);
    for (int64_t row = 0; row < scales.rows(); ++row) {
      const float weight = weights(routes[row] / top_k, routes[row] % top_k);
      for (int64_t block = 0; block < scales.cols(); ++block) {
        scales.set(row, block, problem.scale_a_at(row, block) * weight);
      }
    }
    problem.scale_a = *gathered.emplace_back(std::make_shared<Matrix>(std::move(scales)));
  }
  const MatrixView out = rows_of(result.outputs.at("out"), 1);
  std::ranges::copy(gathered, back_inserter(problem.converted));

  constexpr size_t kNamedRows = 4;
  std::vector<std::string> names;
  for (const int64_t route : std::span(routes).first(std::min(routes.size(), kNamedRows))) {
    names.push_back(fmt::format("out[{},{}]", route / top_k, route % top_k));
  }
  return {problem.with_output(out),
          fmt::format("those routed to that expert, {}{}", fmt::join(names, ", "),
                      routes.size() > kNamedRows ? " and so on" : "")};
}

Judgement judge_routed_call(const CallResult& result, const Rules& rules) {
  const Matrix& ids = result.inputs.at("topk_ids");
  const int64_t experts = result.spec[kExperts];
  std::vector<std::vector<int64_t>> routes(experts);
  for (int64_t route = 0; route < ids.rows() * ids.cols(); ++route) {
    const int64_t expert = ids.bits(route / ids.cols(), route % ids.cols());
    // Only a guess at a misread stride can find other numbers there.
    if (expert >= experts) return {Verdict::wrong};
    routes[expert].push_back(route);
  }
  std::vector<GroupResult> groups;
  groups.reserve(experts);
  for (int64_t expert = 0; expert < experts; ++expert) {
    groups.push_back(gather(result, expert, routes[expert]));
  }
  return judge_groups(groups, rules.arithmetic_of("out"), rules.promotion, result.purpose);
}

void vet_routes(int64_t experts, const Matrices& inputs) {
  const Matrix& ids = inputs.at("topk_ids");
  for (int64_t token = 0; token < ids.rows(); ++token) {
    for (int64_t slot = 0; slot < ids.cols(); ++slot) {
      if (const uint32_t id = ids.bits(token, slot); id >= experts) {
        throw InputError(fmt::format("topk_ids[{},{}] is {} but must be from 0 to {}", token, slot,
                                     static_cast<int32_t>(id), experts - 1));
      }
      if (!inputs.contains("topk_weights")) continue;
      int exponent = 0;
      const float weight = inputs.at("topk_weights")(token, slot);
      if (std::frexp(weight, &exponent) == 0.5F) continue;
      throw InputError(
          fmt::format("topk_weights[{},{}] is {} but must be a power of two, since the bits would "
                      "else depend on where a kernel applies it",
                      token, slot, weight));
    }
  }
}

std::optional<StoredResult> read_stored_routes(const Safetensors& file,
                                               const std::string& held_to) {
  const auto b = file.tensors.find("b");
  if (!file.tensors.contains("topk_ids") || b == file.tensors.end() ||
      b->second.shape.size() != 3) {
    return std::nullopt;
  }
  FileAsCase stored(*routed_gemm_module().operation, file);
  const Shape& routes = stored.shape_of("topk_ids", 2, "[M,top_k]");
  const Shape& experts = b->second.shape;
  stored.set(fmt::format("m={} top_k={} experts={} n={} k={}", routes[0], routes[1], experts[0],
                         experts[1], experts[2]));
  for (const std::string name : {"a", "b", "out"}) stored.choose_by(name, name + ".type");
  stored.choose_by("topk_weights", kWeighted.name);
  for (const char* name : {"scale_a", "scale_b"}) stored.choose_by(name, forms_of_scales(name));
  Rules rules{.promotion = Promotion::advised};
  if (!held_to.empty()) rules.arithmetics["out"] = reference::parse_arithmetic(held_to);
  return stored.judged_by(
      [rules](const CallResult& result) { return judge_routed_call(result, rules); },
      std::bind_front(vet_routes, experts[0]));
}

Interface routed_interface() {
  Interface interface = interface_without_a_bias();
  interface.usual += " weighted=no";
  interface.terms_if_named["topk_weights"] = "weighted=no,yes";
  interface.questions.start += " experts=5 top_k=2";
  interface.probes = [](const Domain& domain) {
    return revealing_probes(domain, "out.type=f32 experts=2 top_k=2",
                            {"", "accumulation=fast", "scaling=row", "scaling=block"});
  };
  return interface;
}

/// As m, n and k: the experts of DeepSeek-V3 on eight GPUs, and of Qwen3-30B.
std::vector<SizeGroup> routed_sizes(bool is_gpu) {
  std::vector<Shape> experts{{7, 512, 7168}, {33, 2048, 768}};
  if (is_gpu) experts.insert(experts.end(), {{513, 7168, 256}, {129, 1536, 2048}});
  return {{"several waves", {{is_gpu ? 4112 : 1040, 1040, 144}}}, {"a model's shapes", experts}};
}

double routed_work(const Case& c) {
  const int64_t rows = reference::ceil_div(c[kM] * c[kTopK], c[kExperts]);
  return static_cast<double>(c[kExperts]) * product_work(rows, c[kN], c[kK]);
}

}  // namespace

Module routed_gemm_module() {
  static const Operation operation = with_derived_keys(
      {.name = "routed_gemm",
       .keys = routed_keys(),
       .objection = routed_objection,
       .tensors = routed_tensors,
       .inputs = routed_inputs,
       .judge = judge_routed_call,
       .work = routed_work,
       .tail = kLastKTile,
       .production_sizes = routed_sizes,
       .classes = {{"experts", "over 32", [](const Case& c) { return c[kExperts] > 32; }},
                   {"experts", "more than routes",
                    [](const Case& c) { return c[kExperts] > c[kM] * c[kTopK]; }},
                   {"experts", "all for each token",
                    [](const Case& c) { return c[kTopK] > 1 && c[kTopK] == c[kExperts]; }}},
       .describe_probe = describe_product_probe,
       .interface = routed_interface(),
       .read_result = read_stored_routes});
  return {.operation = &operation};
}

}  // namespace fp8check::harness
