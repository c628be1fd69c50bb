#include "ops/grouped_gemm/grouped_gemm.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "model/generate.h"
#include "ops/gemm/gemm.h"
#include "ops/gemm/grouped_subjects.h"
#include "ops/grouped_gemm/judge.h"
#include "ops/grouped_gemm/result_file.h"

namespace fp8check::harness {
namespace {

enum class Grouping : uint8_t { offsets, masked };

constexpr KeyName<Value> kGroupM{"group_m"};
constexpr KeyName<Grouping> kGrouping{"grouping"};
/// Masked groups all have room for the largest one, and for this many rows more.
constexpr KeyName<int64_t> kSpareM{"spare_m"};
/// That room is then rounded up to a multiple of this.
constexpr KeyName<int64_t> kMMultiple{"m_multiple"};

/// With these, an offset fits its 32 bits.
constexpr int64_t kMaxGroupRows = 1 << 18;

bool is_masked(const Case& c) { return c[kGrouping] == Grouping::masked; }

/// The rows of `a` or, if it is masked, of each of its items.
int64_t rows_of(const Case& c) {
  const Value sizes = c[kGroupM];
  return is_masked(c) ? round_up(std::ranges::max(sizes) + c[kSpareM], c[kMMultiple])
                      : std::reduce(sizes.begin(), sizes.end());
}

int64_t draw_group_size(Random& random) {
  const int64_t kind = random.between(0, 99);
  if (kind < 20) return 0;
  if (kind < 32) return 1;
  if (kind < 55) return random.between(2, 40);
  const int64_t edge = random.pick(usual_product_edges().at("m"));
  const int64_t multiple = random.pick({1, 1, 1, 2, 3});
  return edge * multiple + random.pick({-1, 0, 0, 1});
}

Value draw_group_sizes(const Case& c, Random& random) {
  Value sizes(random.pick({1, 2, 2, 3, 3, 4, 4, 5, 8, 9}));
  std::ranges::generate(sizes, [&] { return draw_group_size(random); });
  // Many experts, of which a few take most of the tokens.
  if (random.percent(8)) {
    Value many(random.pick({33, 64, 65, 129}));
    std::ranges::generate(many, [&] { return random.pick({0, 0, 0, 1, 1, 2, 5}); });
    many[random.between(0, std::ssize(many) - 1)] = sizes.front();
    sizes = many;
  }
  // Production sizes come with their N and K, and every element is computed.
  constexpr double kMostWork = 4e9;
  constexpr double kMostOutputs = 2e7;
  const auto is_costly = [&] {
    const int64_t rows = std::ssize(sizes) * std::max<int64_t>(std::ranges::max(sizes), 64);
    return product_work(rows, c[kN], c[kK]) > kMostWork ||
           static_cast<double>(rows) * static_cast<double>(c[kN]) > kMostOutputs;
  };
  while (sizes.size() > 2 && is_costly()) sizes.pop_back();
  return sizes;
}

Keys grouped_keys() {
  const auto draw_spare = [](const Case& c, Random& random) {
    const int64_t largest = std::ranges::max(c[kGroupM]);
    return is_masked(c) ? random.pick<int64_t>({0, 1, 16, round_up(largest, 128) - largest}) : 0;
  };
  return with_operand_scales(
      {list_key(kGroupM, 0, kMaxGroupRows)
           .in_role(Key::Role::size)
           .by_default({16, 16})
           .only_in_a_tensor()
           .drawn(draw_group_sizes),
       size_key(kN, 16), size_key(kK, 32),
       choice_key(kGrouping, {"offsets", "masked"}).sometimes(50, Grouping::masked),
       number_key(kSpareM, 0, kMaxGroupRows).only_in_a_tensor().drawn(draw_spare),
       number_key(kMMultiple, 1, 1024).by_default(1).only_in_a_tensor(), fp8_key(kAType),
       fp8_key(kBType), product_out_type_key(), scaling_key(), accumulation_key(40)});
}

Objection grouped_objection(const Case& c) {
  if (std::ssize(c[kGroupM]) > kMaxGroups) {
    return fmt::format("group_m lists more than the limit of {} groups", kMaxGroups);
  }
  if (const auto of_a = scale_specs(c)[0]; of_a && of_a->rows > 1 && !is_masked(c)) {
    return "grouping=offsets takes no scale_a that covers several rows, as a block would span "
           "groups";
  }
  return fast_accumulation_of_blocks(c);
}

std::vector<TensorSpec> grouped_tensors(const Case& c) {
  const Value sizes = c[kGroupM];
  const int64_t rows = rows_of(c);
  std::vector<TensorSpec> tensors = gemm_operands(c, rows);
  add_product_output(tensors, c, rows);
  for (TensorSpec& tensor : tensors) {
    const bool is_of_b = tensor.name == "b" || tensor.name == "scale_b";
    tensor.freedom.gap = tensor.freedom.ld;
    if (tensor.name == "out_scale" || !(is_of_b || is_masked(c))) continue;
    tensor.shape = {std::ssize(sizes), tensor.rows(), tensor.cols()};
    if (tensor.name != "out") continue;
    tensor.duty = [sizes, rows](int64_t row, int64_t /*col*/) {
      return row % rows < sizes[row / rows] ? Duty::defined : Duty::unspecified;
    };
  }
  for (const bool masked : {false, true}) {
    tensors.push_back({.name = masked ? "counts" : "offsets",
                       .type = ElementType::i32,
                       .shape = {std::ssize(sizes)},
                       .is_present = masked == is_masked(c),
                       .follows = kGrouping.name,
                       .offer = Offer::optional});
  }
  return tensors;
}

Matrices grouped_inputs(const Case& c) {
  const Value sizes = c[kGroupM];
  Matrices inputs;
  std::map<std::string, int64_t> filled;
  for (const TensorSpec& tensor : grouped_tensors(c)) {
    if (tensor.access != Access::input || !tensor.is_present) continue;
    inputs[tensor.name] =
        Matrix(carrier_of(tensor.type), tensor.items() * tensor.rows(), tensor.cols());
  }
  for (int64_t group = 0, end = 0; group < std::ssize(sizes); ++group) {
    const int64_t rows = is_masked(c) ? rows_of(c) : sizes[group];
    for (const auto& [name, values] : gemm_operand_values(c, rows, Pattern::of(c).fork(group))) {
      Matrix& all = inputs.at(name);
      // Groups by offsets share the first one's scalar `scale_a`.
      if (filled[name] == std::ssize(all.bytes())) continue;
      std::ranges::copy(values.bytes(), all.data() + filled[name]);
      filled[name] += std::ssize(values.bytes());
    }
    end += sizes[group];
    if (is_masked(c)) {
      inputs.at("counts").set_bits(group, 0, sizes[group]);
    } else {
      inputs.at("offsets").set_bits(group, 0, end);
    }
  }
  add_epilogue_values(inputs, c);
  return inputs;
}

Judgement judge_grouped_call(const CallResult& result, const Rules& rules) {
  const Case& c = result.spec;
  const Value sizes = c[kGroupM];
  const bool has_one_scale_a = scale_specs(c)[0].value_or(ScaleSpec()).rows == ScaleSpec::kAll;
  std::vector<GroupResult> groups;
  for (int64_t group = 0, first = 0; group < std::ssize(sizes); first += sizes[group++]) {
    const PartOf part_of = [&](std::string_view name, const MatrixView& whole) {
      const int64_t rows = whole.rows / std::ssize(sizes);
      if (is_masked(c) || name.ends_with('b')) return whole.select_rows(group * rows, rows);
      return name == "scale_a" && has_one_scale_a ? whole : whole.select_rows(first, sizes[group]);
    };
    const ProductResult item = gemm_problem(c, result.inputs, part_of)
                                   .with_output(part_of("out", result.outputs.at("out")));
    const int64_t step = sizes[group] > 16 ? result.row_step : 1;
    groups.push_back({item.select_rows(0, reference::ceil_div(sizes[group], step), step),
                      rows_from(is_masked(c) ? 0 : first)});
  }
  return judge_groups(groups, rules.arithmetic_of("out"), rules.promotion, result.purpose);
}

Interface grouped_interface() {
  Interface interface = interface_without_a_bias();
  interface.edges["group_m"] = interface.edges.extract("m").mapped();
  Questions& questions = interface.questions;
  questions.start = "group_m=128,256,128 n=640 k=384 values=exact scales=pow2";
  for (std::vector<Questions::Variant>* variants :
       {&questions.variants, &questions.rare_variants}) {
    for (const Questions::Variant& variant : std::exchange(*variants, {})) {
      for (const char* grouping : {"grouping=offsets ", "grouping=masked "}) {
        variants->push_back({grouping + variant.settings, variant.further_terms});
      }
    }
  }
  interface.terms_unless_named = {{"offsets", "grouping=masked"}, {"counts", "grouping=offsets"}};
  interface.variant_keys.emplace_back(kGrouping.name);
  interface.probes = [](const Domain& domain) {
    return revealing_probes(domain, "out.type=f32",
                            {"", "accumulation=fast", "scaling=row", "scaling=block"},
                            {"group_m=128,128 n=128 k=1024", "group_m=16,16 n=32 k=4096"});
  };
  return interface;
}

/// As n and k: the experts of DeepSeek-V3 on eight GPUs and of Qwen3-30B, and of Mixtral on eight.
std::vector<SizeGroup> expert_sizes(bool is_gpu) {
  std::vector<Shape> experts{{512, 7168}, {2048, 768}};
  if (is_gpu)
    experts.insert(experts.end(), {{7168, 256}, {1536, 2048}, {3584, 4096}, {4096, 1792}});
  return {{"several waves", {{is_gpu ? 16400 : 4112, 144}}}, {"a model's shapes", experts}};
}

double grouped_work(const Case& c) {
  double work = 0;
  for (const int64_t rows : c[kGroupM]) {
    work += product_work(is_masked(c) ? rows_of(c) : rows, c[kN], c[kK]);
  }
  return work;
}

std::vector<CaseClass> grouping_classes() {
  const auto of_sizes = [](const char* name, bool (*holds)(const Value&)) {
    return CaseClass{"groups", name, [holds](const Case& c) { return holds(c[kGroupM]); }};
  };
  return {
      of_sizes("one", [](const Value& m) { return m.size() == 1; }),
      of_sizes("over 32", [](const Value& m) { return m.size() > 32; }),
      of_sizes("the first empty", [](const Value& m) { return m.front() == 0 && m.back() > 0; }),
      of_sizes("the last empty", [](const Value& m) { return m.back() == 0 && m.front() > 0; }),
      of_sizes("two empty in a row", [](const Value& m) {
        return std::search_n(m.begin(), m.end(), 2, 0) != m.end() && m.back() > 0;
      })};
}

/// Our kernels read the sizes 256 at a time, and no generated case has so many.
std::vector<Subject> subjects_with_probes(const Operation& operation, KernelSource kernels) {
  Value sizes(520);
  for (const int group : {0, 31, 32, 255, 256, 300, 519}) sizes[group] = 1 + group % 5;
  std::vector<Subject> subjects = grouped_subjects(operation, "grouped", "group_m", kernels);
  for (Subject& subject : subjects) {
    for (const char* grouping : {"grouping=offsets n=8 k=16", "grouping=masked n=8 k=16"}) {
      subject.probes.emplace_back(with_settings(subject.default_case(), grouping))
          .set(kGroupM, sizes);
    }
  }
  return subjects;
}

/// DeepSeek-V3's experts, in prefill and in decode.
std::vector<Benchmark> grouped_benchmarks() {
  std::vector<Benchmark> all;
  const auto add = [&](int groups, int rows, const char* settings) {
    for (const char* weights : {"n=4096 k=7168", "n=7168 k=2048"}) {
      all.push_back(
          {"grouped", fmt::format("group_m={} {} scaling=block {}",
                                  fmt::join(std::vector(groups, rows), ","), weights, settings)});
    }
  };
  add(8, 1024, "");
  add(16, 32, "grouping=masked");
  return all;
}

}  // namespace

Module grouped_gemm_module() {
  static const Operation operation = with_derived_keys({.name = "grouped_gemm",
                                                        .keys = grouped_keys(),
                                                        .objection = grouped_objection,
                                                        .tensors = grouped_tensors,
                                                        .inputs = grouped_inputs,
                                                        .judge = judge_grouped_call,
                                                        .work = grouped_work,
                                                        .tail = kLastKTile,
                                                        .production_sizes = expert_sizes,
                                                        .classes = grouping_classes(),
                                                        .describe_probe = describe_product_probe,
                                                        .interface = grouped_interface(),
                                                        .read_result = read_stored_groups});
  return {.operation = &operation,
          .subjects = std::bind_front(subjects_with_probes, std::cref(operation)),
          .benchmarks = grouped_benchmarks(),
          .make_peer = [](Trial& ours) { return dense_peer(ours, "group_m"); },
          .conventional_shapes = {"group_m=128,128 n=128 k=128", "group_m=256,128,128 n=256 k=256"},
          .conventional_options = {"scaling=block", "scaling=row"}};
}

}  // namespace fp8check::harness
