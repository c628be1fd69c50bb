// Runs single tensor-core instructions on random inputs, to learn which model a device follows.
#pragma once

#include "device/device.h"

namespace fp8check::harness {

enum class Probed : uint8_t { mma, wgmma };

std::string_view name_of(Probed instruction);
/// Those that the device has.
std::vector<Probed> instructions_of(const DeviceInfo& device);
/// The outputs of one instruction.
int64_t outputs_of(Probed instruction);

/// A batch of instructions, and what the device made of them.
struct Recording {
  Matrix a;
  Matrix b;
  Matrix c;
  Matrix out;
  int64_t batch = 0;

  /// What `out` would be if the device followed this model.
  [[nodiscard]] Matrix under(reference::Instruction model) const;
};

/// `round` seeds the inputs, and its low two bits choose the pair of formats.
Recording record(Device& device, Probed instruction, int64_t batch, uint64_t round);

/// Sets the device's `mma` and `wgmma` to the models that fit them.
void identify_instructions(Device& device);

}  // namespace fp8check::harness
