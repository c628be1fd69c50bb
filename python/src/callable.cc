#include "callable.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "base/text.h"
#include "tensor.h"

namespace fp8check::python {
namespace {

using namespace harness;

/// A torch tensor over its memory or, if it is empty, its shape.
nb::object lend(const Argument& argument, int gpu) {
  const Shape& shape = argument.spec.shape;
  if (std::ranges::count(shape, 0) > 0) return nb::cast(shape);
  using Share = std::shared_ptr<const void>;
  const nb::capsule owner(new Share(argument.owner),
                          [](void* share) noexcept { delete static_cast<Share*>(share); });
  const std::vector<size_t> sizes(shape.begin(), shape.end());
  return nb::cast(nb::ndarray<nb::pytorch>(
      argument.data(), sizes.size(), sizes.data(), owner, argument.strides().data(),
      dtype_of(argument.first_item.type),
      gpu < 0 ? nb::device::cpu::value : nb::device::cuda::value, std::max(gpu, 0)));
}

/// A step of a Python call gives None, or whether it is a refusal and its reason.
LaunchStatus status_of(const nb::object& answer, LaunchStatus::Code failure) {
  if (answer.is_none()) return {};
  return {nb::cast<bool>(answer[0]) ? LaunchStatus::Code::refused : failure,
          "it " + printable(nb::cast<std::string>(answer[1]))};
}

}  // namespace

Device& device_for(int gpu) {
  static auto& devices = *new std::map<int, std::unique_ptr<Device>>;
  if (!devices[gpu]) devices[gpu] = gpu < 0 ? open_host() : open_gpu();
  return *devices[gpu];
}

Prepared prepare_callable(const nb::callable& make_call, int gpu, const Call& call, bool inside) {
  nb::list tensors;
  for (const Argument& argument : call.tensors) {
    const TensorSpec& spec = argument.spec;
    tensors.append(nb::make_tuple(spec.name, static_cast<int>(spec.type), lend(argument, gpu),
                                  spec.access == Access::input, spec.offer != Offer::always));
  }
  nb::dict options;
  for (const PythonOption& option : call.spec.operation().interface.python_options) {
    options[option.name.c_str()] = option.value(call.spec);
  }
  const LaunchMode mode = call.spec[kLaunchMode];
  const bool on_side_stream = gpu >= 0 && (mode == LaunchMode::stream || mode == LaunchMode::graph);
  const nb::object made = make_call(tensors, options, inside,
                                    on_side_stream ? reinterpret_cast<uintptr_t>(call.stream) : 0);

  using Code = LaunchStatus::Code;
  return {.launches = {[made] { return status_of(made.attr("launch")(), Code::failed); }},
          .capture = [made]() -> Launch {
            const LaunchStatus captured = status_of(made.attr("capture")(), Code::not_captured);
            return [=] {
              return captured.ok() ? status_of(made.attr("replay")(), Code::failed) : captured;
            };
          }};
}

}  // namespace fp8check::python
