// Takes the place of this folder's files that need the CUDA Toolkit, in a build that has none.
#include "base/errors.h"
#include "device/timer.h"

namespace fp8check::harness {
namespace {

[[noreturn]] void no_toolkit() { throw NoGpu("this program was built without the CUDA Toolkit"); }

}  // namespace

std::unique_ptr<Device> open_gpu() { no_toolkit(); }
Launch device_copy(Device& /*device*/, size_t /*bytes*/) { no_toolkit(); }
std::vector<Timing> time_interleaved(Device& /*device*/, const std::vector<Launch>& /*launches*/,
                                     int /*rounds*/) {
  no_toolkit();
}

}  // namespace fp8check::harness
