// Runs generated cases on a copy of the kernels that counts its lines, for ci/coverage.sh. They run
// in this process, because a worker is killed without writing its counts.
#include <fmt/core.h>

#include "base/errors.h"
#include "device/probe.h"
#include "engine/campaign.h"
#include "library/kernel_library.h"
#include "ops/registry.h"

namespace fp8check::kernels::libraries::covered {
const KernelLibrary& kernel_library();
}

namespace fp8check::harness {
namespace {

constexpr int64_t kSeed = 1;
constexpr double kMaxWork = 3e7;

class FirstFailure : public CampaignObserver {
 public:
  bool finished(const Finished& finished) override {
    if (finished.outcome.verdict != Verdict::exact) found = finished;
    return false;
  }

  std::optional<Finished> found;
};

int cover(int64_t cases) {
  const std::unique_ptr<Device> device = open_emulator({});
  identify_instructions(*device);
  InProcessExecutor executor(*device);
  const KernelSource covered = [](bool /*on_gpu*/) -> const kernels::KernelLibrary& {
    return kernels::libraries::covered::kernel_library();
  };
  for (const Subject& subject : make_subjects(covered)) {
    if (subject.is_peer) continue;
    FirstFailure failure;
    int64_t index = 0;
    const auto next_job = [&]() -> std::optional<Job> {
      if (index == cases || failure.found) return std::nullopt;
      return generate_job({&subject}, device->info(), kSeed, index++, kMaxWork);
    };
    run_campaign(executor, next_job, failure);
    if (const auto& found = failure.found) {
      fmt::print("{} {}\n{}", name_of(found->outcome.verdict), to_text(found->job.spec),
                 found->outcome.detail);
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
