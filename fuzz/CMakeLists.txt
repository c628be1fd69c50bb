# With FP8CHECK_FUZZ these are libFuzzer programs. Otherwise they only replay their corpus.
add_library(fp8check_fuzz_support OBJECT support/support.cc)
target_include_directories(fp8check_fuzz_support PUBLIC .)
target_link_libraries(fp8check_fuzz_support PUBLIC fp8check_tools)
target_compile_options(fp8check_fuzz_support PUBLIC -O1)

if(FP8CHECK_FUZZ)
  target_link_options(fp8check_fuzz_support PUBLIC -fsanitize=fuzzer)
  # The fuzzer is guided by the kernels and the parsers, and not by the code that checks them.
  # Unrolled loops would only multiply the edges that it counts.
  target_compile_options(fp8check_emulated_kernels PRIVATE
    -O1 -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth
    "SHELL:-mllvm -pragma-unroll-threshold=0" -Wno-pass-failed)
  target_compile_options(fp8check_harness PRIVATE -O1)
  target_compile_options(fp8check_ptx PRIVATE -O1 -fsanitize=fuzzer-no-link)
  target_compile_options(fp8check_fatbin PRIVATE -O1 -fsanitize=fuzzer-no-link)
  target_compile_options(fp8check_planted_emulated_kernels PRIVATE -O0)
  get_target_property(parsers fp8check_harness SOURCES)
  list(FILTER parsers EXCLUDE REGEX "/(device|engine|judge)/|/(generate.*|subjects|values)\\.cc")
  list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/harness/ REGEX "^src/")
  set_property(SOURCE ${parsers} ${PROJECT_SOURCE_DIR}/reference/src/arithmetic.cc
    ${PROJECT_SOURCE_DIR}/reference/src/convention.cc
    TARGET_DIRECTORY fp8check_harness fp8check_reference
    APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
  # Most of a case's time is spent here, on buffers of its own.
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/reference/src/panel_kernel.cc
    ${PROJECT_SOURCE_DIR}/reference/src/panels.cc
    TARGET_DIRECTORY fp8check_reference APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=all)
else()
  target_sources(fp8check_fuzz_support PRIVATE support/replay_main.cc)
endif()

add_custom_target(fuzzers)
function(fp8check_add_fuzzer name corpus)
  add_executable(fuzz_${name} ${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE fp8check_fuzz_support)
  add_dependencies(fuzzers fuzz_${name})
  if(FP8CHECK_FUZZ)
    return()
  endif()
  add_test(NAME Fuzz.${name} COMMAND fuzz_${name} ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${corpus})
  set_tests_properties(Fuzz.${name} PROPERTIES LABELS cpu ENVIRONMENT OMP_NUM_THREADS=1)
endfunction()

fp8check_add_fuzzer(foreign foreign)
fp8check_add_fuzzer(kernels kernels.txt)
fp8check_add_fuzzer(planning planning)
fp8check_add_fuzzer(ptx ptx)
target_link_libraries(fuzz_ptx PRIVATE fp8check_fatbin)
fp8check_add_fuzzer(records records)
fp8check_add_fuzzer(result_file result_file)
fp8check_add_fuzzer(text text)

if(NOT FP8CHECK_FUZZ)
  add_test(NAME Gpu.Fuzz COMMAND fuzz_kernels ${CMAKE_CURRENT_SOURCE_DIR}/corpus/kernels.txt)
  set_tests_properties(Gpu.Fuzz PROPERTIES
    LABELS gpu SKIP_RETURN_CODE 77 ENVIRONMENT FP8CHECK_FUZZ_DEVICE=cuda)
endif()
