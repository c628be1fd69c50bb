# The interpreter of PTX.
add_library(fp8check_ptx STATIC numbers/tensor_core.cc)
fp8check_add_unit(fp8check_ptx text
  text/declarations.cc text/lexer.cc text/parse_body.cc text/parse_module.cc)
fp8check_add_unit(fp8check_ptx compile
  compile/builder.cc compile/decoder.cc compile/ptxas.cc compile/registers.cc compile/sources.cc
  compile/special_registers.cc data.cc module.cc)
fp8check_add_unit(fp8check_ptx arithmetic
  instructions/approximations.cc instructions/comparisons.cc instructions/conversions.cc
  instructions/integers.cc instructions/opcodes.cc instructions/reals.cc numbers/rounding.cc
  numbers/special_functions.cc)
fp8check_add_unit(fp8check_ptx effects
  instructions/atomics.cc instructions/control.cc instructions/copies.cc instructions/lanes.cc
  instructions/locations.cc instructions/matrices.cc instructions/memory.cc
  instructions/synchronization.cc instructions/system_calls.cc)
set_source_files_properties(numbers/tensor_core.cc PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-trapping-math")
target_include_directories(fp8check_ptx PRIVATE ..)
target_link_libraries(fp8check_ptx PUBLIC fp8check_emulator PRIVATE Boost::context fp8check_fmt)

find_library(FP8CHECK_LZ4 lz4 REQUIRED)
find_library(FP8CHECK_ZSTD zstd REQUIRED)
add_library(fp8check_fatbin STATIC text/fatbin.cc)
target_link_libraries(fp8check_fatbin
  PUBLIC fp8check_ptx PRIVATE fp8check_fmt ${FP8CHECK_LZ4} ${FP8CHECK_ZSTD})
