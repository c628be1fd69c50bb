// What a folder under ops/ hands to the registry.
#pragma once

#include "engine/benchmark.h"

namespace fp8check::kernels {
struct KernelLibrary;
}

namespace fp8check::harness {

/// Gives one build of our kernels, for the GPU or for the emulator.
using KernelSource = const kernels::KernelLibrary& (*)(bool on_gpu);

struct Benchmark {
  std::string suite;
  std::string settings;  ///< A case line, less its operation.
  bool is_served = false;
};

struct Module {
  const Operation* operation = nullptr;
  /// Our kernels for it, the fastest last, and then other people's libraries.
  std::function<std::vector<Subject>(KernelSource)> subjects = {};
  std::vector<Benchmark> benchmarks = {};
  MakePeer make_peer = {};
  /// The settings that a conventional test would try: a few aligned shapes, under usual options.
  std::vector<std::string> conventional_shapes = {};
  std::vector<std::string> conventional_options = {""};
  /// The input that a server rotates. One of the subjects must then be a peer.
  std::string weights = {};
};

}  // namespace fp8check::harness
