#!/usr/bin/env bash
# Stands in for compute-sanitizer where there is no GPU. It runs the command, and writes a recorded
# log as its own if a case asks for one by its seed.
set -uo pipefail

while [[ $1 == --* ]]; do
  [[ $1 == --log-file ]] && log=$2
  [[ $1 == --error-exitcode ]] && code=$2
  shift 2
done
cases=${!#}
"$@"
status=$?

samples=$(dirname "$0")/samples
if grep -q seed=101 "$cases"; then
  cp "$samples/memcheck.log" "$log"
elif grep -q seed=102 "$cases"; then
  cp "$samples/block_scales.log" "$log"
elif grep -q seed=103 "$cases" && (($(wc -l <"$cases") > 1)); then
  cp "$samples/racecheck.log" "$log"
elif grep -q seed=104 "$cases"; then
  echo "========= COMPUTE-SANITIZER" >"$log"
else
  echo "========= ERROR SUMMARY: 0 errors" >"$log"
  exit "$status"
fi
exit "$code"
