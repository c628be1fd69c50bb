// A Call is a case laid out on a device. Every subject gets the same one, whoever wrote it.
#pragma once

#include "model/outcome.h"

namespace fp8check::harness {

struct DeviceInfo {
  bool is_gpu = false;
  std::string name;
  int architecture = 0;
  int multiprocessors = 0;
  std::string driver;
  /// The model that each instruction was found to follow. Nothing if it fits none or is absent.
  std::optional<reference::Instruction> mma;
  std::optional<reference::Instruction> wgmma;

  [[nodiscard]] bool has_wgmma() const { return architecture == 90; }
};

/// A tensor in guarded memory on the device.
struct Argument {
  TensorSpec spec;
  Placement placement = {};
  MatrixView first_item = {};
  int64_t item_stride = 0;
  /// Keeps the memory mapped for someone who may outlive the call, though not the device.
  std::shared_ptr<const void> owner = {};

  [[nodiscard]] void* data() const { return const_cast<void*>(first_item.data); }
  /// In elements, for each dimension of its shape.
  [[nodiscard]] Shape strides() const;
};

struct Call {
  Case spec;  ///< With the subject's own keys.
  const DeviceInfo& device;
  kernels::Stream stream;         ///< All the work must go on it.
  std::vector<Argument> tensors;  ///< Those that the case has, in the operation's order.
  const Matrices& inputs;         ///< Their values, on the host.
  /// Lays out a further tensor, which is guarded like the others. Without values, it is poison.
  std::function<Argument(const TensorSpec&, const Placement&, const Matrix* values)> add_tensor;
  /// For memory that a subject guards itself. The function runs after each launch has finished, and
  /// gives a line for each guard that was overwritten.
  std::function<void(std::function<std::string()>)> add_guards;

  /// Null if the case has no such tensor.
  [[nodiscard]] const Argument* find(std::string_view name) const;
  /// For a tensor that it lacks: null, and dense.
  template <class T = void>
  [[nodiscard]] T* data(std::string_view name) const {
    const Argument* const found = find(name);
    return found != nullptr ? static_cast<T*>(found->data()) : nullptr;
  }
  [[nodiscard]] Placement placement(std::string_view name) const;

  /// Poisoned memory for the kernel's own use.
  [[nodiscard]] Argument add_workspace(size_t bytes, int64_t offset = 0) const;
};

/// How an attempt to enqueue a kernel ended.
struct LaunchStatus {
  enum class Code : uint8_t { enqueued, refused, failed, not_captured };

  Code code = Code::enqueued;
  std::string reason = {};

  [[nodiscard]] bool ok() const { return code == Code::enqueued; }

  static LaunchStatus refused(std::string reason) { return {Code::refused, std::move(reason)}; }
  static LaunchStatus failed(std::string reason) { return {Code::failed, std::move(reason)}; }
  static LaunchStatus of(const kernels::Status& status);
};

/// Enqueues a kernel on the stream of a call.
using Launch = std::function<LaunchStatus()>;

/// A kernel that is ready to run on a call. It outlives the Call, though not its memory.
struct Prepared {
  /// A check runs the first. A library may offer other algorithms, which a benchmark tries too.
  std::vector<Launch> launches;
  Rules rules = Rules();
  std::vector<Path> paths = {};
  Tile tile = {};
  /// For a kernel that knows its paths only once it has been launched.
  std::function<std::vector<Path>()> paths_after_launch = {};
  /// For a framework that must capture graphs itself: returns what replays one.
  std::function<Launch()> capture = {};
  std::function<Jit()> jit_after_launch = {};

  static Prepared ending_with(const LaunchStatus& status) {
    return {{[status] { return status; }}};
  }
  [[nodiscard]] std::vector<Path> paths_taken() const {
    return paths_after_launch ? paths_after_launch() : paths;
  }
};

kernels::Type to_kernels(Type type);

}  // namespace fp8check::harness
