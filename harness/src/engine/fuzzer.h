// Mutates the cases that took a kernel's PTX somewhere new.
#pragma once

#include <map>

#include "engine/executor.h"

namespace fp8check::harness {

/// Many small cases reach more than a few large ones.
inline constexpr double kFuzzedWork = 2e6;

class Fuzzer {
 public:
  Fuzzer(int64_t seed, double max_work) : random_(Random(seed).fork("fuzz")), max_work_(max_work) {}

  /// Mostly puts a mutated case in the place of a generated one, and asks for its coverage.
  [[nodiscard]] std::optional<Job> vary(std::optional<Job> generated);
  void learn(const Finished& finished);

  /// For each kernel, how far it got, and the lines that no case reached.
  [[nodiscard]] std::string describe() const;

 private:
  struct Progress {
    emulator::Coverage coverage;
    std::vector<Case> corpus;
  };

  [[nodiscard]] bool suits(const Subject& subject, const Case& c) const;

  Random random_;
  double max_work_;
  std::map<std::string, Progress> by_kernel_;
};

}  // namespace fp8check::harness
