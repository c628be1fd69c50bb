#!/usr/bin/env bash
# The main job: checks our kernels on a GPU or, without one, on the emulator.
# Arguments go to `fp8check run`.
set -euo pipefail
# shellcheck source=ci/setup.sh
source "$(dirname "$0")/setup.sh"

build fp8check
exec build/bin/fp8check run "$@"
