#include "cli/mutants/as_foreign.h"

#include <fmt/format.h>

#include <span>

#include "adapters/foreign.h"
#include "ops/quantize/quantize.h"
#include "ops/registry.h"

namespace fp8check::harness {
namespace {

/// A domain lifts a usual term by listing values for its key.
std::string every_choice(const Subject& ours) {
  std::string domain;
  const auto usual = parse_terms(ours.default_case(), ours.operation->interface.usual);
  for (const Domain::Term& term : usual.front()) {
    const Key& key = *term.key;
    if (key.choices.empty() || ours.hints.fixed_keys.contains(key.name)) continue;
    const auto taken =
        std::span(key.choices).first(std::min(key.choices.size(), key.counted_choices));
    domain += fmt::format("{}={} ", key.name, fmt::join(taken, ","));
  }
  return domain;
}

Prepared prepare_steps(const kernels::KernelLibrary& emulated, const Call& call) {
  const Case& c = call.spec;
  const auto length = static_cast<int>(c.number(kHistory.name));
  const kernels::DelayedScaling delayed{
      static_cast<kernels::DelayedState*>(call.add_workspace(sizeof(kernels::DelayedState)).data()),
      static_cast<float*>(call.add_workspace(length * sizeof(float)).data()), length,
      c.number("warm_start") != 0};
  const auto step_of = [&](const char* name, int64_t step) {
    const Argument& tensor = *call.find(name);
    return static_cast<std::byte*>(tensor.data()) +
           step * tensor.item_stride * bytes_of(tensor.first_item.type);
  };
  std::vector<std::pair<kernels::QuantizeArgs, float*>> steps;
  const Matrix& active = call.inputs.at("active");
  for (int64_t step = 0; step < active.rows(); ++step) {
    if (active.bits(step, 0) == 0) continue;
    steps.push_back({{.x = {step_of("x", step), to_kernels(c[kXType]), c[kRows], c[kCols],
                            call.placement("x").ld},
                      .out_type = to_kernels(c[kOutType]),
                      .out = {step_of("out", step), call.placement("out").ld},
                      .mode = kernels::ScaleMode::delayed,
                      .margin = c[kMargin],
                      .delayed = delayed},
                     call.data<float>("scale") + step});
  }
  return {{[&emulated, delayed, steps, stream = call.stream] {
    *delayed.state = {.scale = delayed.warm_start ? kernels::kMinScale : 1};
    std::fill_n(delayed.history, delayed.history_length, 0.0F);
    for (const auto& [args, scale] : steps) {
      const kernels::Status status = emulated.quantize(args, stream);
      if (!status.ok()) return LaunchStatus::of(status);
      *scale = delayed.state->used_scale;
    }
    return LaunchStatus{};
  }}};
}

}  // namespace

Subject as_foreign(const Subject& ours) {
  const auto prepare = [&ours](const Call& call, bool /*inside*/) {
    Call with_default_keys = call;
    with_default_keys.spec = ours.adopt(call.spec);
    // Any earlier launch is a check of our plan, which a plug-in does not show.
    return Prepared{{ours.prepare(with_default_keys).launches.back()}};
  };
  Subject subject = foreign_subject({.name = ours.name,
                                     .operation = ours.operation,
                                     .domain = every_choice(ours),
                                     .prepare = prepare});
  subject.runs_on = ours.runs_on;
  return subject;
}

Subject delayed_as_foreign(const kernels::KernelLibrary& emulated) {
  const Operation& operation = find_operation("delayed_quantize");
  return foreign_subject({.name = "delayed_quantize",
                          .operation = &operation,
                          .domain = "history=1,2,3,4,16,33 margin=0,1,2",
                          .on_host = true,
                          .keys = parse_own_keys(operation, "warm_start=no,yes"),
                          .prepare = [&emulated](const Call& call, bool /*inside*/) {
                            return prepare_steps(emulated, call);
                          }});
}

}  // namespace fp8check::harness
