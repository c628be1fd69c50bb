# What it takes to write device code over the PTX layer. Internal.
add_library(fp8check_cuda_target INTERFACE)
target_include_directories(fp8check_cuda_target INTERFACE include src src/cuda)
target_link_libraries(fp8check_cuda_target INTERFACE CUDA::cudart_static)

# wgmma exists on sm_90a alone, whatever else the library is built for. The emulator runs its PTX.
add_library(fp8check_hopper_kernels OBJECT ${FP8CHECK_HOPPER_SOURCES})
set_target_properties(fp8check_hopper_kernels PROPERTIES CUDA_ARCHITECTURES 90a)
target_link_libraries(fp8check_hopper_kernels PRIVATE fp8check_cuda_target)

add_library(fp8check_kernels STATIC
  ${FP8CHECK_PORTABLE_SOURCES} src/cuda/runtime.cc $<TARGET_OBJECTS:fp8check_hopper_kernels>)
add_library(fp8check::kernels ALIAS fp8check_kernels)
target_include_directories(fp8check_kernels PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(fp8check_kernels PUBLIC cxx_std_20)
target_link_libraries(fp8check_kernels PRIVATE
  $<BUILD_INTERFACE:fp8check_cuda_target> CUDA::cudart_static)
