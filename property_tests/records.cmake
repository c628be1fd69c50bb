# Tests of records, runners and compute-sanitizer.
fp8check_add_unit(fp8check_tests records
  records/gate_test.cc records/record_test.cc records/sanitizer_test.cc records/views_test.cc)

# Each tool's findings also go to a record in the build folder, which the GPU job collects.
foreach(tool racecheck memcheck initcheck synccheck)
  fp8check_add_command_test(Gpu.Sanitizer.${tool} sanitizer
    sanitize --tool ${tool} property_tests/cases/sanitizer.txt
    --suppressions property_tests/cases/sanitizer_suppressions.txt
    --known-failures ci/known_failures.txt --json ${PROJECT_BINARY_DIR}/sanitizer-${tool}.json)
endforeach()

# A clean run means something only if the tool can fail. These must name the kernel's source.
fp8check_add_command_test(Gpu.Sanitizer.RacecheckFindsAPlantedRace sanitizer sanitize
  --tool racecheck --suppressions property_tests/cases/sanitizer_suppressions.txt
  "quantize rows=4 cols=4096 kernel=quantize+no-barrier-before-reduction")
set_tests_properties(Gpu.Sanitizer.RacecheckFindsAPlantedRace PROPERTIES
  PASS_REGULAR_EXPRESSION "racecheck: Race between a write in [^\n]*\\.cuh?:[0-9]+.*\nwrong: 1 of 1")
fp8check_add_command_test(Gpu.Sanitizer.MemcheckFindsAPlantedOverrun sanitizer sanitize
  --tool memcheck "quantize rows=1 cols=1001 kernel=quantize+vector-past-the-end")
set_tests_properties(Gpu.Sanitizer.MemcheckFindsAPlantedOverrun PROPERTIES
  PASS_REGULAR_EXPRESSION "memcheck: Invalid __global__ read.*flat\\.cu:[0-9]+.*\nwrong: 1 of 2")

add_test(NAME Runners.GpuJobScripts COMMAND property_tests/records/runners_test.sh
  $<TARGET_FILE:fp8check> WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(Runners.GpuJobScripts PROPERTIES LABELS cpu)

# Given the file from ci/gpu_resources.sh, CTest deals out the eight slots of each GPU. This runs
# last, so that it sees every test of the folder.
function(fp8check_share_gpus)
  set(slots_gpu 4)
  set(slots_sanitizer 4)
  set(slots_large 8)
  get_directory_property(tests TESTS)
  foreach(test IN LISTS tests)
    get_test_property(${test} LABELS label)
    if(DEFINED slots_${label})
      set_tests_properties(${test} PROPERTIES
        RUN_SERIAL OFF RESOURCE_GROUPS gpus:${slots_${label}} PROCESSORS ${slots_${label}})
    endif()
  endforeach()
endfunction()
cmake_language(DEFER CALL fp8check_share_gpus)
