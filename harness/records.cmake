# Records, the commands that read them, and compute-sanitizer.
target_sources(fp8check_harness PRIVATE
  src/compare/compare.cc
  src/compare/describe.cc
  src/compare/speed.cc
  src/files/lines.cc
  src/record/case_pattern.cc
  src/record/known_failures.cc
  src/record/merge.cc
  src/record/origin.cc
  src/record/read_json.cc
  src/record/record.cc
  src/record/recorder.cc
  src/record/replay_line.cc
  src/record/standing.cc
  src/record/write_json.cc
  src/report/charts.cc
  src/report/coverage_matrix.cc
  src/report/escape.cc
  src/report/html.cc
  src/report/junit.cc
  src/report/markdown.cc
  src/report/summary.cc
  src/sanitizer/bare_workspace.cc
  src/sanitizer/log.cc
  src/sanitizer/sanitize.cc
  src/sanitizer/suppressions.cc
  src/sanitizer/tool.cc)
target_sources(fp8check PRIVATE src/cli/compare.cc src/cli/report.cc src/cli/sanitize.cc)

set(toolkit "")
if(FP8CHECK_HAS_CUDA)
  set(toolkit "CUDA ${CUDAToolkit_VERSION}")
endif()
set_source_files_properties(src/record/origin.cc PROPERTIES
  COMPILE_DEFINITIONS FP8CHECK_TOOLKIT="${toolkit}")

# The report's style sheet, as a string literal.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/report/page.css)
file(READ src/report/page.css style)
file(CONFIGURE OUTPUT embedded/report/page.css.inc CONTENT "R\"css(\n@style@)css\"" @ONLY)
set_source_files_properties(src/report/html.cc PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/embedded)
