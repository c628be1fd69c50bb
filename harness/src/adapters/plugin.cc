#include "adapters/plugin.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>

#include "adapters/plugin_call.h"
#include "adapters/plugin_v1.h"
#include "base/errors.h"
#include "base/text.h"
#include "device/stand_in.h"
#include "ops/registry.h"

namespace fp8check::harness {
namespace {

std::function<const char*()> bind_v2(const fp8check_kernel& kernel, const Call& call,
                                     void* stream) {
  const auto arguments = std::make_shared<PluginCall>(call, stream);
  if (kernel.workspace_bytes != nullptr) {
    const fp8check_call without_workspace = arguments->get();
    const size_t bytes = kernel.workspace_bytes(&without_workspace);
    if (bytes > size_t{kMaxSize}) throw InputError("a workspace is over the limit of 2^34 bytes");
    if (bytes > 0) arguments->add(call.add_workspace(bytes));
  }
  return [run = kernel.run, arguments] {
    const fp8check_call whole = arguments->get();
    return run(&whole);
  };
}

Prepared prepare_plugin(const fp8check_kernel& kernel, const Call& call, bool /*inside*/) {
  void* const stream = kernel.on_host != 0 ? nullptr : call.stream;
  return {{[run = (kernel.run != nullptr ? bind_v2 : bind_v1)(kernel, call, stream)] {
    try {
      const char* const reason = run();
      if (reason == nullptr) return LaunchStatus();
      return LaunchStatus::refused("it says: " + printable(reason));
    } catch (const std::exception& error) {
      return LaunchStatus::failed("it threw: " + printable(error.what()));
    }
  }}};
}

/// Empty if its launches reach the emulator.
std::string obstacle_to_emulating(void* library) {
  if (dlsym(library, "cublasLtMatmul") != nullptr) {
    return "it links cuBLAS, which has no PTX that the emulator can run. Check it on a GPU";
  }
  if (!has_stand_ins())
    return "lib/fp8check, with the emulator's runtime, is not beside bin/fp8check";
  return attach_stand_in(library) ? ""
                                  : "it has the static CUDA runtime. For the emulator, build it "
                                    "with nvcc -cudart shared";
}

/// Our own kernels as nvcc built them, so that the interpreter can be held to the source target.
bool load_our_kernels(void* library, const std::string& path, std::vector<Subject>& subjects) {
  const auto* const source =
      static_cast<const KernelSource*>(dlsym(library, "fp8check_our_kernels"));
  if (source == nullptr) return false;
  const bool is_interpreted = attach_stand_in(library);
  for (Subject& subject : make_subjects(*source)) {
    subject.plugin = path;
    subject.is_interpreted = is_interpreted;
    if (!subject.is_peer) subjects.push_back(std::move(subject));
  }
  return true;
}

fp8check_plugin describe(void* library) {
  void* const entry = dlsym(library, "fp8check_describe");
  if (entry == nullptr) throw InputError("it has no FP8CHECK_PLUGIN(...)");
  const fp8check_plugin plugin = reinterpret_cast<fp8check_plugin (*)()>(entry)();
  if (plugin.version < 1 || plugin.version > FP8CHECK_PLUGIN_VERSION) {
    throw InputError(
        fmt::format("it is for version {} of the interface, and this program has 1 to {}",
                    plugin.version, FP8CHECK_PLUGIN_VERSION));
  }
  if (plugin.kernel_count == 0 || plugin.kernels == nullptr) throw InputError("it has no kernels");
  return plugin;
}

void load_plugin(const std::string& path, bool emulated, std::vector<Subject>& subjects) {
  void* const library = load_library(path, emulated);
  if (load_our_kernels(library, path, subjects)) return;
  const fp8check_plugin plugin = describe(library);
  const std::string obstacle = emulated ? obstacle_to_emulating(library) : "";
  for (size_t i = 0; i < plugin.kernel_count; ++i) {
    // Its struct may have fewer members than ours, or more.
    fp8check_kernel kernel;
    std::memcpy(static_cast<void*>(&kernel),
                reinterpret_cast<const char*>(plugin.kernels) + i * plugin.kernel_bytes,
                std::min(sizeof kernel, plugin.kernel_bytes));
    Foreign foreign = foreign_of(kernel);
    foreign.is_interpreted = emulated && obstacle.empty() && !foreign.on_host;
    Subject subject = foreign_subject(foreign);
    if (!foreign.on_host) subject.why_not_emulated = obstacle;
    if (std::ranges::count(subjects, subject.name, &Subject::name) > 0) {
      throw InputError(fmt::format("two kernels are named {}", subject.name));
    }
    subject.plugin = path;
    subjects.push_back(std::move(subject));
  }
}

}  // namespace

Foreign foreign_of(const fp8check_kernel& kernel) {
  const auto text = [](const char* pointer) {
    return std::string(pointer != nullptr ? pointer : "");
  };
  const std::string name = kernel.name != nullptr ? kernel.name : "kernel";
  std::vector<std::string> operations = v1_operations(kernel);
  const bool is_v2 = kernel.run != nullptr;
  if (is_v2) operations.push_back(text(kernel.operation));
  const bool has_v2_members =
      kernel.operation != nullptr || kernel.keys != nullptr || kernel.workspace_bytes != nullptr;
  if (operations.size() != 1 || operations.front().empty() || (has_v2_members && !is_v2)) {
    throw InputError(
        fmt::format("kernel {} must have `operation` and `run`, or else must have one of {}",
                    in_quotes(name), kV1Functions));
  }
  const Operation& operation = find_operation(operations.front());
  return {.name = name,
          .operation = &operation,
          .domain = kernel.domain != nullptr ? std::optional(text(kernel.domain)) : std::nullopt,
          .held_to = text(kernel.held_to),
          .on_host = kernel.on_host != 0,
          .usual = kernel.on_host != 0 ? "launch=plain,repeat" : "",
          .keys = parse_own_keys(operation, text(kernel.keys)),
          .prepare = std::bind_front(prepare_plugin, kernel),
          .withheld = withheld_from_v1(kernel)};
}

void* load_library(const std::string& path, bool emulated) {
  if (emulated && has_stand_ins()) load_stand_ins();
  // dlopen would look for a bare name along the library path, and not here.
  void* const library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library != nullptr) return library;
  const std::string reason = printable(dlerror());
  const auto lacks = [&](const char* prefix) {
    return reason.find(std::string("undefined symbol: ") + prefix) != std::string::npos;
  };
  if (!emulated || !(lacks("cu") || lacks("__cuda"))) throw InputError(reason);
  throw Unsupported(
      fmt::format("unsupported: {}. The emulator's CUDA runtime lacks that function. Check this "
                  "kernel on a GPU, or keep to the functions that docs/ptx.md lists.",
                  reason));
}

std::vector<Subject> load_plugins(const std::vector<std::string>& paths, bool emulated) {
  std::vector<Subject> subjects;
  for (const std::string& path : paths) {
    try {
      load_plugin(path, emulated, subjects);
    } catch (const Unsupported&) {
      throw;
    } catch (const std::exception& error) {
      throw InputError(
          fmt::format("cannot load the plug-in {}: {}", printable(path), error.what()));
    }
  }
  return subjects;
}

}  // namespace fp8check::harness
