// CTest's resource groups spread tests over a machine's GPUs. ci/gpu_resources.sh lists those.
#pragma once

#include <cstdlib>
#include <sstream>
#include <string>

namespace fp8check::harness {

/// Hides every GPU but the one that CTest has allotted, if it has. Call it before any use of CUDA.
inline void use_the_gpu_from_ctest() {
  constexpr const char* kAllotment = "CTEST_RESOURCE_GROUP_0_GPUS";  // Such as "id:1,slots:4".
  const char* const allotted = std::getenv(kAllotment);
  if (allotted == nullptr || !std::string_view(allotted).starts_with("id:")) return;
  const int place = std::stoi(allotted + 3);
  std::string gpu = std::to_string(place);
  if (const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    std::istringstream list(visible);
    for (int i = 0; i <= place; ++i) {
      if (!std::getline(list, gpu, ',')) gpu.clear();
    }
  }
  setenv("CUDA_VISIBLE_DEVICES", gpu.c_str(), 1);
  unsetenv(kAllotment);  // Or a child would choose again, from the shorter list.
}

}  // namespace fp8check::harness
