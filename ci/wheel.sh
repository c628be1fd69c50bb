#!/usr/bin/env bash
# Builds a wheel that needs no toolkit or library where it is installed, into FOLDER.
#   ci/wheel.sh [FOLDER [SOURCE]]     By default dist and this checkout. SOURCE may be a git+ URL.
set -euo pipefail

folder=$(realpath -m "${1:-dist}")
# shellcheck source=ci/setup.sh
source "$(dirname "$0")/setup.sh"

install_libraries
install_cmake
PATH=$PWD/build/patchelf/bin:$PATH
install_missing patchelf:patchelf
# Debian 12's and Ubuntu 22.04's are too old for auditwheel.
if ! is_at_least patchelf 0.15 && command -v micromamba >/dev/null; then
  micromamba create --quiet --yes --prefix "$PWD/build/patchelf" --channel conda-forge patchelf
  hash -r
fi
require_version patchelf 0.15
install_python nanobind scikit_build_core:scikit-build-core auditwheel
plain=$(mktemp -d)
trap 'rm -rf "$plain"' EXIT
echo "Building the wheel, which takes several minutes"
"$python" -m pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation \
  --wheel-dir "$plain" "${2:-.}"
# This copies OpenMP's runtime in, and tags the wheel with the oldest glibc that it runs on.
"$python" -m auditwheel repair --wheel-dir "$folder" "$plain"/*.whl
