#include "ops/quantize/quantize.h"

#include "judge/judge_tensor.h"
#include "judge/mismatches.h"

namespace fp8check::harness {
namespace {

using kernels::DelayedState;
using kernels::ScaleMode;
using reference::ceil_div;
using reference::Granularity;
using reference::kBlock;

ScaleMode mode_of(const Case& c) {
  if (c.scaling == Scaling::row) return ScaleMode::row;
  if (c.scaling == Scaling::block) {
    return c.square_blocks ? ScaleMode::block_128x128 : ScaleMode::block_1x128;
  }
  constexpr std::array kModes{ScaleMode::given, ScaleMode::tensor, ScaleMode::delayed};
  return kModes.at(static_cast<size_t>(c.source));
}

Granularity granularity_of(const Case& c) {
  if (c.scaling == Scaling::block) {
    return c.square_blocks ? Granularity::block_128x128 : Granularity::block_1x128;
  }
  return c.scaling == Scaling::row ? Granularity::row : Granularity::tensor;
}

/// The state's words, in the order of its members.
Matrix words_of(const DelayedState& state) {
  return Matrix::copy_of({Type::f32, &state, 1, sizeof state / sizeof(float)});
}

}  // namespace

QuantizeInputs::QuantizeInputs(const Case& c)
    : scale(scale_values(c, Role::scale, 1, 1)(0, 0)), x(input_values(c, scale)), old_amax(0) {
  if (c.source != ScaleSource::delayed && c.amax != AmaxSlot::accumulate) return;
  history = history_values(c, c.history, reference::amax(x));
  old_amax = history(0, 0);
  if (c.source == ScaleSource::delayed && c.warm_start == WarmStart::needed) {
    scale = kernels::kMinScale;
  }
}

QuantizeTrial::QuantizeTrial(const Case& c, Device& device, QuantizeInputs inputs)
    : Trial(c, device), inputs_(std::move(inputs)) {
  args_.x = {add_input("x", inputs_.x, c.x).data(), to_kernels(c.x.type), c.rows, c.cols, c.x.ld};
  args_.max_blocks = c.max_blocks;
  if (c.amax == AmaxSlot::accumulate) {
    args_.amax = {track<float>(add_state("amax", Matrix::scalar(inputs_.old_amax),
                                         {.offset = c.amax_offset})),
                  true};
  } else if (c.amax == AmaxSlot::overwrite) {
    args_.amax = {track<float>(add_output("amax", Type::f32, 1, 1, {.offset = c.amax_offset}))};
  }
  if (c.operation == Operation::amax) return;

  args_.out_type = to_kernels(c.out.type);
  if (c.transpose != Transpose::only) {
    args_.out = {track(add_output("out", c.out.type, c.rows, c.cols, c.out)), c.out.ld};
  }
  if (c.transpose != Transpose::none) {
    args_.transposed = {track(add_output("transposed", c.out.type, c.cols, c.rows, c.transposed)),
                        c.transposed.ld};
  }
  add_scales();
}

void QuantizeTrial::add_scales() {
  const Case& c = spec();
  args_.mode = mode_of(c);
  args_.margin = c.margin;
  args_.scale_layout = c.scale.layout;
  if (args_.mode == ScaleMode::given) {
    args_.scale = add_input("scale", Matrix::scalar(inputs_.scale), c.scale).data<float>();
  } else if (args_.mode == ScaleMode::delayed) {
    const DelayedState state{.scale = inputs_.scale, .position = static_cast<uint32_t>(c.position)};
    args_.delayed = {
        track<DelayedState>(add_state("state", words_of(state), {.offset = c.scale.offset})),
        track<float>(add_state("history", inputs_.history, {.offset = c.scale.offset})), c.history,
        c.warm_start != WarmStart::no};
  } else {
    const int64_t rows = args_.mode == ScaleMode::tensor          ? 1
                         : args_.mode == ScaleMode::block_128x128 ? ceil_div(c.rows, kBlock)
                                                                  : c.rows;
    const int64_t cols = c.scaling == Scaling::block ? ceil_div(c.cols, kBlock) : 1;
    args_.scale = track<float>(add_output("scale", Type::f32, rows, cols, c.scale));
  }
}

std::map<std::string, Matrix> QuantizeTrial::expected_outputs(
    const reference::Convention& convention) const {
  const Case& c = spec();
  std::map<std::string, Matrix> expected;
  const float floor = c.amax == AmaxSlot::accumulate ? inputs_.old_amax : 0;
  expected["amax"] = Matrix::scalar(std::max(amax_under(convention, inputs_.x), floor));
  if (c.operation == Operation::amax) return expected;

  if (args_.mode == ScaleMode::given) {
    expected["out"] = quantize_under(convention, inputs_.x, c.out.type, inputs_.scale);
  } else if (args_.mode == ScaleMode::delayed) {
    reference::DelayedScaling model{{}, static_cast<uint32_t>(c.position), inputs_.scale};
    model.warm_start = c.warm_start != WarmStart::no;
    for (int i = 0; i < c.history; ++i) model.history.push_back(inputs_.history(0, i));
    expected["out"] = model.step(inputs_.x, c.out.type, c.margin);
    expected["history"] = Matrix::copy_of({Type::f32, model.history.data(), 1, c.history});
    expected["state"] =
        words_of({model.scale, model.used_scale, model.amax, model.position, model.overflows});
  } else {
    auto current =
        quantize_current_under(convention, inputs_.x, c.out.type, granularity_of(c), c.margin);
    expected["out"] = std::move(current.values);
    expected["scale"] = std::move(current.scales);
  }
  return expected;
}

Judgement QuantizeTrial::judge(const std::optional<reference::Arithmetic>& /*declared*/) const {
  return judge_under({});
}

int64_t QuantizeTrial::mismatches_under(const reference::Convention& convention) const {
  int64_t count = 0;
  for (const auto& [name, wanted] : expected_outputs(convention)) {
    if (!outputs_.contains(name)) continue;
    Mismatches wrong(wanted.type(), wanted.rows(), wanted.cols());
    wrong.compare(wanted, output(name));
    count += wrong.count();
  }
  return count;
}

Judgement QuantizeTrial::judge_under(const reference::Convention& convention) const {
  const std::map<std::string, Matrix> expected = expected_outputs(convention);
  Judgement judgement;
  for (const auto& [name, buffer] : outputs_) {
    const MatrixView wanted =
        name == "transposed" ? expected.at("out").view().transposed() : expected.at(name).view();
    combine(judgement, judge_tensor(name, wanted, buffer->received()));
  }
  return judgement;
}

}  // namespace fp8check::harness
