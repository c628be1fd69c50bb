#include "ops/delayed_quantize/delayed_quantize.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "model/domain.h"
#include "model/file_as_case.h"
#include "ops/delayed_quantize/judge.h"
#include "ops/quantize/quantize.h"
#include "ops/shared/values.h"

namespace fp8check::harness {
namespace {

constexpr KeyName<int64_t> kSteps{"steps"};
/// Some steps have no tensor to quantize, as when a layer is skipped.
constexpr KeyName<bool> kIdle{"idle"};

constexpr int64_t kMaxSteps = 16384;
constexpr int kUsualLength = 16;
constexpr const char* kHistories = "history=1,2,3,4,16,33";
constexpr int64_t kProbeSteps = 32;

Keys delayed_keys() {
  const auto draw_steps = [](const Case& c, Random& random) {
    const int64_t affordable = 100'000 / std::max<int64_t>(c[kRows] * c[kCols], 1);
    return std::min(random.pick<int64_t>({2, 5, 9, 24, 40, 40, 80}),
                    std::max<int64_t>(affordable, 3));
  };
  return {size_key(kRows, 1),
          size_key(kCols, 32),
          number_key(kSteps, 1, kMaxSteps).by_default(1).drawn(draw_steps),
          flag_key(kIdle).sometimes(50, true),
          number_key(kHistory, 1, kernels::kMaxHistoryLength)
              .by_default(1)
              .one_of({1, 2, 3, 4, kUsualLength, 33}),
          number_key(kMargin, -kernels::kMaxMargin, kernels::kMaxMargin).one_of({0, 0, 1, 2}),
          type_key(kXType).one_of({Type::bf16, Type::f16, Type::f32}),
          type_key(kOutType).by_default(Type::e4m3).sometimes(40, Type::e5m2)};
}

Objection delayed_objection(const Case& c) {
  if (is_fp8(c[kXType])) return "x.type must be bf16, f16 or f32";
  if (!is_fp8(c[kOutType])) return "out.type must be e4m3 or e5m2";
  return std::nullopt;
}

/// It does not depend on how many steps follow, so shrinking keeps it.
bool is_active(int64_t seed, bool has_idle_steps, int64_t step) {
  return !has_idle_steps || step == 0 || Random(seed).fork("idle").fork(step).percent(60);
}

std::vector<TensorSpec> delayed_tensors(const Case& c) {
  const Shape shape{c[kSteps], c[kRows], c[kCols]};
  // The keys of the data are added only after this has first been called.
  const int64_t seed = c.find(kSeed.name) != nullptr ? c[kSeed] : 0;
  const auto duty = [seed, idle = c[kIdle]](int64_t rows) {
    return [=](int64_t row, int64_t /*col*/) {
      return is_active(seed, idle, row / rows) ? Duty::defined : Duty::unspecified;
    };
  };
  return {
      {.name = "x", .type = element_type(c[kXType]), .shape = shape, .follows = kXType.name},
      {.name = "active", .type = ElementType::i32, .shape = {c[kSteps]}, .freedom = kFixedPlace},
      {.name = "history", .type = ElementType::i32, .freedom = kFixedPlace},
      {.name = "margin", .type = ElementType::i32, .freedom = kFixedPlace},
      {.name = "out",
       .type = element_type(c[kOutType]),
       .shape = shape,
       .access = Access::output,
       .follows = kOutType.name,
       .duty = duty(c[kRows])},
      {.name = "scale",
       .shape = {c[kSteps]},
       .access = Access::output,
       .freedom = kFixedPlace,
       .duty = duty(1)}};
}

/// In a probe it only rises, so that any history gives the same scales and they show the convention
/// alone. Otherwise it mostly falls, so that each amax shows when it is forgotten, and then jumps.
float next_amax(const Case& c, int64_t step, float last) {
  Random random = Random(c[kSeed]).fork("amax").fork(step);
  const float fraction = static_cast<float>(random.between(0, 1 << 20)) * 0x1p-20F;
  if (c[kValues] == Values::revealing) {
    return step == 0 ? 0x1p-9F : std::min(last * (1.2F + fraction / 2), 0x1p15F);
  }
  const bool jumps = step == 0 || last < 0x1p-8F || random.percent(100 / (c[kHistory] + 4));
  return jumps ? std::ldexp(1 + fraction, static_cast<int>(random.between(-2, 8)))
               : last * (0.75F + fraction / 5);
}

Matrices delayed_inputs(const Case& c) {
  const int64_t rows = c[kRows];
  Matrix x(c[kXType], c[kSteps] * rows, c[kCols]);
  Matrix active(carrier_of(ElementType::i32), c[kSteps], 1);
  float amax = 0;
  for (int64_t step = 0; step < active.rows(); ++step) {
    if (!is_active(c[kSeed], c[kIdle], step)) continue;
    active.set_bits(step, 0, 1);
    amax = next_amax(c, step, amax);
    const Pattern pattern = Pattern{Values::normal, ScaleValues::one, c[kSeed]}.fork(step);
    const Matrix normal = input_values(pattern, {Type::f32, c[kOutType], 1}, rows, x.cols());
    const float factor = amax / std::max(reference::amax(normal), 1e-6F);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t col = 0; col < x.cols(); ++col) {
        x.set(step * rows + row, col, normal(row, col) * factor);
      }
    }
  }
  Matrices inputs{{"x", x}, {"active", active}};
  for (const KeyName<int> key : {kHistory, kMargin}) {
    (inputs[std::string(key.name)] = Matrix(carrier_of(ElementType::i32), 1, 1))
        .set_bits(0, 0, c[key]);
  }
  return inputs;
}

Case probe_like(const Domain& domain, const Case& c) {
  Case probe = with_settings(domain.defaults(), "rows=4 cols=128 values=revealing");
  probe.set(kSteps, kProbeSteps);
  for (const std::string_view key : {kXType.name, kOutType.name}) probe.set(key, c.value(key));
  return domain.nearest(probe);
}

/// A kernel for other types is often other code, so each pair of them has a probe of its own.
ProbingJudge make_delayed_judge(const std::shared_ptr<const Domain>& domain,
                                const std::string& held_to) {
  if (!held_to.empty()) {
    return [fit = Fit{{reference::parse_convention(held_to)}}](const CallResult& result,
                                                               const Rerun& /*rerun*/) {
      return Outcome{judge_steps(result, fit, false)};
    };
  }
  return [domain, fits = std::map<std::pair<Type, Type>, Fit>()](const CallResult& result,
                                                                 const Rerun& rerun) mutable {
    const std::pair types{result.spec[kXType], result.spec[kOutType]};
    if (!fits.contains(types)) {
      const Case probe = probe_like(*domain, result.spec);
      const Matrices inputs = delayed_inputs(probe);
      Outcome ran = rerun(probe, inputs);
      if (ran.verdict == Verdict::wrong) {
        ran.detail.insert(0, "On the probe '" + to_text(probe) + "', ");
        return ran;
      }
      if (ran.verdict == Verdict::refused)
        return Outcome{judge_steps(result, fit_steps(result), true)};
      fits[types] = fit_steps({probe, inputs, {ran.outputs.begin(), ran.outputs.end()}});
    }
    return Outcome{judge_steps(result, fits.at(types), true)};
  };
}

Interface delayed_interface() {
  const auto number = [](std::string_view key) {
    return PythonOption{std::string(key),
                        [key](const Case& c) { return std::to_string(c.number(key)); }};
  };
  // Libraries differ on what an amax of zero, Inf or NaN does to a history.
  return {.always = "values=normal,revealing rows>=1 cols>=1",
          .usual = "history=16 margin=0",
          .edges = {{"rows", {8, 32}}, {"cols", {16, 128}}},
          .questions = {.start = "rows=128 cols=256 steps=3 history=16",
                        .choices = {{"x.type", kWideTypeNames}, {"out.type", kFp8TypeNames}}},
          .python_options = {number(kHistory.name), number(kMargin.name)},
          .terms_if_named = {{"history", kHistories}, {"margin", "margin=0,1,2"}},
          .probes = [](const Domain& /*domain*/) { return std::vector<Case>(); },
          .make_judge = make_delayed_judge};
}

std::optional<StoredResult> read_stored_steps(const Safetensors& file, const std::string& held_to) {
  if (!file.tensors.contains("active") || !file.tensors.contains("x")) return std::nullopt;
  FileAsCase stored(*delayed_quantize_module().operation, file);
  const Shape& shape = stored.shape_of("x", 3, "[steps,rows,cols]");
  stored.set(fmt::format("steps={} rows={} cols={} history={} margin={}", shape[0], shape[1],
                         shape[2], stored.integer("history"), stored.integer("margin")));
  stored.choose_by("x", kXType.name);
  stored.choose_by("out", kOutType.name);
  if (held_to.empty()) {
    return stored.judged_by(
        [](const CallResult& result) { return judge_steps(result, fit_steps(result), true); });
  }
  return stored.judged_by(
      [convention = reference::parse_convention(held_to)](const CallResult& result) {
        return judge_steps(result, {{convention}}, false);
      });
}

}  // namespace

Module delayed_quantize_module() {
  const auto outlasts_its_history = [](bool idle) {
    return [idle](const Case& c) { return c[kIdle] == idle && c[kSteps] > 2 * c[kHistory] + 2; };
  };
  static const Operation operation = with_derived_keys(
      {.name = "delayed_quantize",
       .keys = delayed_keys(),
       .objection = delayed_objection,
       .tensors = delayed_tensors,
       .inputs = delayed_inputs,
       .judge = [](const CallResult& result,
                   const Rules& rules) { return judge_steps(result, {{rules.convention}}, false); },
       .work =
           [](const Case& c) {
             return static_cast<double>(c[kSteps]) * quantize_operation().work(c);
           },
       .tail = quantize_operation().tail,
       .classes = {{"steps", "twice the history", outlasts_its_history(false)},
                   {"steps", "twice the history, some idle", outlasts_its_history(true)}},
       .interface = delayed_interface(),
       .read_result = read_stored_steps});
  return {.operation = &operation};
}

}  // namespace fp8check::harness
