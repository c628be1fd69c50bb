// Takes the fat binaries that a program registers, and launches their kernels.
#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>

#include "context.h"
#include "fp8check/emulator/ptx.h"

namespace fp8check::emulator::runtime {
namespace {

constexpr int64_t kDefaultSharedBytes = 48 * 1024;
constexpr int kMaxPortableCluster = 8;
constexpr int kMaxDynamicSharedAttribute = 8;
constexpr int kNonPortableClusterAttribute = 14;

struct Binary {
  const std::byte* fatbin;
  std::map<int, ptx::Module> by_architecture = {};

  ptx::Module& module() {
    const int architecture = Machine::current().config().architecture;
    if (const auto found = by_architecture.find(architecture); found != by_architecture.end())
      return found->second;
    const size_t bytes = ptx::fatbin_bytes(std::span<const std::byte, 16>(fatbin, 16));
    ptx::EmbeddedText embedded = ptx::text_in_fatbin({fatbin, bytes}, architecture);
    return by_architecture.try_emplace(architecture, std::move(embedded.text), embedded.fuses)
        .first->second;
  }
};

/// A kernel or a variable.
struct Symbol {
  Binary* binary;
  std::string name;
  std::optional<int64_t> max_dynamic_shared_bytes = {};
  bool allows_large_clusters = false;

  [[nodiscard]] const ptx::Signature& signature() const { return binary->module().signature(name); }
  [[nodiscard]] int64_t dynamic_shared_limit() const {
    return max_dynamic_shared_bytes.value_or(kDefaultSharedBytes - signature().static_shared_bytes);
  }
  /// Without its template arguments, which may run to pages.
  [[nodiscard]] std::string short_name() const {
    const std::unique_ptr<char, void (*)(void*)> plain(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
    std::string_view text = plain ? plain.get() : name.c_str();
    if (text.starts_with("void ")) text.remove_prefix(5);
    constexpr std::string_view kUnnamed = "(anonymous namespace)::";
    if (const size_t at = text.find(kUnnamed); at < text.find('<'))
      text.remove_prefix(at + kUnnamed.size());
    return std::string(text.substr(0, text.find_first_of("<(")));
  }
};

/// By its address on the host. Never destroyed, as binaries are unregistered at exit.
std::map<const void*, Symbol>& symbols() {
  static auto& all = *new std::map<const void*, Symbol>;
  return all;
}

thread_local std::vector<LaunchConfig> pushed_configs;

/// If its PTX cannot be had, the call succeeds and the machine has the reason.
Error with_symbol(Context& context, const void* key, const std::function<Error(Symbol&)>& use) {
  const auto found = symbols().find(key);
  if (found == symbols().end())
    return context.refuse(kInvalidFunction, "it names no kernel or variable");
  try {
    return use(found->second);
  } catch (const ptx::Unreadable& reason) {
    context.give_up(fmt::format("{}: {}.", found->second.short_name(), reason.what()));
    return kSuccess;
  }
}

ptx::LaunchShape shape_of(const LaunchConfig& config) {
  ptx::LaunchShape shape{.grid = std::bit_cast<Dims>(config.grid),
                         .block = std::bit_cast<Dims>(config.block),
                         .dynamic_shared_bytes = static_cast<int64_t>(config.shared_bytes)};
  for (const auto& [id, value] : std::span(config.attributes, config.attribute_count)) {
    if (id == LaunchAttribute::kCluster) shape.cluster = {value[0], value[1], value[2]};
    if (id == LaunchAttribute::kCooperative) shape.is_cooperative = value[0] != 0;
    if (id == LaunchAttribute::kDependent) shape.is_dependent = value[0] != 0;
  }
  return shape;
}

int64_t cluster_blocks(const Symbol& kernel, const ptx::LaunchShape& shape) {
  const Dims cluster = shape.cluster != Dims{} ? shape.cluster : kernel.signature().cluster;
  return std::max(int64_t{cluster[0]} * cluster[1] * cluster[2], int64_t{1});
}

std::string objection_to(const Symbol& kernel, const ptx::LaunchShape& shape,
                         const Config& config) {
  if (std::string why = kernel.signature().objection(shape, config); !why.empty()) return why;
  if (shape.dynamic_shared_bytes > kernel.dynamic_shared_limit()) {
    return fmt::format(
        "it asks for {} bytes of dynamic shared memory, and cudaFuncSetAttribute allowed {}",
        shape.dynamic_shared_bytes, kernel.dynamic_shared_limit());
  }
  const bool is_too_large =
      cluster_blocks(kernel, shape) > kMaxPortableCluster && !kernel.allows_large_clusters;
  return is_too_large ? "a cluster of over 8 blocks needs cudaFuncSetAttribute" : "";
}

Error launch(const void* key, const ptx::LaunchShape& shape, Stream stream, void** arguments) {
  Context context;
  return with_symbol(context, key, [&](Symbol& kernel) {
    if (const std::string why = objection_to(kernel, shape, context.machine.config()); !why.empty())
      return context.refuse(
          kInvalidConfiguration,
          fmt::format("a GPU would refuse to launch {}: {}", kernel.short_name(), why));
    if (context.outcome() != kSuccess || !context.admits(stream)) return context.outcome();
    ScopedMappings mappings(context.machine);
    Context::map_heap(mappings);
    kernel.binary->module().launch(kernel.name, shape, arguments);
    return kSuccess;
  });
}

}  // namespace

std::span<std::byte> bytes_of_symbol(Context& context, const void* symbol) {
  std::span<std::byte> bytes;
  with_symbol(context, symbol, [&](Symbol& variable) {
    bytes = variable.binary->module().variable(variable.name);
    return kSuccess;
  });
  return bytes;
}

extern "C" {

void* __cudaRegisterFatBinary(const FatbinWrapper* wrapper) { return new Binary{wrapper->data}; }
void __cudaRegisterFatBinaryEnd(void* /*binary*/) {}
char __cudaInitModule(void* /*binary*/) { return 1; }

void __cudaUnregisterFatBinary(void* binary) {
  std::erase_if(symbols(), [&](const auto& each) { return each.second.binary == binary; });
  delete static_cast<Binary*>(binary);
}

/// The arguments that follow these are of no use here.
void __cudaRegisterFunction(void* binary, const void* key, const char* /*device_side*/,
                            const char* name) {
  symbols().insert_or_assign(key, Symbol{static_cast<Binary*>(binary), name});
}
void __cudaRegisterVar(void* binary, const void* key, const char* device_side, const char* name) {
  __cudaRegisterFunction(binary, key, device_side, name);
}

unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared_bytes, Stream stream) {
  pushed_configs.push_back({grid, block, shared_bytes, stream});
  return 0;
}

Error __cudaPopCallConfiguration(Dim3* grid, Dim3* block, size_t* shared_bytes, Stream* stream) {
  if (pushed_configs.empty()) return kInvalidConfiguration;
  const LaunchConfig& config = pushed_configs.back();
  std::tie(*grid, *block, *shared_bytes, *stream) =
      std::tie(config.grid, config.block, config.shared_bytes, config.stream);
  pushed_configs.pop_back();
  return kSuccess;
}

Error cudaGetKernel(const void** handle, const void* key) {
  *handle = key;
  return kSuccess;
}
[[gnu::alias("cudaGetKernel")]] decltype(cudaGetKernel) __cudaGetKernel;

Error cudaLaunchKernel(const void* key, Dim3 grid, Dim3 block, void** arguments,
                       size_t shared_bytes, Stream stream) {
  return launch(key, shape_of({grid, block, shared_bytes, stream}), stream, arguments);
}
[[gnu::alias("cudaLaunchKernel")]] decltype(cudaLaunchKernel) __cudaLaunchKernel,
    __cudaLaunchKernel_ptsz;
FP8CHECK_PER_THREAD(cudaLaunchKernel, ptsz);

Error cudaLaunchCooperativeKernel(const void* key, Dim3 grid, Dim3 block, void** arguments,
                                  size_t shared_bytes, Stream stream) {
  const LaunchAttribute cooperative{LaunchAttribute::kCooperative, {1}};
  return launch(key, shape_of({grid, block, shared_bytes, stream, &cooperative, 1}), stream,
                arguments);
}
FP8CHECK_PER_THREAD(cudaLaunchCooperativeKernel, ptsz);

Error cudaLaunchKernelExC(const LaunchConfig* config, const void* key, void** arguments) {
  return launch(key, shape_of(*config), config->stream, arguments);
}
FP8CHECK_PER_THREAD(cudaLaunchKernelExC, ptsz);

Error cudaFuncSetCacheConfig(const void* /*key*/, int /*preference*/) { return kSuccess; }

Error cudaFuncSetAttribute(const void* key, int attribute, int value) {
  Context context;
  return with_symbol(context, key, [&](Symbol& kernel) {
    if (attribute == kNonPortableClusterAttribute) kernel.allows_large_clusters = value != 0;
    if (attribute != kMaxDynamicSharedAttribute) return kSuccess;
    if (value < 0 || kernel.signature().static_shared_bytes + value >
                         context.machine.config().max_shared_bytes())
      return context.refuse(kInvalidValue,
                            fmt::format("{} cannot have {} bytes of dynamic shared memory",
                                        kernel.short_name(), value));
    kernel.max_dynamic_shared_bytes = value;
    return kSuccess;
  });
}

Error cudaFuncGetAttributes(FunctionAttributes* attributes, const void* key) {
  constexpr int kNominalRegisters = 32;
  Context context;
  const int architecture = context.machine.config().architecture;
  *attributes = {0, 0, 0, 1024, kNominalRegisters, architecture, architecture, 0, 0, {}};
  return with_symbol(context, key, [&](Symbol& kernel) {
    attributes->shared_bytes = kernel.signature().static_shared_bytes;
    attributes->max_threads = static_cast<int>(kernel.signature().max_threads);
    attributes->max_dynamic_shared_bytes = static_cast<int>(kernel.dynamic_shared_limit());
    return kSuccess;
  });
}

Error cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* key, int threads,
                                                    size_t shared_bytes) {
  Context context;
  *blocks = 1;
  return with_symbol(context, key, [&](Symbol& kernel) {
    const int64_t all_shared =
        kernel.signature().static_shared_bytes + static_cast<int64_t>(shared_bytes);
    *blocks = context.machine.config().blocks_per_multiprocessor(threads, all_shared);
    return kSuccess;
  });
}

Error cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* key,
                                                             int threads, size_t shared_bytes,
                                                             unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, key, threads, shared_bytes);
}

Error cudaOccupancyMaxActiveClusters(int* clusters, const void* key, const LaunchConfig* config) {
  const auto [x, y, z] = config->block;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(clusters, key, static_cast<int>(x * y * z),
                                                config->shared_bytes);
  Context context;
  return with_symbol(context, key, [&](Symbol& kernel) {
    *clusters = static_cast<int>(*clusters * context.machine.config().multiprocessors /
                                 cluster_blocks(kernel, shape_of(*config)));
    return kSuccess;
  });
}
}

}  // namespace fp8check::emulator::runtime
