// A fixture for tests that run kernels: on the emulator as two GPUs, and on a real one.
#pragma once

#include <gtest/gtest.h>

#include "base/errors.h"
#include "device/probe.h"
#include "engine/check.h"
#include "engine/launch_modes.h"
#include "library/kernel_library.h"
#include "ops/registry.h"

namespace fp8check::harness {

enum class Where : uint8_t { emulated_hopper, emulated_ada, gpu };

class OnDevice : public testing::TestWithParam<Where> {
 protected:
  void SetUp() override {
    try {
      device_ = GetParam() == Where::gpu
                    ? open_gpu()
                    : open_emulator({.architecture = GetParam() == Where::emulated_ada ? 89 : 90});
    } catch (const NoGpu& reason) {
      GTEST_SKIP() << "no GPU: " << reason.what();
    }
    identify_instructions(*device_);
  }

  [[nodiscard]] Device& device() const { return *device_; }

  [[nodiscard]] const kernels::KernelLibrary& library() const {
    return built_in_kernels(device_->info().is_gpu);
  }

  /// Calls one of our kernels itself, and not through a subject.
  template <class Args>
  Outcome execute_call(Trial& trial, kernels::Status (*call)(const Args&, kernels::Stream),
                       const Args& args) const {
    return execute(trial, [&] { return LaunchStatus::of(call(args, device_->stream())); });
  }

  /// Our kernels for an operation, as far as the device runs them.
  [[nodiscard]] std::vector<const Subject*> subjects(std::string_view operation) const {
    std::vector<const Subject*> found;
    for (const Subject& subject : all_subjects()) {
      if (!subject.is_peer && subject.operation->name == operation &&
          subject.runs_on(device_->info())) {
        found.push_back(&subject);
      }
    }
    return found;
  }

 private:
  std::unique_ptr<Device> device_;
};

inline testing::AssertionResult is_exact(const Judgement& judgement) {
  if (judgement.verdict == Verdict::exact) return testing::AssertionSuccess();
  return testing::AssertionFailure() << name_of(judgement.verdict) << ": " << judgement.detail;
}

/// The call of a trial whose case has the keys of our subjects, as a parsed one does.
inline Call call_of(Trial& trial) { return trial.call(trial.spec()); }

inline void PrintTo(Where where, std::ostream* out) {
  *out << (where == Where::gpu ? "gpu" : where == Where::emulated_ada ? "ada" : "hopper");
}

}  // namespace fp8check::harness

// CTest labels a test by whether its name starts with Gpu.
#define FP8CHECK_ON_GPU(Suite) \
  INSTANTIATE_TEST_SUITE_P(Gpu, Suite, testing::Values(::fp8check::harness::Where::gpu))
#define FP8CHECK_ON_EVERY_DEVICE(Suite)                                                 \
  INSTANTIATE_TEST_SUITE_P(Emulator, Suite,                                             \
                           testing::Values(::fp8check::harness::Where::emulated_hopper, \
                                           ::fp8check::harness::Where::emulated_ada));  \
  FP8CHECK_ON_GPU(Suite)
