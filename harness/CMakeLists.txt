find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

# The probe's kernels and the table of all kernels are built once for each target.
add_subdirectory(emulated)
if(FP8CHECK_HAS_CUDA)
  add_library(fp8check_wgmma_probe OBJECT src/probe/wgmma_probe.cu)
  set_target_properties(fp8check_wgmma_probe PROPERTIES CUDA_ARCHITECTURES 90a-real)
  target_include_directories(fp8check_wgmma_probe PRIVATE src)
  target_link_libraries(fp8check_wgmma_probe PRIVATE fp8check_cuda_target)

  add_library(fp8check_cuda_library STATIC
    src/device/kernel_library.cc src/probe/mma_probe.cu $<TARGET_OBJECTS:fp8check_wgmma_probe>)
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
  src/foreign/check.cc
  src/probe/probe.cc
  src/record/origin.cc
  src/record/read_json.cc
  src/record/write_json.cc)
fp8check_add_unit(fp8check_harness cases
  src/cases/case.cc
  src/cases/case_text.cc
  src/cases/classes.cc
  src/cases/generate.cc
  src/cases/keys.cc
  src/cases/shrink.cc
  src/cases/values.cc)
fp8check_add_unit(fp8check_harness check
  src/check/check.cc
  src/check/diagnose.cc
  src/check/gemm_trial.cc
  src/check/judge_gemm.cc
  src/check/judge_tensor.cc
  src/check/linear_trial.cc
  src/check/mismatches.cc
  src/check/quantize_trial.cc
  src/check/search.cc
  src/check/trial.cc)
fp8check_add_unit(fp8check_harness files
  src/files/case_file.cc
  src/files/lines.cc
  src/files/result_file.cc
  src/files/safetensors.cc
  src/files/text.cc)
fp8check_add_unit(fp8check_harness foreign
  src/foreign/check_here.cc
  src/foreign/conventions.cc
  src/foreign/foreign.cc
  src/foreign/limits.cc
  src/foreign/limits_text.cc
  src/foreign/plugin.cc)
fp8check_add_unit(fp8check_harness record
  src/record/case_pattern.cc
  src/record/known_failures.cc
  src/record/merge.cc
  src/record/record.cc
  src/record/recorder.cc
  src/record/replay_line.cc
  src/record/standing.cc)
fp8check_add_unit(fp8check_harness report
  src/compare/compare.cc
  src/compare/describe.cc
  src/compare/speed.cc
  src/report/charts.cc
  src/report/coverage_matrix.cc
  src/report/escape.cc
  src/report/html.cc
  src/report/junit.cc
  src/report/markdown.cc
  src/report/summary.cc
  ${CMAKE_CURRENT_BINARY_DIR}/page_style.cc)
fp8check_add_unit(fp8check_harness run
  src/run/campaign.cc
  src/run/child.cc
  src/run/record.cc
  src/run/tally.cc
  src/run/target.cc
  src/run/workers.cc)
fp8check_add_unit(fp8check_harness sanitizer
  src/sanitizer/bare_workspace.cc
  src/sanitizer/log.cc
  src/sanitizer/sanitize.cc
  src/sanitizer/suppressions.cc
  src/sanitizer/tool.cc)
fp8check_add_unit(fp8check_harness subjects
  src/bench/race.cc
  src/bench/suites.cc
  src/subjects/cublaslt_subject.cc
  src/subjects/gemm_subjects.cc
  src/subjects/linear_subjects.cc
  src/subjects/quantize_subjects.cc
  src/subjects/registry.cc)
target_include_directories(fp8check_harness PUBLIC include src ${FP8CHECK_KERNELS_DIR}/include)
target_compile_definitions(fp8check_harness PUBLIC FP8CHECK_VERSION="${PROJECT_VERSION}")
# Header-only, so that a binary copied to a GPU runner needs no libfmt there.
target_link_libraries(fp8check_harness
  PUBLIC fp8check_emulator fmt::fmt-header-only nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX
  PRIVATE fp8check_emulated_library ${CMAKE_DL_LIBS})

if(FP8CHECK_HAS_CUDA)
  set(toolkit "CUDA ${CUDAToolkit_VERSION}")
  target_sources(fp8check_harness PRIVATE
    src/bench/bf16_linear.cc src/bench/timer.cc src/device/cuda_device.cc
    src/subjects/cublaslt.cc src/subjects/cublaslt_library.cc)
  set_source_files_properties(src/subjects/cublaslt_library.cc PROPERTIES
    COMPILE_DEFINITIONS FP8CHECK_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
  target_link_libraries(fp8check_harness PRIVATE
    fp8check_cuda_library CUDA::cudart_static)
else()
  set(toolkit "")
  target_sources(fp8check_harness PRIVATE src/without_cuda.cc)
endif()
set_source_files_properties(src/record/origin.cc PROPERTIES
  COMPILE_DEFINITIONS FP8CHECK_TOOLKIT="${toolkit}")

# All that a plug-in needs.
add_library(fp8check_plugin INTERFACE)
add_library(fp8check::plugin ALIAS fp8check_plugin)
target_include_directories(fp8check_plugin INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# fp8check::check, with all that it rests on hidden inside, so that its users need none of that.
add_library(fp8check_check SHARED src/foreign/check.cc)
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
