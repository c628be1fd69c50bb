find_package(GTest REQUIRED CONFIG)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# These are kernels, so they see the emulated target's headers.
add_library(fp8check_emulator_tests OBJECT emulator/emulator_test.cc emulator/quantize_path_test.cc)
target_link_libraries(fp8check_emulator_tests PRIVATE
  fp8check_emulated_target fp8check_emulated_kernels GTest::gmock)

add_executable(fp8check_tests support/main.cc)
fp8check_add_unit(fp8check_tests foreign
  foreign/domain_test.cc
  foreign/plugin_test.cc)
fp8check_add_unit(fp8check_tests harness
  harness/campaign_test.cc
  harness/cases_test.cc
  harness/executors_test.cc
  harness/program_test.cc
  harness/rapidcheck_test.cc
  harness/verify_test.cc)
fp8check_add_unit(fp8check_tests judge
  judge/closeness_test.cc
  judge/diagnoses_test.cc
  judge/grouped_and_fused_files_test.cc
  judge/habits_test.cc
  judge/saved_files_test.cc)
fp8check_add_unit(fp8check_tests kernels
  kernels/arguments_test.cc
  kernels/delayed_scaling_test.cc
  kernels/faults_test.cc
  kernels/fused_quantize_test.cc
  kernels/groups_test.cc
  kernels/linear_test.cc
  kernels/properties_test.cc)
fp8check_add_unit(fp8check_tests quantizer
  quantizer/files_test.cc
  quantizer/inputs_test.cc)
fp8check_add_unit(fp8check_tests reference
  reference/arithmetics_test.cc
  reference/bound_test.cc
  reference/conventions_test.cc
  reference/formats_test.cc
  reference/gemm_test.cc
  reference/oracle_test.cc)
fp8check_add_unit(fp8check_tests plan harness/plan_test.cc)
fp8check_add_unit(fp8check_tests core
  compatibility/v1/stored_test.cc
  foreign/batched_gemm_test.cc
  foreign/plugin_v2_test.cc
  harness/core_test.cc
  kernels/relations_test.cc)
target_include_directories(fp8check_tests PRIVATE .)
target_compile_options(fp8check_tests PRIVATE -O1)
target_link_libraries(fp8check_tests PRIVATE
  fp8check_emulator_tests fp8check_mutant_tools fp8check::harness GTest::gmock rapidcheck)
add_dependencies(fp8check_tests fp8check)
if(FP8CHECK_HAS_CUDA AND CUDAToolkit_VERSION VERSION_LESS 12.9)
  target_compile_definitions(fp8check_tests PRIVATE FP8CHECK_LACKS_DRIVER_LOG)
endif()

# Plug-ins for the tests to load, from beside the program.
function(fp8check_add_test_plugin name source)
  add_library(${name} MODULE ${source})
  set_target_properties(${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  target_link_libraries(${name} PRIVATE fp8check::plugin)
  add_dependencies(fp8check_tests ${name})
endfunction()
fp8check_add_test_plugin(host_plugin foreign/host_plugin.cc)
target_include_directories(host_plugin PRIVATE . ${PROJECT_SOURCE_DIR}/reference/include)
fp8check_add_test_plugin(v2_plugin foreign/v2_plugin.cc)
target_include_directories(v2_plugin PRIVATE . ${PROJECT_SOURCE_DIR}/reference/include)
fp8check_add_test_plugin(batched_plugin foreign/batched_plugin.cc)
target_include_directories(batched_plugin PRIVATE . ${PROJECT_SOURCE_DIR}/reference/include)
add_test(NAME Plugin.HeaderIsC COMMAND ${CMAKE_CXX_COMPILER} -x c -std=c99 -pedantic-errors
  -fsyntax-only ${PROJECT_SOURCE_DIR}/harness/include/fp8check/plugin.h)
set_tests_properties(Plugin.HeaderIsC PROPERTIES LABELS cpu)

if(FP8CHECK_HAS_CUDA)
  fp8check_add_test_plugin(tiled_gemm ${PROJECT_SOURCE_DIR}/examples/plugin/gemm.cu)
  fp8check_add_test_plugin(tiled_gemm_broken ${PROJECT_SOURCE_DIR}/examples/plugin/gemm.cu)
  target_compile_definitions(tiled_gemm_broken PRIVATE BROKEN)
  fp8check_add_test_plugin(empty_grid foreign/empty_grid.cu)
  add_subdirectory(ptx)
  target_sources(fp8check_tests PRIVATE ptx/plugins_test.cc)
  target_sources(fp8check_tests PRIVATE kernels/graphs_test.cc)
  add_library(fp8check_approximate_on_gpu STATIC reference/approximate_on_gpu.cu)
  target_include_directories(fp8check_approximate_on_gpu PRIVATE .)
  target_sources(fp8check_tests PRIVATE reference/approximate_gpu_test.cc)
  target_link_libraries(fp8check_tests PRIVATE fp8check_approximate_on_gpu CUDA::cudart_static)
endif()

set(discovery WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DISCOVERY_TIMEOUT 60)
gtest_discover_tests(fp8check_tests ${discovery} TEST_FILTER "-Gpu*" PROPERTIES LABELS cpu)
gtest_discover_tests(fp8check_tests ${discovery} TEST_FILTER "Gpu*"
  PROPERTIES LABELS gpu RESOURCE_GROUPS gpus:1)

# A test that is one command of the program. Without the GPU that it asks for, it is skipped.
function(fp8check_add_command_test name label)
  add_test(NAME ${name} COMMAND fp8check ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77 RUN_SERIAL ON)
endfunction()

set(regressions property_tests/cases/regressions.txt)
# The whole plan takes minutes. ci/check.sh and the GPU job run it all.
fp8check_add_command_test(Emulator.Plan cpu run --device cpu --seed 1 --shard 1/3)
fp8check_add_command_test(Emulator.RunAsAda cpu run --device cpu --arch sm_89 --seed 2 --cases 300)
fp8check_add_command_test(Emulator.RunAsBlackwell cpu
  run --device cpu --arch sm_120 --seed 3 --cases 150)
fp8check_add_command_test(Emulator.Regressions cpu replay --device cpu ${regressions})
fp8check_add_command_test(Gpu.Probe gpu probe --device cuda --outputs 1e8)
fp8check_add_command_test(Gpu.Plan gpu run --device cuda --seed 1)
fp8check_add_command_test(Gpu.Run gpu run --device cuda --seed 1 --cases 10000)
fp8check_add_command_test(Gpu.Regressions gpu replay --device cuda ${regressions})
fp8check_add_command_test(Gpu.Large large replay --device cuda property_tests/cases/large.txt)

if(FP8CHECK_HAS_CUDA)
  add_test(NAME Build.RefusesAGpuWithoutFp8
    COMMAND ${CMAKE_CUDA_COMPILER} -std=c++20 -arch=sm_80 -E -x cu
      -I include -I src -I src/cuda -o ${CMAKE_CURRENT_BINARY_DIR}/sm_80.ii src/quantize/flat.cu
    WORKING_DIRECTORY ${FP8CHECK_KERNELS_DIR})
  set_tests_properties(Build.RefusesAGpuWithoutFp8 PROPERTIES
    LABELS cpu PASS_REGULAR_EXPRESSION "has no FP8 instructions")
endif()

include(compatibility.cmake)
include(records.cmake)
include(faults.cmake)
include(scripts.cmake)
