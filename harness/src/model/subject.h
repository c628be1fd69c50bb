// A Subject is a kernel under test. To add one, write a function like those below, and name it in
// all_subjects. See docs/architecture.md.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/trial.h"
#include "model/generate.h"

namespace fp8check::harness {

struct Outcome : Judgement {
  std::vector<std::string> paths = {};  ///< Through the kernel.
  uint64_t digest = 0;                  ///< Of the outputs; 0 if there were none to read.
  bool device_lost = false;             ///< After a fault, a CUDA context is of no more use.
};

struct Prepared {
  /// A check runs the first. A library may offer other algorithms, which a benchmark races too.
  std::vector<Launch> launches;
  /// What a GEMM declares and is held to. Without it, the harness searches.
  std::optional<reference::Arithmetic> arithmetic = {};
  std::vector<std::string> paths = {};
  /// For a framework that must capture graphs itself: returns what replays one.
  std::function<Launch()> capture = {};

  static Prepared refusal(kernels::Status status) {
    return {{[status] { return status; }}};
  }
};

struct Subject {
  std::string name;
  std::string summary;
  Domain domain;
  /// Every path that `prepare` can report, each as "group: name".
  std::vector<std::string> paths;
  std::function<Prepared(Trial&)> prepare;
  std::function<bool(const DeviceInfo&)> runs_on = [](const DeviceInfo&) { return true; };
  /// Whether the probe recognised the instruction that it uses. If not, exact sums must stand in.
  std::function<bool(const DeviceInfo&)> has_model = [](const DeviceInfo&) { return true; };
  bool is_peer = false;  ///< Someone else's, and run only when named.
  /// Cases designed to show its Arithmetic, which a run starts with.
  std::vector<Case> probes = {};
  /// Takes the place of the trial's own judge, and may run the kernel on further trials.
  std::function<Outcome(const Subject&, Trial&)> judge = {};
  std::string plugin = {};  ///< The library that it came from.
};

Subject portable_gemm_subject();
Subject hopper_gemm_subject();
Subject quantize_subject();
Subject amax_subject();
Subject fused_gemm_subject();
Subject linear_forward_subject();
Subject linear_backward_subject();
Subject cublaslt_subject();

const std::vector<Subject>& all_subjects();
/// Throws InputError if there is none of that name.
const Subject& find_subject(std::string_view name);

}  // namespace fp8check::harness
