find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

# The probe's kernels are built once for each target.
add_subdirectory(emulated)
if(FP8CHECK_HAS_CUDA)
  add_library(fp8check_wgmma_probe OBJECT src/device/wgmma_probe.cu)
  set_target_properties(fp8check_wgmma_probe PROPERTIES CUDA_ARCHITECTURES 90a-real)
  target_include_directories(fp8check_wgmma_probe PRIVATE src)
  target_link_libraries(fp8check_wgmma_probe PRIVATE fp8check_cuda_target)

  add_library(fp8check_cuda_library STATIC
    src/device/late_copy.cu src/device/mma_probe.cu $<TARGET_OBJECTS:fp8check_wgmma_probe>)
  target_include_directories(fp8check_cuda_library PRIVATE src)
  target_link_libraries(fp8check_cuda_library PRIVATE fp8check_cuda_target fp8check::kernels)
endif()

# A check spends its time in the reference and the emulator, and this builds a third sooner.
add_compile_options($<$<CONFIG:Release>:$<$<COMPILE_LANGUAGE:CXX>:-O1>>)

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
  src/cli/library/kernel_check.cc src/ops/built_in_subjects.cc src/record/origin.cc)
fp8check_add_unit(fp8check_harness json
  src/engine/messages.cc src/record/read_json.cc src/record/write_json.cc)

# Takes the unit to compile it in, a folder under src, and the names of its sources.
function(fp8check_add_folder target unit folder)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/${folder}/\\1.cc" OUTPUT_VARIABLE sources)
  fp8check_add_unit(${target} ${unit} ${sources})
endfunction()

fp8check_add_folder(fp8check_harness base base child lines safetensors text)
fp8check_add_folder(fp8check_harness model model
  call case case_text classes common_keys domain domain_text file_as_case generate
  generate_placement key mutate operation packing production reading result_file shrink subject
  tensor_spec)
fp8check_add_folder(fp8check_harness model device bare_workspace emulated_device guarded_buffer
  host_device probe stand_in)
fp8check_add_folder(fp8check_harness judge judge
  candidates closeness diagnose diagnose_product diagnose_rounding guess judge_amax
  judge_product judge_tensor mismatches product_habits search)
fp8check_add_folder(fp8check_harness judge judge/quantizer
  cast_faults conventions diagnose_quantized fit_convention habits intervals judge_quantized
  quantized telling_inputs)
fp8check_add_folder(fp8check_harness engine engine
  benchmark campaign check compile_ahead configs cover discovery executor fuzzer large_cases
  launch_modes misreadings plan second_opinion serving small_cases tail_diagnosis target trial
  workers)
fp8check_add_folder(fp8check_harness ops ops read_cases registry)
fp8check_add_folder(fp8check_harness ops ops/shared
  keys operand_scales our_kernels product production_sizes values)
fp8check_add_folder(fp8check_harness gemm ops/gemm
  cublaslt_subject gemm grouped_subjects module our_gemm readings repeats result_file stored_scales
  subjects)
fp8check_add_folder(fp8check_harness groups ops/batched_gemm batched_gemm judge result_file)
fp8check_add_folder(fp8check_harness quantize ops/quantize
  convention_probes delayed_faults ignored_strides interface judge module quantize result_file
  subjects)
fp8check_add_folder(fp8check_harness groups ops/grouped_gemm grouped_gemm judge result_file)
fp8check_add_folder(fp8check_harness casts ops/fused_quantize
  formulas fused_quantize result_file subjects)
fp8check_add_folder(fp8check_harness groups ops/routed_gemm routed_gemm)
fp8check_add_folder(fp8check_harness casts ops/delayed_quantize delayed_quantize judge)
fp8check_add_folder(fp8check_harness casts ops/dequantize dequantize)
fp8check_add_folder(fp8check_harness ops ops/linear linear module subjects)
fp8check_add_folder(fp8check_harness ops adapters
  foreign plugin plugin_call plugin_v1 python_keywords)
fp8check_add_folder(fp8check_harness record record
  case_pattern cases_to_replay known_failures merge record replay_line shortfalls standing)
fp8check_add_folder(fp8check_harness report report
  charts comparison comparison_text coverage_matrix escape html junit markdown output_file recorder
  run_log speed summary tally)
fp8check_add_folder(fp8check_harness record cli/sanitizer log sample sanitize suppressions tool)
target_sources(fp8check_harness PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_style.cc)

target_include_directories(fp8check_harness PUBLIC include src)
target_compile_definitions(fp8check_harness PUBLIC FP8CHECK_VERSION="${PROJECT_VERSION}")
set_source_files_properties(src/ops/built_in_subjects.cc PROPERTIES
  COMPILE_DEFINITIONS FP8CHECK_HAS_CUDA=$<BOOL:${FP8CHECK_HAS_CUDA}>)
target_link_libraries(fp8check_harness
  PUBLIC fp8check_emulator fp8check_kernel_libraries fp8check_fmt
    nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX
  PRIVATE fp8check_emulated_library ${CMAKE_DL_LIBS})

if(FP8CHECK_HAS_CUDA)
  set(toolkit "CUDA ${CUDAToolkit_VERSION}")
  target_sources(fp8check_harness PRIVATE src/ops/gemm/cublaslt_library.cc)
  fp8check_add_unit(fp8check_harness with_cuda
    src/device/cuda_device.cc src/device/timer.cc src/ops/gemm/cublaslt.cc
    src/ops/linear/bf16_peer.cc)
  set_source_files_properties(src/ops/gemm/cublaslt_library.cc PROPERTIES
    COMPILE_DEFINITIONS FP8CHECK_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
  target_link_libraries(fp8check_harness PRIVATE
    fp8check_cuda_library CUDA::cudart_static)
else()
  set(toolkit "")
  target_sources(fp8check_harness PRIVATE src/device/without_cuda.cc src/ops/without_cuda.cc)
endif()
set_source_files_properties(src/record/origin.cc PROPERTIES
  COMPILE_DEFINITIONS FP8CHECK_TOOLKIT="${toolkit}")

# All that a plug-in needs.
add_library(fp8check_plugin INTERFACE)
add_library(fp8check::plugin ALIAS fp8check_plugin)
target_include_directories(fp8check_plugin INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# fp8check::check, with all that it rests on hidden inside, so that its users need none of that.
add_library(fp8check_check SHARED src/cli/library/check.cc src/cli/library/check_v1.cc)
add_library(fp8check::harness ALIAS fp8check_check)
set_target_properties(fp8check_check PROPERTIES OUTPUT_NAME fp8check
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
target_compile_features(fp8check_check PUBLIC cxx_std_20)
target_link_libraries(fp8check_check PUBLIC fp8check_plugin PRIVATE $<BUILD_INTERFACE:fp8check_harness>)
target_link_options(fp8check_check PRIVATE LINKER:--exclude-libs,ALL)

# The parts of the program that the tests use too.
add_subdirectory(planted)
add_library(fp8check_tools STATIC)
fp8check_add_folder(fp8check_tools selftest cli/selftest conventional hunt planted)
target_link_libraries(fp8check_tools PUBLIC fp8check_harness fp8check_planted)

add_executable(fp8check src/cli/main.cc)
add_executable(fp8check::program ALIAS fp8check)
fp8check_add_folder(fp8check cli cli
  bench catalogue compare list probe report run sanitize selftest verify)
target_link_libraries(fp8check PRIVATE fp8check_tools CLI11::CLI11)
add_dependencies(fp8check ${FP8CHECK_STAND_INS})
# As in an installation, where `fp8check --include-dir` looks.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)

# For ci/mutants.sh, and the tests of its parts.
add_library(fp8check_mutant_tools STATIC EXCLUDE_FROM_ALL planted/delayed_subject.cc)
fp8check_add_folder(fp8check_mutant_tools mutants cli/mutants as_foreign mutant_hunt)
target_link_libraries(fp8check_mutant_tools PUBLIC fp8check_tools)
add_executable(fp8check_mutants EXCLUDE_FROM_ALL src/cli/mutants/main.cc)
target_link_libraries(fp8check_mutants PRIVATE
  fp8check_mutated_kernels fp8check_mutant_tools CLI11::CLI11)
