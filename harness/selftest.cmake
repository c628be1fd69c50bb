# Planted faults.
target_sources(fp8check PRIVATE src/cli/selftest.cc)
