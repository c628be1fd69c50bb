#!/usr/bin/env bash
# Measures the lines of device code in kernels/ that generated cases execute on the emulator, lists
# those that they miss, and fails below 95%. The argument is the number of cases for each kernel.
set -euo pipefail
# shellcheck source=ci/setup.sh
source "$(dirname "$0")/setup.sh"

install_missing gcovr:gcovr
build fp8check_coverage
counts=build/property_tests/CMakeFiles/fp8check_covered_kernels.dir
find "$counts" -name '*.gcda' -delete
build/bin/fp8check_coverage "${1:-100}"
gcovr --root . --filter 'kernels/src/.*\.(cu|cuh)$' --fail-under-line 95 --print-summary "$counts"
