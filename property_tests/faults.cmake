# Tests of race detection and planted faults.
target_sources(fp8check_emulator_tests PRIVATE emulator/races_test.cc)
target_compile_options(fp8check_emulator_tests PRIVATE -O1)

fp8check_add_command_test(Emulator.Selftest cpu selftest --device cpu)
fp8check_add_command_test(Gpu.Selftest gpu selftest --device cuda --fault *-graph)
target_sources(fp8check_tests PRIVATE
  planted/diagnoses_test.cc planted/mutants_test.cc planted/selftest_test.cc)

# For ci/coverage.sh.
fp8check_add_emulated_copy(fp8check_covered_kernels covered ${FP8CHECK_KERNELS_DIR}/src)
set_target_properties(fp8check_covered_kernels PROPERTIES EXCLUDE_FROM_ALL ON)
target_compile_options(fp8check_covered_kernels PRIVATE -O0 --coverage)
target_link_options(fp8check_covered_kernels INTERFACE --coverage)
add_executable(fp8check_coverage EXCLUDE_FROM_ALL emulator/coverage_main.cc)
target_link_libraries(fp8check_coverage PRIVATE fp8check_covered_kernels fp8check_harness)
