// What a Triton launch calls to run on the emulator.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/text.h"
#include "callable.h"
#include "fp8check/emulator/ptx.h"
#include "fp8check/emulator/tiled_map.h"

namespace fp8check::python {
namespace {

using emulator::Fault;
using emulator::Machine;
namespace ptx = emulator::ptx;

/// A name, an address and a size.
using Storage = std::tuple<std::string, uintptr_t, size_t>;

/// It is parsed at its first launch, where a refusal has a machine to go to.
struct PtxKernel {
  std::string text;
  std::string name;
  bool fuses;
  std::optional<ptx::Module> module = {};

  /// Parameters that are left over, and their bytes that are, get zeros.
  void run(const ptx::LaunchShape& shape, const std::vector<nb::bytes>& arguments) {
    if (!module) module.emplace(text, fuses);
    const std::vector<size_t>& sizes = module->signature(name).parameter_bytes;
    if (arguments.size() > sizes.size())
      throw ptx::Unreadable("this version of Triton passes its arguments in another way");
    std::vector<std::string> values(sizes.size());
    std::vector<const void*> pointers;
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (i < arguments.size()) values[i].assign(arguments[i].c_str(), arguments[i].size());
      values[i].resize(sizes[i]);
      pointers.push_back(values[i].data());
    }
    module->launch(name, shape, pointers.data());
  }
};

void launch_on(Machine& machine, PtxKernel& kernel, const ptx::LaunchShape& shape,
               const std::vector<nb::bytes>& arguments, const std::vector<Storage>& memory) {
  Machine::make_current(&machine);
  emulator::ScopedMappings mappings(machine);
  for (const auto& [name, address, bytes] : memory)
    mappings.add(name, {std::bit_cast<const std::byte*>(address), bytes}, true);
  try {
    kernel.run(shape, arguments);
  } catch (const ptx::Unreadable& reason) {
    machine.record_fault({Fault::Kind::unsupported, kernel.name + ": " + reason.what()});
  }
}

/// Dimensions run from the innermost, and strides are in bytes from the second.
nb::bytes tensor_map(uint64_t address, int element, int swizzle, bool fills_with_nan,
                     const std::vector<uint64_t>& sizes, const std::vector<uint64_t>& strides,
                     const std::vector<uint32_t>& box) {
  using emulator::TiledMap;
  if (sizes.size() > TiledMap::kMaxRank || box.size() != sizes.size() ||
      strides.size() + 1 != sizes.size())
    throw std::runtime_error("a tensor descriptor must have 1 to 5 dimensions");
  TiledMap map{.address = address,
               .rank = static_cast<uint8_t>(sizes.size()),
               .element = static_cast<TiledMap::Element>(element),
               .swizzle = static_cast<uint8_t>(swizzle),
               .fills_with_nan = static_cast<uint8_t>(fills_with_nan)};
  std::ranges::copy(sizes, map.sizes.begin());
  std::ranges::copy(strides, map.strides.begin());
  std::ranges::copy(box, map.box.begin());
  if (const char* const why = map.objection())
    throw std::runtime_error(std::string("Triton Error [CUDA]: a tensor descriptor is refused: ") +
                             why);
  return nb::bytes(&map, sizeof map);
}

}  // namespace

void bind_emulator(nb::module_& module) {
  using emulator::Config;
  nb::class_<ptx::LaunchShape>(module, "LaunchShape")
      .def(nb::init<emulator::Dims, emulator::Dims, emulator::Dims, int64_t, bool, bool>());
  nb::class_<PtxKernel>(module, "PtxKernel").def(nb::init<std::string, std::string, bool>());
  nb::class_<Machine>(module, "Machine")
      .def(
          "__init__",
          [](Machine* place, int architecture, int64_t max_instructions) {
            new (place)
                Machine({.architecture = architecture, .max_instructions = max_instructions});
            Machine::make_current(nullptr);
          },
          nb::arg("architecture"), nb::arg("max_instructions") = Config().max_instructions)
      .def_static(
          "of_checks", [](int architecture) { return emulator_for(architecture).machine(); },
          nb::rv_policy::reference)
      .def_prop_ro("architecture", [](const Machine& self) { return self.config().architecture; })
      .def_prop_ro("multiprocessors",
                   [](const Machine& self) { return self.config().multiprocessors; })
      .def_prop_ro("max_threads",
                   [](const Machine& self) { return self.config().threads_per_multiprocessor(); })
      .def_prop_ro("max_shared_bytes",
                   [](const Machine& self) { return self.config().max_shared_bytes(); })
      .def("seed_schedule", &Machine::seed_schedule)
      .def("end_earlier_kernel", [](Machine& self) { self.late_input = {}; })
      .def("launch", launch_on)
      .def("give_up",
           [](Machine& self, const std::string& why) {
             self.record_fault({Fault::Kind::unsupported, why});
           })
      .def("take_fault", [](Machine& self) -> std::optional<std::pair<bool, std::string>> {
        const std::optional<Fault> fault = self.take_fault();
        if (!fault) return std::nullopt;
        return std::pair(fault->kind == Fault::Kind::unsupported,
                         harness::printable(fault->message));
      });
  module.def("parse_architecture",
             [](const std::string& name) { return harness::parse_architecture(name); });
  module.def("tensor_map", tensor_map);
}

}  // namespace fp8check::python
