#!/usr/bin/env bash
# Builds, and copies all that ci/gpu_job.sh needs into a folder that can move to another machine.
#   ci/bundle.sh [--no-build] FOLDER
set -euo pipefail

[[ ${1-} == --no-build ]] && shift && built=yes
bundle=$(realpath -m "${1:?usage: bundle.sh [--no-build] FOLDER}")
if [[ -e $bundle ]]; then
  echo "$bundle is there already" >&2
  exit 2
fi
# shellcheck source=ci/setup.sh
source "$(dirname "$0")/setup.sh"
install_missing git:git python3:python3
[[ -v built ]] || FP8CHECK_CUDA=ON build all

mkdir -p "$bundle/build"
git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$bundle"
git describe --always --dirty --abbrev=40 --exclude='*' >"$bundle/COMMIT"

ctest --test-dir build --label-regex '^(gpu|large|sanitizer)$' --show-only=json-v1 |
  python3 ci/bundle_tests.py "$PWD" "$bundle"
echo "The bundle is in $bundle, and takes $(du -sh "$bundle" | cut -f1)"
