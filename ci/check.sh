#!/usr/bin/env bash
# The main job: checks our kernels on a GPU or, without one, on the emulator.
# Arguments go to `fp8check run`.
set -euo pipefail
# shellcheck source=ci/setup.sh
source "$(dirname "$0")/setup.sh"

# nvcc takes much of a build's time, and only a GPU runs what it makes. A build that has CUDA keeps it.
if [[ ! -d build/kernels ]] && ! nvidia-smi -L &>/dev/null; then
  : "${FP8CHECK_CUDA:=OFF}"
fi
build fp8check
exec build/bin/fp8check run "$@"
