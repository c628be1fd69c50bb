#include "model/call.h"

#include <algorithm>

namespace fp8check::harness {

Shape Argument::strides() const {
  const Shape& shape = spec.shape;
  if (shape.size() < 2) return Shape(shape.size(), first_item.row_stride);
  Shape strides{first_item.row_stride, first_item.col_stride};
  for (int64_t stride = item_stride; strides.size() < shape.size();) {
    strides.insert(strides.begin(), stride);
    stride *= shape[shape.size() - strides.size()];
  }
  return strides;
}

const Argument* Call::find(std::string_view name) const {
  const auto found =
      std::ranges::find_if(tensors, [&](const Argument& each) { return each.spec.name == name; });
  return found != tensors.end() ? &*found : nullptr;
}

Placement Call::placement(std::string_view name) const {
  const Argument* const found = find(name);
  return found != nullptr ? found->placement : Placement();
}

Argument Call::add_workspace(size_t bytes, int64_t offset) const {
  return add_tensor(
      {"workspace", ElementType::e4m3, {1, static_cast<int64_t>(bytes)}, Access::scratch},
      {.offset = offset}, nullptr);
}

LaunchStatus LaunchStatus::of(const kernels::Status& status) {
  if (status.ok()) return {};
  return {status.code == kernels::Status::Code::cuda_error ? Code::failed : Code::refused,
          std::string(status.argument) + " " + status.reason};
}

kernels::Type to_kernels(Type type) {
  using Theirs = kernels::Type;
  constexpr std::array kTypes{Theirs::e4m3, Theirs::e5m2, Theirs::bf16, Theirs::f16, Theirs::f32};
  return kTypes.at(static_cast<size_t>(type));
}

}  // namespace fp8check::harness
