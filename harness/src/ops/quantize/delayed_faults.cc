#include "ops/quantize/delayed_faults.h"

#include <algorithm>
#include <cmath>

#include "judge/quantizer/diagnose_quantized.h"

namespace fp8check::harness {
namespace {

enum class Slip : uint8_t { none, keeps_oldest, files_inf, always_warms, never_warms, forgets };

struct StepModel {
  std::string_view diagnosis = {};
  Slip slip = Slip::none;
  Convention convention = {};
};

std::vector<StepModel> faulty_steps() {
  std::vector<StepModel> models{
      {"The amax that leaves its history still counts toward the next scale.", Slip::keeps_oldest},
      {"An amax of Inf enters its history, and is not counted as an overflow.", Slip::files_inf},
      {"It takes a warm start although the history is not cold.", Slip::always_warms},
      {"It takes no warm start although the history is cold.", Slip::never_warms},
      {"Its next scale is made of this step's amax alone, without the history.", Slip::forgets}};
  for (const Departure& other : departures_from({}))
    models.push_back({other.diagnosis, Slip::none, other.convention});
  return models;
}

class ObservedStep {
 public:
  explicit ObservedStep(const CallResult& result)
      : result_(result),
        amax_(reference::amax(result.inputs.at("x"))),
        after_(delayed_state_in(result.outputs.at("state"))) {}

  [[nodiscard]] bool leaves_its_counters_set() const {
    return after_.running_amax != 0 || after_.blocks_done != 0;
  }

  /// The state's internal words aside.
  [[nodiscard]] bool follows(const StepModel& model) const {
    const Case& c = result_.spec;
    kernels::DelayedState state = delayed_state_in(result_.inputs.at("state"));
    Matrix history = result_.inputs.at("history");
    const auto advance = [&] {
      state.used_scale = state.scale;
      if (std::isinf(amax_) && model.slip != Slip::files_inf) {
        ++state.overflows;
        return;
      }
      const auto slot = static_cast<uint32_t>(state.position % history.cols());
      const float oldest = model.slip == Slip::keeps_oldest ? history(0, slot) : 0;
      history.set(0, slot, amax_);
      state.position = static_cast<uint32_t>((slot + 1) % history.cols());
      const float peak =
          model.slip == Slip::forgets ? amax_ : std::max(oldest, reference::amax(history));
      state.scale =
          GroupScale::from_amax(model.convention, peak, {c[kXType], c[kOutType], c[kMargin]})
              .reported;
    };
    const bool is_cold = !(state.scale > kernels::kMinScale) && model.slip != Slip::never_warms;
    if (c[kWarmStart] != WarmStart::no && (is_cold || model.slip == Slip::always_warms)) advance();
    advance();
    return same_scale(state.scale, after_.scale) &&
           same_scale(state.used_scale, after_.used_scale) && same_scale(amax_, after_.amax) &&
           state.position == after_.position && state.overflows == after_.overflows &&
           history.bytes() == Matrix::copy_of(result_.outputs.at("history")).bytes();
  }

 private:
  const CallResult& result_;
  float amax_;
  kernels::DelayedState after_;
};

}  // namespace

Diagnosis diagnose_delayed_step(const CallResult& result) {
  const ObservedStep step(result);
  if (step.follows({})) {
    if (!step.leaves_its_counters_set()) return {};
    return {"It does not reset the state's running amax or its count of blocks for the next call."};
  }
  Diagnosis found;
  for (const StepModel& model : faulty_steps()) {
    if (!step.follows(model)) continue;
    if (found && found.text != model.diagnosis) return {};
    // Another formula may give one scale by chance, since they differ by an ulp.
    const std::string text(model.diagnosis);
    found = {text, model.slip == Slip::none ? text : ""};
  }
  return found;
}

}  // namespace fp8check::harness
