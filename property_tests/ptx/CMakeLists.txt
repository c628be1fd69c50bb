# Libraries whose PTX the tests interpret. They have the shared runtime, as the emulator needs.
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)

fp8check_add_test_plugin(our_ptx our_ptx.cc)
target_sources(our_ptx PRIVATE
  $<TARGET_OBJECTS:fp8check_kernels> $<TARGET_OBJECTS:fp8check_hopper_kernels>)
target_include_directories(our_ptx PRIVATE
  ${FP8CHECK_KERNELS_DIR}/include ${FP8CHECK_KERNELS_DIR}/src)
target_link_libraries(our_ptx PRIVATE CUDA::cudart)

fp8check_add_test_plugin(unmodelled unmodelled.cc)
target_link_libraries(unmodelled PRIVATE CUDA::cudart)

# Takes the name, the source, what nvcc is to build it for, and macros to define.
function(fp8check_add_ptx_plugin name source architecture)
  fp8check_add_test_plugin(${name} ${source})
  set_target_properties(${name} PROPERTIES CUDA_ARCHITECTURES ${architecture})
  target_compile_definitions(${name} PRIVATE ${ARGN})
endfunction()

set(examples ${PROJECT_SOURCE_DIR}/examples)
fp8check_add_ptx_plugin(ptx_gemm ${examples}/plugin/gemm.cu 89-virtual)
fp8check_add_ptx_plugin(ptx_gemm_broken ${examples}/plugin/gemm.cu 89-virtual BROKEN)
fp8check_add_ptx_plugin(ptx_gemm_racy ${examples}/plugin/gemm.cu 89-virtual RACY)
fp8check_add_ptx_plugin(gemm_without_ptx ${examples}/plugin/gemm.cu 89-real)
fp8check_add_ptx_plugin(habits habits.cu 89-virtual)
target_compile_options(habits PRIVATE -UNDEBUG)

set(FP8CHECK_CUTLASS "" CACHE PATH "CUTLASS's sources, for the test of its example")
if(FP8CHECK_CUTLASS)
  fp8check_add_ptx_plugin(cutlass_gemm ${examples}/cutlass/gemm.cu 90a-virtual)
  target_include_directories(cutlass_gemm SYSTEM PRIVATE ${FP8CHECK_CUTLASS}/include)
  target_compile_options(cutlass_gemm PRIVATE -w)
endif()
