// A fixture for small kernels, written in the tests, that run on the emulator.
#pragma once

#include <gmock/gmock.h>

#include "target/ptx_hopper.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

using testing::AllOf;
using testing::HasSubstr;

class EmulatedKernel : public testing::Test {
 protected:
  EmulatedKernel() {
    input.fill(7);
    machine.map("input", input.data(), sizeof input, false);
    machine.map("output", output.data(), sizeof output, true);
  }

  /// The fault, or "".
  static std::string run(const emulator::Grid& grid, const std::function<void()>& kernel) {
    emulator::run_grid(grid, kernel);
    return emulator::Machine::current().take_fault().value_or("");
  }

  emulator::Machine machine;
  alignas(16) std::array<uint32_t, 64> input{};
  alignas(16) std::array<uint32_t, 64> output{};
};

inline constexpr emulator::Grid kOneWarp{1, 32, 256, 1};
inline constexpr emulator::Grid kTwoWarps{1, 64, 256, 1};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
