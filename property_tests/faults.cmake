# Tests of race detection and planted faults.
target_sources(fp8check_emulator_tests PRIVATE emulator/races_test.cc)
target_compile_options(fp8check_emulator_tests PRIVATE -O1)
