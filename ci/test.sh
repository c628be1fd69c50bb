#!/usr/bin/env bash
# Builds everything and runs every test. Arguments go to ctest, such as `-L gpu`.
# FP8CHECK_PYTHON=OFF leaves out the Python package, whose tests need PyTorch.
set -euo pipefail
# shellcheck source=ci/setup.sh
source "$(dirname "$0")/setup.sh"

if [[ ${FP8CHECK_PYTHON:-ON} == OFF ]]; then
  echo "The Python package is neither built nor tested."
  build all -DFP8CHECK_BUILD_PYTHON=OFF
else
  install_python_tests
  # Only its headers are wanted, for the example.
  PIP_NO_DEPS=1 install_python cutlass_library:nvidia-cutlass==4.2.0.0
  cutlass=$("$python" -c 'import importlib.util as u; print(u.find_spec("cutlass_library").origin)')
  build all -DFP8CHECK_BUILD_PYTHON=ON -DPython_EXECUTABLE="$python" \
    -DFP8CHECK_CUTLASS="${cutlass%/*}/source"
fi
if ! build/bin/fp8check probe --device cuda --outputs 1; then
  echo "Kernels will be tested on the emulator. GPU tests are skipped where there is no GPU."
fi
# Tests run side by side, so an OpenMP thread that spins would take a core from another test.
export OMP_WAIT_POLICY=passive
exec ctest --preset default --parallel "$(nproc)" "$@"
