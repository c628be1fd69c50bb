#!/usr/bin/env bash
# Prints a CTest resource specification with eight slots on each visible GPU.
set -euo pipefail

if [[ -v CUDA_VISIBLE_DEVICES ]]; then
  IFS=, read -ra visible <<<"$CUDA_VISIBLE_DEVICES"
  count=${#visible[@]}
else
  count=$(nvidia-smi --list-gpus 2>/dev/null | grep -c '^GPU' || true)
fi
if ((count == 0)); then
  echo "There is no GPU here" >&2
  exit 1
fi

gpus=$(seq -s ', ' -f '{"id": "%g", "slots": 8}' 0 $((count - 1)))
echo "{\"version\": {\"major\": 1, \"minor\": 0}, \"local\": [{\"gpus\": [$gpus]}]}"
