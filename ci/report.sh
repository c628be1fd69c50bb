#!/usr/bin/env bash
# Merges FOLDER/records/*.json into FOLDER/report.{json,html,md,xml}. With a base record, it also
# writes FOLDER/compare.md. It fails on a failure, on a step or a shard that failed or is missing,
# or on a regression.
#   [FP8CHECK_ALLOW=drift,slower] ci/report.sh FOLDER [BASE.json]
set -euo pipefail

out=${1:?usage: report.sh FOLDER [BASE.json]}
base=${2-}
root=$(dirname "$0")/..
program=$root/build/bin/fp8check
known=(--known-failures "$root/ci/known_failures.txt")

if [[ $base -ef $out/report.json ]]; then
  echo "The base record would be overwritten: copy it out of $out" >&2
  exit 2
fi
rm -f "$out"/report.{json,html,md,xml} "$out/compare.md"
status=0
"$program" report --check "${known[@]}" --json "$out/report.json" --html "$out/report.html" \
  --markdown "$out/report.md" --junit "$out/report.xml" -- "$out"/records/*.json || status=$?
if [[ -z $base ]]; then
  echo "Not compared: no base record was given"
elif [[ -f $out/report.json ]]; then
  echo
  "$program" compare "${known[@]}" ${FP8CHECK_ALLOW:+--allow "$FP8CHECK_ALLOW"} \
    --markdown "$out/compare.md" -- "$base" "$out/report.json" || status=$?
fi
exit "$status"
