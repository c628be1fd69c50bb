// Checks a kernel from inside your own program. Link fp8check::harness.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "fp8check/plugin.h"

namespace fp8check {

struct Options {
  int64_t seed = 0;
  int64_t cases = 0;  ///< This many random cases. Zero means the default plan.
  bool accept_bounded = false;
  std::string replay = {};  ///< A case line, or a file of them, to run in place of generated cases.
  std::string json = {};    ///< Where to write a run record.
  std::string save = {};    ///< A folder for the result file of a failure.
  bool allow_refused = false;  ///< Pass though over 5% of the cases in its domain were refused.
  bool strict = false;         ///< A case with a warning is wrong.
  /// Further sizes to check: {n, k} or {m, n, k}; for quantize and amax, {rows, cols}.
  std::vector<std::vector<int64_t>> shapes = {};
  double max_work = 0;  ///< Of the largest case, in multiplications. Zero means production sizes.
  /// For a program that is linked with the emulator's CUDA runtime.
  std::string arch = "sm_90";
  double fuzz = 0;  ///< Mutate cases toward new branches for this many seconds, on the emulator.
};

struct Report {
  std::string verdict;  ///< exact, wrong, incomplete, bounded, or refused if every case was.
  bool passed = false;
  std::string arithmetic;    ///< Or the convention. Empty if none fits.
  std::string failing_case;  ///< Shrunk, where that was possible.
  std::string diagnosis;
  int64_t exact = 0;
  int64_t wrong = 0;
  int64_t bounded = 0;
  int64_t refused = 0;
  std::string text;                   ///< All of it, for a person to read.
  std::vector<std::string> warnings;  ///< Each habit, with an input and its effect.
};

/// The kernel needs a GPU, and there is none that runs FP8.
struct NoGpu : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The structs above have grown, so a program that was built with release 0.1 gets another symbol.
inline namespace v2 {

/// Runs in this process, and stops at the first wrong case. It uses the current GPU, or the
/// emulator if the program has that one's CUDA runtime. A case that kills the CUDA context is
/// reported as it was found. Throws NoGpu, or another std::exception that names a mistake in
/// `kernel` or `options`, or what the emulator does not support.
Report check(const fp8check_kernel& kernel, const Options& options = {});

}  // namespace v2

}  // namespace fp8check
