// A fixture for small kernels, written in the tests, that run on the emulator.
#pragma once

#include <gmock/gmock.h>

#include "target/ptx_hopper.cuh"

namespace fp8check::emulator {

inline void PrintTo(const Fault& fault, std::ostream* out) {
  *out << "kind " << static_cast<int>(fault.kind) << ": " << fault.message;
}

}  // namespace fp8check::emulator

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

using testing::AllOf;
using testing::HasSubstr;
using Kind = emulator::Fault::Kind;
using MaybeFault = std::optional<emulator::Fault>;

inline testing::Matcher<MaybeFault> IsFault(Kind kind,
                                            const testing::Matcher<std::string>& message) {
  return testing::Optional(AllOf(testing::Field("kind", &emulator::Fault::kind, kind),
                                 testing::Field("message", &emulator::Fault::message, message)));
}

inline testing::Matcher<MaybeFault> IsFault(Kind kind, const char* part) {
  return IsFault(kind, HasSubstr(part));
}

inline testing::Matcher<MaybeFault> IsClean() { return testing::Eq(std::nullopt); }

class EmulatedKernel : public testing::Test {
 protected:
  EmulatedKernel() {
    input.fill(7);
    machine.map("input", input.data(), sizeof input, false);
    machine.map("output", output.data(), sizeof output, true);
  }

  static MaybeFault run(const emulator::Grid& grid, const std::function<void()>& kernel) {
    emulator::run_grid(grid, kernel);
    return emulator::Machine::current().take_fault();
  }

  emulator::Machine machine;
  alignas(16) std::array<uint32_t, 64> input{};
  alignas(16) std::array<uint32_t, 64> output{};
};

inline constexpr emulator::Grid kOneThread{1, 1, 256, 1};
inline constexpr emulator::Grid kOneWarp{1, 32, 256, 1};
inline constexpr emulator::Grid kTwoWarps{1, 64, 256, 1};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
