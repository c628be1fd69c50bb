find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

# The probe's kernels and the table of all kernels are built once for each target.
add_subdirectory(emulated)
if(FP8CHECK_HAS_CUDA)
  add_library(fp8check_wgmma_probe OBJECT src/device/wgmma_probe.cu)
  set_target_properties(fp8check_wgmma_probe PROPERTIES CUDA_ARCHITECTURES 90a-real)
  target_include_directories(fp8check_wgmma_probe PRIVATE src)
  target_link_libraries(fp8check_wgmma_probe PRIVATE fp8check_cuda_target)

  add_library(fp8check_cuda_library STATIC
    src/device/mma_probe.cu $<TARGET_OBJECTS:fp8check_wgmma_probe>)
  target_include_directories(fp8check_cuda_library PRIVATE src)
  target_link_libraries(fp8check_cuda_library PRIVATE fp8check_cuda_target fp8check::kernels)
endif()

# The report's style sheet, as a string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/report/page.css)
file(READ src/report/page.css style)
file(CONFIGURE OUTPUT page_style.cc @ONLY CONTENT [[
#include "report/html.h"
const char* const fp8check::harness::kPageStyle = R"css(
@style@)css";
]])

# Internal. Other projects get the program, or fp8check::harness below.
add_library(fp8check_harness STATIC
  src/device/emulated_device.cc
  src/device/guarded_buffer.cc
  src/cli/library/check.cc
  src/device/probe.cc
  src/record/origin.cc
  src/record/read_json.cc
  src/record/write_json.cc)
fp8check_add_unit(fp8check_harness cases
  src/model/case.cc
  src/model/case_text.cc
  src/model/classes.cc
  src/model/generate.cc
  src/model/key.cc
  src/model/shrink.cc
  src/ops/shared/values.cc)
fp8check_add_unit(fp8check_harness check
  src/engine/check.cc
  src/judge/diagnose.cc
  src/ops/gemm/gemm.cc
  src/judge/judge_product.cc
  src/judge/judge_tensor.cc
  src/ops/linear/linear.cc
  src/judge/mismatches.cc
  src/ops/quantize/quantize.cc
  src/judge/search.cc
  src/engine/trial.cc)
fp8check_add_unit(fp8check_harness files
  src/ops/case_file.cc
  src/base/lines.cc
  src/ops/gemm/result_file.cc
  src/base/safetensors.cc
  src/base/text.cc)
fp8check_add_unit(fp8check_harness foreign
  src/cli/library/kernel_check.cc
  src/ops/quantize/convention_probes.cc
  src/adapters/foreign.cc
  src/model/domain.cc
  src/model/domain_text.cc
  src/adapters/plugin.cc)
fp8check_add_unit(fp8check_harness record
  src/record/case_pattern.cc
  src/record/known_failures.cc
  src/record/merge.cc
  src/record/record.cc
  src/report/output_file.cc
  src/report/recorder.cc
  src/record/replay_line.cc
  src/record/shortfalls.cc
  src/record/standing.cc)
fp8check_add_unit(fp8check_harness report
  src/report/comparison.cc
  src/report/comparison_text.cc
  src/report/speed.cc
  src/report/charts.cc
  src/report/coverage_matrix.cc
  src/report/escape.cc
  src/report/html.cc
  src/report/junit.cc
  src/report/markdown.cc
  src/report/summary.cc
  ${CMAKE_CURRENT_BINARY_DIR}/page_style.cc)
fp8check_add_unit(fp8check_harness run
  src/engine/campaign.cc
  src/base/child.cc
  src/report/run_log.cc
  src/report/tally.cc
  src/engine/target.cc
  src/engine/workers.cc)
fp8check_add_unit(fp8check_harness sanitizer
  src/device/bare_workspace.cc
  src/cli/sanitizer/log.cc
  src/cli/sanitizer/sanitize.cc
  src/cli/sanitizer/suppressions.cc
  src/cli/sanitizer/tool.cc)
fp8check_add_unit(fp8check_harness subjects
  src/engine/benchmark.cc
  src/ops/shared/benchmarks.cc
  src/ops/gemm/cublaslt_subject.cc
  src/ops/gemm/subjects.cc
  src/ops/linear/subjects.cc
  src/ops/quantize/subjects.cc
  src/ops/registry.cc)
target_include_directories(fp8check_harness PUBLIC include src ${FP8CHECK_KERNELS_DIR}/include)
target_compile_definitions(fp8check_harness PUBLIC FP8CHECK_VERSION="${PROJECT_VERSION}")
# Header-only, so that a binary copied to a GPU runner needs no libfmt there.
target_link_libraries(fp8check_harness
  PUBLIC fp8check_emulator fp8check_kernel_libraries fmt::fmt-header-only nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX
  PRIVATE fp8check_emulated_library ${CMAKE_DL_LIBS})

if(FP8CHECK_HAS_CUDA)
  set(toolkit "CUDA ${CUDAToolkit_VERSION}")
  target_sources(fp8check_harness PRIVATE
    src/ops/linear/bf16_peer.cc src/device/timer.cc src/device/cuda_device.cc
    src/ops/gemm/cublaslt.cc src/ops/gemm/cublaslt_library.cc)
  set_source_files_properties(src/ops/gemm/cublaslt_library.cc PROPERTIES
    COMPILE_DEFINITIONS FP8CHECK_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
  target_link_libraries(fp8check_harness PRIVATE
    fp8check_cuda_library CUDA::cudart_static)
else()
  set(toolkit "")
  target_sources(fp8check_harness PRIVATE src/device/without_cuda.cc)
endif()
set_source_files_properties(src/record/origin.cc PROPERTIES
  COMPILE_DEFINITIONS FP8CHECK_TOOLKIT="${toolkit}")

# All that a plug-in needs.
add_library(fp8check_plugin INTERFACE)
add_library(fp8check::plugin ALIAS fp8check_plugin)
target_include_directories(fp8check_plugin INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# fp8check::check, with all that it rests on hidden inside, so that its users need none of that.
add_library(fp8check_check SHARED src/cli/library/check.cc)
add_library(fp8check::harness ALIAS fp8check_check)
set_target_properties(fp8check_check PROPERTIES OUTPUT_NAME fp8check)
target_compile_features(fp8check_check PUBLIC cxx_std_20)
target_link_libraries(fp8check_check PUBLIC fp8check_plugin PRIVATE $<BUILD_INTERFACE:fp8check_harness>)
target_link_options(fp8check_check PRIVATE LINKER:--exclude-libs,ALL)

add_executable(fp8check src/cli/main.cc)
add_executable(fp8check::program ALIAS fp8check)
fp8check_add_unit(fp8check commands
  src/cli/bench.cc
  src/cli/compare.cc
  src/cli/list.cc
  src/cli/probe.cc
  src/cli/report.cc
  src/cli/run.cc
  src/cli/sanitize.cc
  src/cli/verify.cc)
target_link_libraries(fp8check PRIVATE fp8check_harness CLI11::CLI11)

include(selftest.cmake)
