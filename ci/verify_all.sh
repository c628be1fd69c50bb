#!/usr/bin/env bash
# Requires `fp8check verify` to pass, within two seconds, each result file under a folder.
set -euo pipefail

program="$(dirname "$0")/../build/bin/fp8check"
files=0
while IFS= read -r -d '' file; do
  if ! report=$(timeout 2 "$program" verify "$file"); then
    printf '%s does not pass, or took over 2 s:\n%s\n' "$file" "$report" >&2
    exit 1
  fi
  printf '%s: %s\n' "${file##*/}" "${report##*$'\n'}"
  files=$((files + 1))
done < <(find "${1:?usage: verify_all.sh FOLDER}/" -name '*.safetensors' -print0 | sort -z)

echo "$files result files pass"
((files > 0))
