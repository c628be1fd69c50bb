#include "adapters/plugin.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace fp8check::harness {
namespace {

static_assert(FP8CHECK_F32 == static_cast<int>(Type::f32) &&
              FP8CHECK_BLOCK == static_cast<int>(Scaling::block));

fp8check_tensor tensor_of(const Trial& trial, std::string_view name) {
  const GuardedBuffer* const buffer = trial.find(name);
  if (buffer == nullptr) return {};
  const MatrixView view = buffer->on_device();
  return {buffer->data(), static_cast<int32_t>(view.type), view.rows, view.cols, view.row_stride,
          view.col_stride};
}

template <class Call>
Prepared prepared_for(const char* (*function)(const Call*), const Call& call) {
  return {{[=] {
    using Code = kernels::Status::Code;
    try {
      const char* const reason = function(&call);
      if (reason == nullptr) return kernels::Status{};
      return status_with(Code::invalid_argument, "it says:", printable(reason));
    } catch (const std::exception& error) {
      return status_with(Code::cuda_error, "it threw:", printable(error.what()));
    }
  }}};
}

Prepared prepare(const fp8check_kernel& kernel, Trial& trial) {
  const Case& c = trial.spec();
  const auto tensor = [&](std::string_view name) { return tensor_of(trial, name); };
  const auto scaling = static_cast<int32_t>(c.scaling);
  void* const stream = kernel.on_host != 0 ? nullptr : trial.device().stream();
  if (kernel.gemm != nullptr) {
    return prepared_for(kernel.gemm,
                        {c.m, c.n, c.k, tensor("a"), tensor("b"), tensor("out"), tensor("bias"),
                         tensor("scale_a"), tensor("scale_b"), tensor("out_scale"), scaling,
                         c.accumulation == Accumulation::fast ? 1 : 0, stream});
  }
  if (kernel.amax != nullptr)
    return prepared_for(kernel.amax, {tensor("x"), tensor("amax"), stream});
  const bool given = trial.find("scale")->access() == Access::input;
  return prepared_for(kernel.quantize, {tensor("x"), tensor("out"), tensor("scale"), tensor("amax"),
                                        given ? 1 : 0, scaling, c.square_blocks ? 128 : 1, stream});
}

fp8check_plugin describe(const std::filesystem::path& path) {
  // dlopen would look for a bare name along the library path, and not here.
  void* const library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw InputError(printable(dlerror()));
  void* const entry = dlsym(library, "fp8check_describe");
  if (entry == nullptr) throw InputError("it has no FP8CHECK_PLUGIN(...)");
  const fp8check_plugin plugin = reinterpret_cast<fp8check_plugin (*)()>(entry)();
  if (plugin.version != FP8CHECK_PLUGIN_VERSION) {
    throw InputError(fmt::format("it is for version {} of the interface, and this program has {}",
                                 plugin.version, FP8CHECK_PLUGIN_VERSION));
  }
  if (plugin.kernel_count == 0 || plugin.kernels == nullptr) throw InputError("it has no kernels");
  return plugin;
}

void load_plugin(const std::string& path, std::vector<Subject>& subjects) {
  const fp8check_plugin plugin = describe(path);
  for (size_t i = 0; i < plugin.kernel_count; ++i) {
    // Its struct may have fewer members than ours, or more.
    fp8check_kernel kernel;
    std::memcpy(static_cast<void*>(&kernel),
                reinterpret_cast<const char*>(plugin.kernels) + i * plugin.kernel_bytes,
                std::min(sizeof kernel, plugin.kernel_bytes));
    Subject subject = foreign_subject(foreign_of(kernel));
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
  const std::array has{kernel.gemm != nullptr, kernel.quantize != nullptr, kernel.amax != nullptr};
  const std::string name = kernel.name != nullptr ? kernel.name : "kernel";
  if (std::ranges::count(has, true) != 1) {
    throw InputError(
        fmt::format("kernel {} must have one of gemm, quantize and amax", in_quotes(name)));
  }
  return {.name = name,
          .operation = kOperations.at(std::ranges::find(has, true) - has.begin()),
          .domain = text(kernel.domain),
          .held_to = text(kernel.held_to),
          .on_host = kernel.on_host != 0,
          .usual = kernel.on_host != 0 ? "launch=plain,repeat" : "",
          .prepare = [kernel](Trial& trial, bool /*inside*/) { return prepare(kernel, trial); }};
}

std::vector<Subject> load_plugins(const std::vector<std::string>& paths) {
  std::vector<Subject> subjects;
  for (const std::string& path : paths) {
    try {
      load_plugin(path, subjects);
    } catch (const std::exception& error) {
      throw InputError(
          fmt::format("cannot load the plug-in {}: {}", printable(path), error.what()));
    }
  }
  return subjects;
}

}  // namespace fp8check::harness
