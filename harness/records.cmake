# Records, the commands that read them, and compute-sanitizer.

# Adds sources that compile as one unit. These are many and short, and each alone would spend most
# of its time on the same headers.
function(fp8check_add_unit target unit)
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${unit})
endfunction()

# The report's style sheet, as a string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/report/page.css)
file(READ src/report/page.css style)
file(CONFIGURE OUTPUT page_style.cc @ONLY CONTENT [[
#include "report/html.h"
const char* const fp8check::harness::kPageStyle = R"css(
@style@)css";
]])

target_sources(fp8check_harness PRIVATE
  src/record/origin.cc src/record/read_json.cc src/record/write_json.cc)
fp8check_add_unit(fp8check_harness record
  src/files/lines.cc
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
fp8check_add_unit(fp8check_harness sanitizer
  src/sanitizer/bare_workspace.cc
  src/sanitizer/log.cc
  src/sanitizer/sanitize.cc
  src/sanitizer/suppressions.cc
  src/sanitizer/tool.cc)
fp8check_add_unit(fp8check commands src/cli/compare.cc src/cli/report.cc src/cli/sanitize.cc)

set(toolkit "")
if(FP8CHECK_HAS_CUDA)
  set(toolkit "CUDA ${CUDAToolkit_VERSION}")
endif()
set_source_files_properties(src/record/origin.cc PROPERTIES
  COMPILE_DEFINITIONS FP8CHECK_TOOLKIT="${toolkit}")
