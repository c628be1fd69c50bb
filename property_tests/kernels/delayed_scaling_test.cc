// Delayed scaling over many steps. The state stays on the device, and must follow the reference's.
#include <rapidcheck/state.h>

#include <cmath>

#include "fp8check/reference/quantize.h"
#include "ops/quantize/subjects.h"
#include "support/generators.h"
#include "support/on_device.h"

namespace fp8check::harness {
namespace {

using Model = reference::DelayedScaling;

/// Two blocks' worth, so that the ticket decides which block files the amax.
constexpr int64_t kElements = 5000;

/// One call, whose input is replaced before each step.
struct Quantizer {
  Trial& trial;
  /// On a GPU, captured once with a margin of 0. The emulator has no graphs, and launches anew.
  Launch graph;
};

struct Step : rc::state::Command<Model, Quantizer> {
  float peak = *rc::gen::element(0.0F, 1e-30F, 0.25F, 1.0F, -3.0F, 448.0F, 1e30F,
                                 std::numeric_limits<float>::infinity(),
                                 std::numeric_limits<float>::quiet_NaN());
  int64_t place = *rc::gen::element<int64_t>(0, 4096, kElements - 1);
  bool replays = *rc::gen::arbitrary<bool>();
  int margin = replays ? 0 : *rc::gen::element(0, 1, -2);

  [[nodiscard]] Matrix input() const {
    Matrix x(Type::f32, 1, kElements);
    x.set(0, 1, std::isfinite(peak) ? peak / 3 : 2);
    x.set(0, place, peak);
    return x;
  }

  void apply(Model& model) const override { model.step(input(), Type::e4m3, margin); }

  void run(const Model& before, Quantizer& quantizer) const override {
    Trial& trial = quantizer.trial;
    Device& device = trial.device();
    const Matrix x = input();
    kernels::QuantizeArgs args = quantize_args(call_of(trial));
    args.margin = margin;
    const auto quantize = built_in_kernels(device.info().is_gpu).quantize;
    trial.refill("x", x);
    RC_ASSERT(
        (replays ? quantizer.graph() : LaunchStatus::of(quantize(args, device.stream()))).ok());
    RC_ASSERT(!device.finish());
    RC_ASSERT(trial.collect() == "");

    Model model = before;
    const Matrix out = model.step(x, Type::e4m3, margin);
    const kernels::DelayedState state{model.scale, model.used_scale, model.amax, model.position,
                                      model.overflows};
    const auto holds = [&](const char* output, const void* expected, size_t bytes) {
      return std::memcmp(trial.output(output).data, expected, bytes) == 0;
    };
    RC_ASSERT(holds("out", out.bytes().data(), kElements));
    RC_ASSERT(holds("state", &state, sizeof state));
    RC_ASSERT(holds("history", model.history.data(), model.history.size() * sizeof(float)));
  }

  void show(std::ostream& out) const override {
    out << "peak " << peak << " at " << place << ", margin " << margin
        << (replays ? ", replayed" : "");
  }
};

class DelayedScaling : public OnDevice {};

TEST_P(DelayedScaling, FollowsTheReferenceStepByStep) {
  EXPECT_TRUE(rc::check([&] {
    Case c = parse_case("quantize x.type=f32 scale=delayed scales=one amax=none");
    c.set(kCols, kElements);
    c.set(kHistory, *rc::gen::element(1, 2, 5, 31, 32, 33, 300));
    c.set(kPosition, *rc::gen::element(0, c[kHistory] - 1));
    c.set(kWarmStart, *rc::gen::element(WarmStart::no, WarmStart::needed));
    Matrices inputs = c.operation().inputs(c);
    inputs["history"] = Matrix(Type::f32, 1, c[kHistory]);
    Trial trial(c, device(), inputs);
    trial.reset();
    const Model start{.history = std::vector<float>(c[kHistory]),
                      .position = c[kPosition],
                      .scale = delayed_state_in(inputs["state"]).scale,
                      .warm_start = c[kWarmStart] != WarmStart::no};
    Quantizer quantizer{trial,
                        device().capture(trial.prepare(find_subject("quantize")).launches.front())};
    rc::state::check(start, quantizer, rc::state::gen::execOneOfWithArgs<Step>());
  }));
}

FP8CHECK_ON_EVERY_DEVICE(DelayedScaling);

}  // namespace
}  // namespace fp8check::harness
