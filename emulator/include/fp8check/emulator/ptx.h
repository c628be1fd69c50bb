// Kernels as PTX text, run on the current Machine. Internal. See docs/ptx.md.
#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "fp8check/emulator/instructions.h"
#include "fp8check/emulator/machine.h"

namespace fp8check::emulator::ptx {

inline constexpr size_t kMaxTextBytes = size_t{256} << 20;

/// A text or a binary that cannot be read, or that is past a limit.
struct Unreadable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct LaunchShape {
  Dims grid = {1, 1, 1};
  Dims block = {1, 1, 1};
  Dims cluster = {};  ///< Zeros if the launch names none.
  int64_t dynamic_shared_bytes = 0;
  bool is_cooperative = false;
  bool is_dependent = false;
};

struct Signature {
  std::vector<size_t> parameter_bytes = {};
  int64_t static_shared_bytes = 0;
  int64_t max_threads = 1024;
  // Zeros unless the kernel declares them.
  Dims block = {};
  Dims cluster = {};

  /// Why a GPU would refuse the launch, or nothing.
  [[nodiscard]] std::string objection(const LaunchShape& shape, const Config& config) const;
};

/// A kernel is decoded when it is first asked for. Any member may throw Unreadable.
class Module {
 public:
  /// `fuses` unless ptxas would be given --fmad false.
  explicit Module(std::string text, bool fuses = true);
  ~Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  [[nodiscard]] std::vector<std::string> kernels() const;
  const Signature& signature(const std::string& kernel);
  /// A __device__ or __constant__ variable.
  std::span<std::byte> variable(const std::string& name);

  /// Each argument points to its parameter's bytes. A fault is recorded in the current Machine.
  void launch(const std::string& kernel, const LaunchShape& shape, const void* const* arguments);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

struct EmbeddedText {
  std::string text;
  int architecture;
  bool fuses;
};

/// The size that a fat binary's first 16 bytes claim.
size_t fatbin_bytes(std::span<const std::byte, 16> header);
/// Its PTX that best suits `architecture`, such as 90.
EmbeddedText text_in_fatbin(std::span<const std::byte> fatbin, int architecture);

}  // namespace fp8check::emulator::ptx
