# The fuzzing build: everything on the host runs under AddressSanitizer and UBSan.
option(FP8CHECK_FUZZ "Link the targets in fuzz/ with libFuzzer, under sanitizers" OFF)

if(FP8CHECK_FUZZ)
  if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
    message(FATAL_ERROR "FP8CHECK_FUZZ needs Clang, for libFuzzer. ci/fuzz.sh sets that up.")
  endif()
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=address,undefined;-fno-sanitize-recover=all>"
    "$<$<COMPILE_LANGUAGE:CXX>:-gline-tables-only>"
    # Instrumenting a copy of fmt in every file would more than double the time of the build.
    "$<$<COMPILE_LANGUAGE:CXX>:-UFMT_HEADER_ONLY>")
  link_libraries(fmt)
  add_link_options(-fsanitize=address,undefined)
endif()
