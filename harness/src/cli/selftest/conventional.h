// The usual way to test a kernel, for comparison: a fixed list of shapes, normal data, a tolerance.
#pragma once

#include <array>
#include <stdexcept>

#include "cli/selftest/planted.h"
#include "fp8check/emulator/machine.h"

namespace fp8check::harness {

struct Tolerance {
  std::string_view name;
  std::string_view rule;
  bool (*accepts)(const MatrixView& expected, const MatrixView& actual);
};

extern const std::array<Tolerance, 3> kTolerances;

/// Whether the test fails under each tolerance. A crash, a hang or a faulting access fails all.
using ConventionalResult = std::array<bool, 3>;

/// A kernel with no fault switched on was not exact.
struct FalseAlarm : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Runs on the emulator, with its race detector off. Throws FalseAlarm.
std::vector<ConventionalResult> test_conventionally(
    const std::vector<const planted::Fault*>& faults, emulator::Config config, int workers);

}  // namespace fp8check::harness
