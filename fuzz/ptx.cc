// Gives the same bytes to the reader of fat binaries and to the parser of PTX, and runs what they
// accept. Whatever a kernel does must end in a Fault or in Unreadable, and never harm the host.
#include "fp8check/emulator/ptx.h"

#include "support/support.h"

namespace fp8check::emulator {
namespace {

void run_each_kernel(const std::string& text) {
  Machine machine({.multiprocessors = 1, .max_instructions = 2000});
  machine.coverage.emplace();
  alignas(128) std::array<std::byte, 1024> memory{};
  machine.map("the array", memory.data(), memory.size(), true);
  const std::vector<const void*> pointers(4096, memory.data());

  ptx::Module module(text);
  for (const std::string& kernel : module.kernels()) {
    const std::vector<const void*> arguments(module.signature(kernel).parameter_bytes.size(),
                                             static_cast<const void*>(pointers.data()));
    const bool has_wgmma = text.find("wgmma") != std::string::npos;
    module.launch(
        kernel,
        {.grid = {2, 1, 1}, .block = {has_wgmma ? 128U : 32U, 1, 1}, .dynamic_shared_bytes = 1024},
        arguments.data());
    const std::optional<Fault> fault = machine.take_fault();
    harness::expect(!fault || !fault->message.empty(), "a fault says nothing");
  }
}

}  // namespace
}  // namespace fp8check::emulator

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fp8check::emulator;
  try {
    run_each_kernel(std::string(fp8check::harness::as_text(data, size)));
  } catch (const ptx::Unreadable&) {
  }
  try {
    run_each_kernel(ptx::text_in_fatbin(as_bytes(std::span(data, size)), 90).text);
  } catch (const ptx::Unreadable&) {
  }
  return 0;
}
