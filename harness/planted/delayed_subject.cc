#include "planted/delayed_subject.h"

#include "adapters/foreign.h"
#include "ops/quantize/quantize.h"
#include "ops/registry.h"

namespace fp8check::harness {
namespace {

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

bool has_delayed_mode(const Subject& ours) { return ours.name == "quantize"; }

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
