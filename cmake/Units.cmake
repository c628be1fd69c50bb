# Adds sources that compile as one unit. These are many and short, and each alone would spend most
# of its time on the same headers.
function(fp8check_add_unit target unit)
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${unit})
endfunction()
