# `fp8check selftest`, and the subjects with planted faults.
add_subdirectory(../property_tests/planted planted)

target_sources(fp8check_harness PRIVATE
  src/cli/selftest/conventional.cc src/cli/selftest/hunt.cc src/cli/selftest/planted.cc)
set_property(SOURCE src/cli/selftest/planted.cc PROPERTY
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/planted)
add_dependencies(fp8check_harness fp8check_patch_kernels)
target_link_libraries(fp8check_harness PRIVATE fp8check_planted_kernels)
target_sources(fp8check PRIVATE src/cli/selftest.cc)
