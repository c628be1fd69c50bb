#!/usr/bin/env bash
# Builds everything and runs every test. Arguments go to ctest, such as `-L gpu`.
set -euo pipefail
# shellcheck source=ci/setup.sh
source "$(dirname "$0")/setup.sh"

build all
if ! build/bin/fp8check probe --device cuda --outputs 1; then
  echo "Kernels will be tested on the emulator. GPU tests are skipped where there is no GPU."
fi
exec ctest --preset default --parallel "$(nproc)" "$@"
