#include "ops/quantize/quantize.h"

#include "model/generate.h"
#include "ops/quantize/interface.h"
#include "ops/quantize/judge.h"
#include "ops/quantize/result_file.h"
#include "ops/shared/production_sizes.h"
#include "ops/shared/values.h"

namespace fp8check::harness {
namespace {

using kernels::DelayedState;
using kernels::ScaleMode;

constexpr int kUsualHistory = 16;
constexpr int64_t kMaxMultiple = 1024;
constexpr int64_t kStateWords = sizeof(DelayedState) / sizeof(float);

bool is_delayed(const Case& c) { return c[kScaleSource] == ScaleSource::delayed; }

/// Drawn from `values` under delayed scaling, and otherwise the first of them.
template <class T>
auto if_delayed(std::vector<T> values) {
  return [values = std::move(values)](const Case& c, Random& random) {
    return is_delayed(c) ? random.pick(values) : values.front();
  };
}

Keys input_keys() {
  return {size_key(kRows, 1), size_key(kCols, 32),
          type_key(kXType).one_of({Type::bf16, Type::f16, Type::f32})};
}

Keys quantize_keys() {
  const auto draw_transpose = [](const Case& /*c*/, Random& random) {
    if (!random.percent(35)) return Transpose::none;
    return random.percent(75) ? Transpose::also : Transpose::only;
  };
  const auto draw_source = [](const Case& c, Random& random) {
    using enum ScaleSource;
    return c[kScaling] == Scaling::tensor ? random.pick({given, current, delayed}) : given;
  };
  const auto draw_position = [](const Case& c, Random& random) {
    const int64_t length = c[kHistory];
    return is_delayed(c) ? random.pick({int64_t{0}, length - 1, random.between(0, length),
                                        length + 2, int64_t{0xFFFFFFFF}})
                         : 0;
  };
  const auto draw_amax = [](const Case& /*c*/, Random& random) {
    if (random.percent(20)) return AmaxSlot::none;
    return random.percent(30) ? AmaxSlot::accumulate : AmaxSlot::overwrite;
  };
  Keys keys = input_keys();
  keys.insert(
      keys.end(),
      {type_key(kOutType).by_default(Type::e4m3).sometimes(40, Type::e5m2),
       choice_key(kTranspose, {"none", "also", "only"}).drawn(draw_transpose), scaling_key(),
       block_shape_key(),
       choice_key(kScaleSource, {"given", "current", "delayed"}).drawn(draw_source),
       number_key(kMargin, -kernels::kMaxMargin, kernels::kMaxMargin)
           .one_of({0, 0, 0, 1, 2, -1, 9}),
       number_key(kHistory, 1, kernels::kMaxHistoryLength)
           .by_default(kUsualHistory)
           .drawn(if_delayed<int>({kUsualHistory, 1, 2, 4, 31, 32, 33, 255, 256, 257, 1024, 4096})),
       number_key(kPosition, 0, std::numeric_limits<uint32_t>::max()).drawn(draw_position),
       choice_key(kWarmStart, {"no", "idle", "needed"})
           .drawn(if_delayed<WarmStart>(
               {WarmStart::no, WarmStart::no, WarmStart::idle, WarmStart::needed})),
       amax_key().drawn(draw_amax), scale_type_key(kScaleType), packing_key(kScalePacking),
       number_key(kScaleRowMultiple, 1, kMaxMultiple).by_default(1),
       number_key(kScaleColMultiple, 1, kMaxMultiple).by_default(1)});
  return keys;
}

Objection amax_objection(const Case& c) {
  if (is_fp8(c[kXType])) return "x.type must be bf16, f16 or f32";
  if (!casts(c) && c[kAmax] == AmaxSlot::none) return "amax=none leaves nothing to do";
  return std::nullopt;
}

Objection quantize_objection(const Case& c) {
  if (!is_fp8(c[kOutType])) return "out.type must be e4m3 or e5m2";
  if (is_delayed(c) && c[kScaling] != Scaling::tensor) return "scale=delayed needs scaling=tensor";
  if (c[kScaling] == Scaling::tensor &&
      (c[kScaleType] != ScaleType::f32 || c[kScaleRowMultiple] * c[kScaleColMultiple] != 1)) {
    return "scaling=tensor has one F32 scale, with no padding";
  }
  return amax_objection(c);
}

std::vector<TensorSpec> amax_tensors(const Case& c) {
  return {{.name = "x",
           .type = element_type(c[kXType]),
           .shape = {c[kRows], c[kCols]},
           .freedom = kAnyLayout,
           .follows = kXType.name},
          {.name = "amax",
           .access = Access::output,
           .is_present = c[kAmax] != AmaxSlot::none,
           .follows = kAmax.name}};
}

std::vector<TensorSpec> quantize_tensors(const Case& c) {
  const ScaleMode mode = scale_mode(c);
  std::vector<TensorSpec> tensors = amax_tensors(c);
  const auto add_codes = [&](const char* name, const Shape& shape, bool is_present,
                             std::string_view follows) {
    tensors.push_back(
        {name, element_type(c[kOutType]), shape, Access::output, is_present, kAnyLd, follows});
  };
  add_codes("out", {c[kRows], c[kCols]}, c[kTranspose] != Transpose::only, kOutType.name);
  add_codes("transposed", {c[kCols], c[kRows]}, c[kTranspose] != Transpose::none, kTranspose.name);
  tensors.back().offer = Offer::on_request;

  TensorSpec& scale = tensors.emplace_back(tensors.front().scaled_by("scale", scale_spec(c)));
  if (!scale.shape.empty()) {
    scale.shape = {round_up(scale.rows(), c[kScaleRowMultiple]),
                   round_up(scale.cols(), c[kScaleColMultiple])};
  }
  scale.access = mode == ScaleMode::given ? Access::input : Access::output;
  scale.is_present = mode != ScaleMode::delayed;
  scale.freedom = kPaddedInAnyLayout;
  scale.follows = kScaleSource.name;
  scale.offer = Offer::optional;
  const auto add_delayed = [&](const char* name, int64_t words) {
    tensors.push_back({.name = name,
                       .shape = {1, words},
                       .access = Access::output,
                       .is_present = mode == ScaleMode::delayed,
                       .key_prefix = "scale"});
  };
  add_delayed("state", kStateWords);
  add_delayed("history", c[kHistory]);
  return tensors;
}

Matrices usual_inputs(const Case& c) {
  return quantize_inputs(c, scale_values(Pattern::of(c), Role::scale)(0, 0));
}

void add_delayed_outputs(Matrices& expected, const Case& c, const Matrices& inputs) {
  const DelayedState state = delayed_state_in(inputs.at("state"));
  reference::DelayedScaling model{{}, state.position, state.scale};
  model.warm_start = c[kWarmStart] != WarmStart::no;
  const Matrix& history = inputs.at("history");
  for (int64_t i = 0; i < history.cols(); ++i) model.history.push_back(history(0, i));
  expected["out"] = model.step(inputs.at("x"), c[kOutType], c[kMargin]);
  expected["history"] = Matrix::copy_of({Type::f32, model.history.data(), 1, history.cols()});
  expected["state"] =
      words_of({model.scale, model.used_scale, model.amax, model.position, model.overflows});
}

Judgement judge_quantize(const CallResult& result, const Rules& rules) {
  return judge_quantize_call(result, {rules.convention});
}

double elementwise_work(const Case& c) {
  // An element costs about as much to make, move and check as this many multiplications.
  constexpr double kPerElement = 128;
  return in_whole_tiles(c[kRows], 1) * in_whole_tiles(c[kCols], 32) * kPerElement;
}

Operation make_amax() {
  Keys keys = input_keys();
  keys.push_back(amax_key().sometimes(30, AmaxSlot::accumulate));
  return {.name = "amax",
          .keys = keys,
          .objection = amax_objection,
          .tensors = amax_tensors,
          .inputs = usual_inputs,
          .judge = judge_quantize,
          .work = elementwise_work,
          .tail = {"cols", "the tail of a row"},
          .production_sizes = matrix_sizes,
          .interface = amax_interface()};
}

Operation make_quantize() {
  Operation operation = make_amax();
  operation.name = "quantize";
  operation.keys = quantize_keys();
  operation.objection = quantize_objection;
  operation.tensors = quantize_tensors;
  operation.classes = {
      {"history", "1", [](const Case& c) { return is_delayed(c) && c[kHistory] == 1; }},
      {"history", "above 256", [](const Case& c) { return is_delayed(c) && c[kHistory] > 256; }},
      {"history", "position outside",
       [](const Case& c) { return is_delayed(c) && int64_t{c[kPosition]} >= c[kHistory]; }}};
  operation.interface = quantize_interface();
  operation.read_result = read_stored_quantize;
  return operation;
}

/// Draws and counts the patterns that matter only where a scale comes from an amax.
Operation with_values_for_amaxes(Operation operation) {
  KeyPtr& usual = *std::ranges::find(operation.keys, kValues.name, &Key::name);
  usual = KeyMaker<Values>(*usual).drawn([draw = usual->draw](const Case& c, Random& random) {
    Random rare = random.fork("amaxes");
    if (rare.percent(10)) return rare.percent(80) ? Values::edges : Values::zeros;
    return static_cast<Values>(draw(c, random).front());
  });
  for (const Values values : {Values::edges, Values::zeros}) {
    operation.classes.push_back({"amaxes", usual->choices.at(static_cast<size_t>(values)),
                                 [values](const Case& c) { return c[kValues] == values; }});
  }
  return operation;
}

}  // namespace

const Operation& quantize_operation() {
  static const Operation operation = with_values_for_amaxes(with_derived_keys(make_quantize()));
  return operation;
}

const Operation& amax_operation() {
  static const Operation operation = with_values_for_amaxes(with_derived_keys(make_amax()));
  return operation;
}

KeyPtr block_shape_key() {
  return choice_key(kBlockShape, {"1x128", "128x128", "1x32", "32x32"})
      .counting(2)
      .drawn([](const Case& c, Random& random) {
        return c[kScaling] == Scaling::block && random.percent(50) ? BlockShape::square_of_128
                                                                   : BlockShape::row_of_128;
      });
}

ScaleMode scale_mode(const Case& c) {
  if (c[kScaling] == Scaling::row) return ScaleMode::row;
  if (c[kScaling] == Scaling::block) {
    return group_shape(c).rows > 1 ? ScaleMode::block_128x128 : ScaleMode::block_1x128;
  }
  constexpr std::array kModes{ScaleMode::given, ScaleMode::tensor, ScaleMode::delayed};
  return kModes.at(c.number(kScaleSource.name));
}

reference::GroupShape group_shape(const Case& c) {
  if (c[kScaling] != Scaling::block) return {c[kScaling] == Scaling::row ? 1 : ScaleSpec::kAll};
  constexpr std::array<reference::GroupShape, 4> kBlocks{{{1, 128}, {128, 128}, {1, 32}, {32, 32}}};
  return kBlocks.at(c.number(kBlockShape.name));
}

ScaleSpec scale_spec(const Case& c) {
  const auto [rows, cols] = group_shape(c);
  return ScaleSpec{rows, cols}.stored_as(element_type(c[kScaleType]), c[kScalePacking]);
}

Matrices quantize_inputs(const Case& c, float scale) {
  const Pattern pattern = Pattern::of(c);
  const Cast cast{c[kXType], casts(c) ? c[kOutType] : Type::e4m3, scale};
  Matrices inputs;
  const Matrix& x = inputs["x"] = input_values(pattern, cast, c[kRows], c[kCols]);
  if (casts(c) && scale_mode(c) == ScaleMode::given) inputs["scale"] = Matrix::scalar(scale);

  const bool delayed = casts(c) && is_delayed(c);
  if (!delayed && c[kAmax] != AmaxSlot::accumulate) return inputs;
  const Matrix history = history_values(pattern, casts(c) ? c[kHistory] : kUsualHistory,
                                        casts(c) ? c[kPosition] : 0, reference::amax(x));
  if (c[kAmax] == AmaxSlot::accumulate) inputs["amax"] = Matrix::scalar(history(0, 0));
  if (!delayed) return inputs;
  inputs["history"] = history;
  inputs["state"] =
      words_of({.scale = c[kWarmStart] == WarmStart::needed ? kernels::kMinScale : scale,
                .position = c[kPosition]});
  return inputs;
}

Matrix words_of(const DelayedState& state) {
  return Matrix::copy_of({Type::f32, &state, 1, kStateWords});
}

DelayedState delayed_state_in(const MatrixView& words) {
  DelayedState state;
  std::memcpy(static_cast<void*>(&state), words.data, sizeof state);
  return state;
}

Matrices expected_outputs(const Case& c, const Matrices& inputs,
                          const reference::Convention& convention) {
  const Matrix& x = inputs.at("x");
  Matrices expected;
  if (c[kAmax] != AmaxSlot::none) {
    const float floor = inputs.contains("amax") ? inputs.at("amax")(0, 0) : 0;
    expected["amax"] = Matrix::scalar(std::max(amax_under(convention, x), floor));
  }
  if (!casts(c)) return expected;

  const ScaleMode mode = scale_mode(c);
  if (mode == ScaleMode::given) {
    expected["out"] = quantize_under(convention, x, c[kOutType], inputs.at("scale")(0, 0));
  } else if (mode == ScaleMode::delayed) {
    add_delayed_outputs(expected, c, inputs);
  } else {
    auto current = quantize_groups_under(convention, x, c[kOutType], group_shape(c), c[kMargin]);
    expected["out"] = std::move(current.values);
    expected["scale"] = std::move(current.scales);
  }
  return expected;
}

}  // namespace fp8check::harness
