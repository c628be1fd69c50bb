#include "adapters/plugin_call.h"

#include <charconv>

#include "model/operation.h"

namespace fp8check::harness {
namespace {

static_assert(FP8CHECK_F32 == static_cast<int>(ElementType::f32) &&
              FP8CHECK_I32 == static_cast<int>(ElementType::i32));

std::vector<int64_t> numbers_in(const Key& key, const Value& value) {
  if (key.kind != Key::Kind::choice) return value;
  const std::string_view choice = key.choices.at(value.front());
  int64_t number = 0;
  const auto [stop, error] = std::from_chars(choice.begin(), choice.end(), number);
  if (error != std::errc() || stop != choice.end()) return {};
  return {number};
}

}  // namespace

PluginCall::PluginCall(const Call& call, void* stream)
    : operation_(call.spec.operation().name.c_str()), stream_(stream) {
  for (const Argument& tensor : call.tensors) add(tensor);
  for (const auto& [key, value] : call.spec.settings()) {
    if (key->role == Key::Role::size || key->role == Key::Role::option) add(*key, value);
  }
}

void PluginCall::add(const Argument& tensor) {
  const TensorSpec& spec = tensor.spec;
  const ScaleSpec scales = spec.scales.value_or(ScaleSpec());
  tensor_pointers_.push_back(&tensors_.emplace_back(fp8check_argument{
      texts_.emplace_back(spec.name).c_str(), tensor.data(), static_cast<int32_t>(spec.type),
      spec.access != Access::input ? 1 : 0, static_cast<int32_t>(spec.shape.size()),
      numbers_.emplace_back(spec.shape).data(), numbers_.emplace_back(tensor.strides()).data(),
      scales.rows, scales.cols}));
}

void PluginCall::add(const Key& key, const Value& value) {
  const std::vector<int64_t>& numbers = numbers_.emplace_back(numbers_in(key, value));
  attribute_pointers_.push_back(&attributes_.emplace_back(fp8check_attribute{
      texts_.emplace_back(key.name).c_str(), texts_.emplace_back(to_text(key, value)).c_str(),
      numbers.empty() ? 0 : numbers.front(), numbers.size(), numbers.data()}));
}

fp8check_call PluginCall::get() const {
  return {operation_,
          tensor_pointers_.size(),
          tensor_pointers_.data(),
          attribute_pointers_.size(),
          attribute_pointers_.data(),
          stream_};
}

}  // namespace fp8check::harness
