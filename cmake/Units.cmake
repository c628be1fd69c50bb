option(FP8CHECK_UNITY_BUILD "Compile groups of short sources as one unit each" ON)

# Adds sources that may compile as one unit. These are many and short, and each alone would spend
# most of its time on the same headers. ci/compile_alone.sh shows that none relies on the others.
function(fp8check_add_unit target unit)
  target_sources(${target} PRIVATE ${ARGN})
  if(FP8CHECK_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${unit})
  endif()
endfunction()
