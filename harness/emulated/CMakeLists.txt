# A directory of its own, because CMake gives a source file one language in each.
fp8check_add_emulated_library(fp8check_emulated_library
  ../src/device/mma_probe.cu ../src/device/wgmma_probe.cu)
target_include_directories(fp8check_emulated_library PRIVATE ../src)
target_link_libraries(fp8check_emulated_library PRIVATE fp8check_emulated_kernels)
