#include "callable.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "base/errors.h"
#include "base/text.h"
#include "engine/configs.h"
#include "model/packing.h"
#include "tensor.h"

namespace fp8check::python {
namespace {

using namespace harness;

nb::object tensor_over(void* data, const Shape& shape, const Shape& strides, Type type, int gpu,
                       const std::shared_ptr<const void>& memory) {
  using Share = std::shared_ptr<const void>;
  const nb::capsule owner(new Share(memory),
                          [](void* share) noexcept { delete static_cast<Share*>(share); });
  const std::vector<size_t> sizes(shape.begin(), shape.end());
  return nb::cast(nb::ndarray<nb::pytorch>(
      data, sizes.size(), sizes.data(), owner, strides.data(), dtype_of(type),
      gpu < 0 ? nb::device::cpu::value : nb::device::cuda::value, std::max(gpu, 0)));
}

/// A `_calls.Lent`. It has no memory if it is empty, or if the argument has none.
nb::tuple lend(const Argument& argument, int gpu) {
  const TensorSpec& spec = argument.spec;
  const bool has_memory = argument.owner && std::ranges::count(spec.shape, 0) == 0;
  const nb::object memory = has_memory
                                ? tensor_over(argument.data(), spec.shape, argument.strides(),
                                              argument.first_item.type, gpu, argument.owner)
                                : nb::none();
  return nb::make_tuple(spec.name, static_cast<int>(spec.type), memory, spec.shape,
                        argument.strides(), argument.placement.offset, spec.access == Access::input,
                        spec.offer != Offer::always);
}

/// With the strides that it has in a trial.
Argument without_memory(const PlacedTensor& tensor) {
  const auto& [spec, place] = tensor;
  const int64_t ld = std::max(place.ld, spec.line_length(place.layout));
  const int64_t lines = spec.lines_in_an_item(place.layout);
  const MatrixView item{carrier_of(spec.type), nullptr, lines, spec.line_length(place.layout), ld};
  return {spec, place, place.layout == Layout::row ? item : item.transposed(),
          (lines + place.gap) * ld};
}

/// A `_calls.Case`.
nb::tuple describe(const Case& c, const std::vector<Argument>& arguments, int gpu) {
  nb::list tensors;
  for (const Argument& argument : arguments) tensors.append(lend(argument, gpu));
  nb::dict options;
  for (const PythonOption& option : c.operation().interface.python_options) {
    options[option.name.c_str()] = option.value(c);
  }
  const auto text_of = [&](std::string_view key) { return to_text(*c.find(key), c.value(key)); };
  return nb::make_tuple(tensors, options, c[kConfig], text_of(kPoison.name),
                        text_of(kGuardPage.name), text_of(kLaunchMode.name));
}

/// A step of a Python call gives None, or whether it is a refusal and its reason.
LaunchStatus status_of(const nb::object& answer, LaunchStatus::Code failure) {
  if (answer.is_none()) return {};
  return {nb::cast<bool>(answer[0]) ? LaunchStatus::Code::refused : failure,
          "it " + printable(nb::cast<std::string>(answer[1]))};
}

/// From a `_configs.Jit`.
Jit jit_of(const nb::object& seen) {
  Jit jit{nb::cast<bool>(seen.attr("compiles")), nb::cast<double>(seen.attr("seconds"))};
  for (const nb::handle each : seen.attr("tuned").attr("values")()) {
    const auto [name, configs, used, text] =
        nb::cast<std::tuple<std::string, int64_t, int64_t, std::string>>(each);
    jit.tuned.push_back({printable(name), configs, used, printable(text)});
  }
  return jit;
}

}  // namespace

Device& device_for(int gpu) {
  static auto& devices = *new std::map<int, std::unique_ptr<Device>>;
  if (!devices[gpu]) devices[gpu] = gpu < 0 ? open_host() : open_gpu();
  return *devices[gpu];
}

Device& emulator_for(int architecture) {
  static auto& devices = *new std::map<int, std::unique_ptr<Device>>;
  if (!devices[architecture]) devices[architecture] = open_emulator({.architecture = architecture});
  return *devices[architecture];
}

nb::object allocate_between_guard_pages(int gpu, size_t bytes) {
  Device& device = device_for(gpu);
  try {
    const std::shared_ptr<Region> region(new Region(device.allocate(bytes)), [&device](Region* it) {
      device.release(*std::unique_ptr<Region>(it));
    });
    return tensor_over(region->data, {static_cast<int64_t>(region->bytes)}, {1}, Type::e4m3, gpu,
                       region);
  } catch (const InputError&) {
    throw std::bad_alloc();
  }
}

Prepared prepare_callable(const nb::callable& make_call, int gpu, const Call& call, bool inside) {
  const LaunchMode mode = call.spec[kLaunchMode];
  const bool on_side_stream = gpu >= 0 && mode != LaunchMode::plain && mode != LaunchMode::repeat;
  const nb::object made = make_call(describe(call.spec, call.tensors, gpu), inside,
                                    on_side_stream ? reinterpret_cast<uintptr_t>(call.stream) : 0);
  call.add_guards([made] { return nb::cast<std::string>(made.attr("damage")()); });

  using Code = LaunchStatus::Code;
  return {.launches = {[made] { return status_of(made.attr("launch")(), Code::failed); }},
          .capture = [made]() -> Launch {
            const LaunchStatus captured = status_of(made.attr("capture")(), Code::not_captured);
            return [=] {
              return captured.ok() ? status_of(made.attr("replay")(), Code::failed) : captured;
            };
          },
          .jit_after_launch = [made] { return jit_of(made.attr("jit")); }};
}

Jit compile_callable(const nb::callable& compile, const std::vector<Case>& cases) {
  nb::list described;
  for (const Case& c : cases) {
    std::vector<Argument> arguments;
    for (const TensorSpec& tensor : c.operation().tensors(c)) {
      if (tensor.is_present) arguments.push_back(without_memory(as_given_to_a_kernel(tensor, c)));
    }
    described.append(describe(c, arguments, -1));
  }
  return jit_of(compile(described));
}

}  // namespace fp8check::python
