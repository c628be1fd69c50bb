// Runs generated cases on a copy of the kernels that counts its lines, for ci/coverage.sh. They run
// in this process, because a worker is killed without writing its counts.
#include <fmt/core.h>

#include "base/errors.h"
#include "device/probe.h"
#include "engine/campaign.h"
#include "engine/check.h"

namespace fp8check::kernels::libraries::covered {
const KernelLibrary& kernel_library();
}

namespace fp8check::harness {
namespace {

constexpr int64_t kSeed = 1;
constexpr double kMaxWork = 3e7;

int cover(int64_t cases) {
  const std::unique_ptr<Device> device = open_emulator({});
  device->use_kernels(kernels::libraries::covered::kernel_library());
  identify_instructions(*device);
  for (const Subject& subject : all_subjects()) {
    if (subject.is_peer) continue;
    for (int64_t index = 0; index < cases; ++index) {
      const Case c = generate_job({&subject}, device->info(), kSeed, index, kMaxWork).spec;
      const Outcome outcome = check(subject, c, *device);
      if (outcome.verdict == Verdict::exact) continue;
      fmt::print("{} {}\n{}", name_of(outcome.verdict), to_text(c), outcome.detail);
      return kExitWrong;
    }
    fmt::print("{}: {} cases exact\n", subject.name, cases);
  }
  return kExitExact;
}

}  // namespace
}  // namespace fp8check::harness

int main(int argc, char** argv) {
  using namespace fp8check::harness;
  try {
    const int64_t cases = argc == 2 ? std::strtoll(argv[1], nullptr, 10) : 0;
    if (cases < 1) throw InputError("give the number of cases for each kernel");
    return cover(cases);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return kExitUsage;
  }
}
