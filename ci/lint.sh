#!/usr/bin/env bash
# Checks the format and style of every source file. Run ci/test.sh first: it writes the compile
# commands that clang-tidy reads.
set -euo pipefail
# shellcheck source=ci/setup.sh
source "$(dirname "$0")/setup.sh"

install_missing clang-format-14:clang-format-14 clang-tidy-22:clang-tidy-22 git:git jq:jq \
  shellcheck:shellcheck libomp-22-dev

sources() { git ls-files --cached --others --exclude-standard -- "$@"; }

echo "clang-format"
sources '*.h' '*.cc' '*.cu' '*.cuh' | xargs clang-format-14 --dry-run --Werror
echo "shellcheck"
sources '*.sh' .ci/run | xargs shellcheck --external-sources
echo "ruff and mypy"
install_python_tests
install_python ruff mypy
"$python" -m ruff format --check --quiet
"$python" -m ruff check --quiet
"$python" -m mypy --cache-dir build/mypy
echo "Each source alone"
ci/compile_alone.sh

# Device code is checked as the emulator builds it. A file that is built for both targets is checked
# once. nanobind's own sources are in the build too. Version 22 is the first to pass over system
# headers, which makes it four times as fast; it finds deprecated calls in libstdc++ 12 itself.
echo "clang-tidy"
tidy=(clang-tidy-22 --quiet --extra-arg=-Wno-unknown-warning-option --extra-arg=-fno-caret-diagnostics
  --extra-arg=-Wno-deprecated-declarations)
mkdir -p build/tidy
jq '[.[] | select((.command | contains("nvcc")) or (.file | contains("/nanobind/")) | not)]
  | unique_by(.file)' build/compile_commands.json >build/tidy/compile_commands.json
jq -r '.[].file' build/tidy/compile_commands.json |
  xargs -d '\n' -n 1 -P "$(nproc)" "${tidy[@]}" -p build/tidy
# These belong to users' projects, and so not to our build.
"${tidy[@]}" property_tests/install/*.cc examples/plugin/*.cc -- -std=c++20 -Ikernels/include \
  -Ireference/include -Iharness/include -isystem /usr/include/eigen3
