# Edits a copy of the kernels so that one fault's context is gone and another's occurs twice. Just
# those two must be listed as stale, and the patched copy must keep every line's number.
set(source ${SCRATCH}/kernels)
file(REMOVE_RECURSE ${SCRATCH})
file(COPY ${CMAKE_CURRENT_LIST_DIR}/../../kernels/src/ DESTINATION ${source})
file(READ ${source}/quantize/scaling.cuh text)
string(REPLACE "i != slot" "slot != i" text "${text}")
file(WRITE ${source}/quantize/scaling.cuh "${text}// std::ldexp(1.0F, args.margin)\n")

execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND ${CMAKE_COMMAND}
  -DSOURCE=${source} -DOUTPUT=${SCRATCH} -P ${CMAKE_CURRENT_LIST_DIR}/patch.cmake)

file(READ ${SCRATCH}/planted_faults.inc listing)
string(REGEX MATCHALL "{[^\n]*true}" stale "${listing}")
if(NOT stale MATCHES "^{\"oldest-entry-still-counts[^{]*{\"margin-negated[^{]*$")
  message(FATAL_ERROR "Listed as stale: ${stale}")
endif()

file(READ ${SCRATCH}/src/quantize/scaling.cuh patched)
string(REGEX REPLACE "[^\n]" "" lines_before "#line\n${text}\n")
string(REGEX REPLACE "[^\n]" "" lines_after "${patched}")
if(NOT lines_before STREQUAL lines_after OR NOT patched MATCHES "FP8CHECK_PLANT")
  message(FATAL_ERROR "The patched scaling.cuh has other lines, or no faults")
endif()
