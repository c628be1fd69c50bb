#include "ops/batched_gemm/batched_gemm.h"

#include <algorithm>

#include "ops/batched_gemm/judge.h"
#include "ops/batched_gemm/result_file.h"
#include "ops/gemm/gemm.h"
#include "ops/gemm/grouped_subjects.h"

namespace fp8check::harness {
namespace {

constexpr KeyName<int64_t> kBatch{"batch"};
/// Every item has the same scales, which then have no batch dimension.
constexpr KeyName<bool> kSharedScales{"shared_scales"};

Keys batch_keys() {
  Keys keys = product_keys({fp8_key(kAType), fp8_key(kBType), product_out_type_key(), scaling_key(),
                            flag_key(kSharedScales).sometimes(25, true), accumulation_key(40)});
  keys.insert(keys.begin(),
              size_key(kBatch, 2).one_of({0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5, 8, 17}));
  return with_operand_scales(keys);
}

std::vector<TensorSpec> batch_tensors(const Case& c) {
  std::vector<TensorSpec> tensors = gemm_operands(c, c[kM]);
  add_product_output(tensors, c, c[kM]);
  for (TensorSpec& tensor : tensors) {
    if (tensor.name == "out_scale" || (tensor.scales && c[kSharedScales])) continue;
    tensor.shape = {c[kBatch], tensor.rows(), tensor.cols()};
  }
  return tensors;
}

/// An item's numbers do not depend on how many follow it, so shrinking keeps them.
Matrices batch_inputs(const Case& c) {
  std::vector<Matrices> items;
  for (int64_t i = 0; i < std::max<int64_t>(c[kBatch], 1); ++i) {
    items.push_back(gemm_operand_values(c, c[kM], Pattern::of(c).fork(i)));
  }
  Matrices inputs;
  for (const TensorSpec& tensor : batch_tensors(c)) {
    if (!items.front().contains(tensor.name)) continue;
    Matrix& all = inputs[tensor.name] =
        Matrix(carrier_of(tensor.type), tensor.items() * tensor.rows(), tensor.cols());
    std::byte* next = all.data();
    for (int64_t i = 0; i < tensor.items(); ++i) {
      next = std::ranges::copy(items[i].at(tensor.name).bytes(), next).out;
    }
  }
  add_epilogue_values(inputs, c);
  return inputs;
}

Judgement judge_batch_call(const CallResult& result, const Rules& rules) {
  const Case& c = result.spec;
  if (c[kBatch] == 0) return {};
  const auto item_of = [&](const MatrixView& items, int64_t index) {
    const int64_t rows = items.rows / c[kBatch];
    return items.select_rows(index * rows, rows);
  };
  const auto problem_of = [&](int64_t index) {
    return gemm_problem(c, result.inputs, [&](std::string_view name, const MatrixView& whole) {
      return name.starts_with("scale") && c[kSharedScales] ? whole : item_of(whole, index);
    });
  };
  ProductResult all = problem_of(0).with_output(item_of(result.outputs.at("out"), 0));
  all.batch = c[kBatch];
  for (int64_t i = 0; i < all.batch && !c[kSharedScales]; ++i) {
    const OwningProblem item = problem_of(i);
    all.item_scales.push_back({item.scale_a, item.scale_b});
    std::ranges::copy(item.converted, back_inserter(all.converted));
  }
  return judge_batch(all, rules.arithmetic_of("out"), rules.promotion);
}

Interface batch_interface() {
  Interface interface = interface_without_a_bias();
  // A function that indexes its scales by item would misread shared ones, and not refuse them.
  interface.usual += " shared_scales=no";
  interface.questions.start += " batch=3";
  interface.probes = [](const Domain& domain) {
    return revealing_probes(domain, "out.type=f32",
                            {"", "accumulation=fast", "scaling=row", "scaling=block"});
  };
  return interface;
}

/// As batch, m, n and k. DeepSeek-V3's attention has a product for each head.
std::vector<SizeGroup> batch_sizes(bool is_gpu) {
  std::vector<Shape> heads{{16, 1, 512, 128}, {16, 16, 128, 512}};
  if (is_gpu) heads.insert(heads.end(), {{128, 7, 512, 128}, {128, 131, 128, 512}});
  return {{"several waves", {{is_gpu ? 24 : 5, 400, 528, 144}}}, {"a model's shapes", heads}};
}

double batch_work(const Case& c) {
  return in_whole_tiles(c[kBatch], 1) * product_work(c[kM], c[kN], c[kK]);
}

}  // namespace

Module batched_gemm_module() {
  static const Operation operation = with_derived_keys({.name = "batched_gemm",
                                                        .keys = batch_keys(),
                                                        .objection = fast_accumulation_of_blocks,
                                                        .tensors = batch_tensors,
                                                        .inputs = batch_inputs,
                                                        .judge = judge_batch_call,
                                                        .work = batch_work,
                                                        .tail = kLastKTile,
                                                        .production_sizes = batch_sizes,
                                                        .describe_probe = describe_product_probe,
                                                        .interface = batch_interface(),
                                                        .read_result = read_stored_batch});
  return {.operation = &operation,
          .subjects = std::bind_front(grouped_subjects, std::cref(operation), "batched", "m"),
          .benchmarks = {{"batched", "batch=128 m=128 n=512 k=128"},
                         {"batched", "batch=8 m=512 n=1024 k=1024 scaling=row"}},
          .make_peer = [](Trial& ours) { return dense_peer(ours, "m"); },
          .conventional_shapes = {"batch=2 m=128 n=128 k=128", "batch=4 m=64 n=128 k=256"}};
}

}  // namespace fp8check::harness
