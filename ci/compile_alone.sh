#!/usr/bin/env bash
# Shows that each source which a unity build hides among others also compiles by itself. Build
# first: what build/ compiles alone already is not tried again. No code is generated.
set -euo pipefail
# shellcheck source=ci/setup.sh
source "$(dirname "$0")/setup.sh"

install_missing jq:jq
cmake --preset default -B build/alone --log-level=WARNING -DFP8CHECK_UNITY_BUILD=OFF \
  -DFP8CHECK_CUDA="${FP8CHECK_CUDA:-AUTO}" -DFP8CHECK_WERROR="${FP8CHECK_WERROR:-OFF}" >/dev/null

# Generated sources are left out, since they exist only once their tree has been built.
jq --slurpfile built build/compile_commands.json --arg tree "$PWD/build/alone/" '
  map(select(.file | IN($built[0][].file) or startswith($tree) | not)
    | select(.command | contains("nvcc") | not))
' build/alone/compile_commands.json >build/alone/hidden.json
jq -j '.[] | "cd \(.directory | @sh) && \(.command) -fsyntax-only\u0000"' build/alone/hidden.json |
  xargs -0 -r -n 1 -P "$(nproc)" sh -c
echo "$(jq length build/alone/hidden.json) more sources compile alone"
