#!/usr/bin/env bash
# Downloads the report of a branch's last good run of the workflow into FOLDER, and prints the
# record's path. Prints nothing if there has been no such run. It needs `gh`, and a token for it.
set -euo pipefail

branch=${1:?usage: fetch_base.sh BRANCH FOLDER}
folder=${2:?usage: fetch_base.sh BRANCH FOLDER}
run=$(gh run list --workflow checks.yml --branch "$branch" --event push --status success \
  --limit 1 --json databaseId --jq '.[].databaseId')
if [[ -z $run ]]; then
  echo "$branch has no good run to compare with" >&2
  exit 0
fi
gh run download "$run" --name report --dir "$folder" >&2
echo "$folder/report.json"
