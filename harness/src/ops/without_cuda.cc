// Takes the place of the modules' files that need the CUDA Toolkit, in a build that has none. No
// device is then a GPU, so nothing calls these.
#include <stdexcept>

#include "ops/gemm/subjects.h"
#include "ops/library_versions.h"
#include "ops/linear/subjects.h"

namespace fp8check::harness {

Prepared prepare_cublaslt(const Call& /*call*/) { throw std::logic_error("cuBLASLt without CUDA"); }
std::string cublaslt_version() { throw std::logic_error("cuBLASLt without CUDA"); }
Peer bf16_peer(Trial& /*ours*/) { throw std::logic_error("cuBLASLt without CUDA"); }

}  // namespace fp8check::harness
