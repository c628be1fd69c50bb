// The host side of the emulated target. Work is done at once.
#pragma once

#include <cstring>

#include "common/basics.h"
#include "fp8check/emulator/instructions.h"
#include "fp8check/emulator/machine.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

using emulator::TensorMap;

inline Status query_device(DeviceInfo& device) {
  const emulator::Config& config = emulator::Machine::current().config();
  device = {config.architecture, config.multiprocessors};
  return {};
}

inline Status zero_async(void* data, size_t bytes, Stream stream) {
  emulator::Machine& machine = emulator::Machine::current();
  if (!machine.admit_to(stream) || !machine.config().runs_kernels) return {};
  machine.late_input = {};
  if (machine.allows(data, bytes, true)) {
    std::memset(data, 0, bytes);
  } else {
    machine.record_fault(
        {emulator::Fault::Kind::out_of_bounds, "memset: " + machine.objection(data, bytes, true)});
  }
  return {};
}

/// Refuses what the driver refuses.
inline Status make_tensor_map(const TensorMapSpec& spec, TensorMap& map) {
  const auto is_stride = [&](int64_t elements) {
    const int64_t bytes = elements * spec.element_bytes;
    return bytes % 16 == 0 && bytes < int64_t{1} << 40;
  };
  const auto fits = [](int64_t size, int64_t limit) { return size >= 1 && size <= limit; };
  if (reinterpret_cast<uintptr_t>(spec.data) % 16 != 0 || !is_stride(spec.ld) ||
      !is_stride(spec.item_stride) || !fits(spec.items, int64_t{1} << 32) ||
      !fits(spec.rows, int64_t{1} << 32) || !fits(spec.cols, int64_t{1} << 32) ||
      !fits(spec.box_rows, 256)) {
    return {Status::Code::cuda_error, "device", "refused a tensor map"};
  }
  map = {spec.data, spec.element_bytes, spec.rows,  spec.cols,
         spec.ld,   spec.box_rows,      spec.items, spec.item_stride};
  return {};
}

template <class Params>
Status launch(void (*kernel)(Params), const LaunchShape& shape, Stream stream,
              const Params& params) {
  if (!emulator::Machine::current().admit_to(stream)) return {};
  emulator::run_grid(
      {shape.blocks, shape.threads, shape.shared_bytes, shape.cluster, shape.is_dependent},
      [&] { kernel(params); });
  return {};
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
