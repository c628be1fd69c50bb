// Takes the place of every file that needs the CUDA Toolkit, in a build that has none.
#include "base/errors.h"
#include "device/timer.h"
#include "ops/gemm/cublaslt.h"
#include "ops/linear/bf16_peer.h"

namespace fp8check::harness {
namespace {

[[noreturn]] void no_toolkit() { throw NoGpu("this program was built without the CUDA Toolkit"); }

}  // namespace

std::unique_ptr<Device> open_gpu() { no_toolkit(); }
Prepared prepare_cublaslt(Trial& /*trial*/) { no_toolkit(); }
std::vector<Bf16Product> bf16_products(LinearTrial& /*trial*/) { no_toolkit(); }
Launch device_copy(Device& /*device*/, size_t /*bytes*/) { no_toolkit(); }
std::vector<Timing> time_interleaved(Device& /*device*/, const std::vector<Launch>& /*launches*/,
                                     int /*rounds*/) {
  no_toolkit();
}

}  // namespace fp8check::harness
