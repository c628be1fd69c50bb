# `fp8check selftest`, and the subjects with planted faults.
add_subdirectory(planted)

target_sources(fp8check_harness PRIVATE
  src/cli/selftest/conventional.cc src/cli/selftest/hunt.cc src/cli/selftest/planted.cc)
target_link_libraries(fp8check_harness PUBLIC fp8check_planted)
target_sources(fp8check PRIVATE src/cli/selftest.cc)
