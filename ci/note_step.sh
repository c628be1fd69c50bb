#!/usr/bin/env bash
# Keeps a record in FOLDER/records for a step of a job until it has passed, so that no report of
# that folder is green while the step has failed or has not finished.
#   ci/note_step.sh FOLDER NAME unfinished|failed|passed
set -euo pipefail

if [[ $# != 3 || ! $2 =~ ^[A-Za-z0-9_-]+$ || ! $3 =~ ^(unfinished|failed|passed)$ ]]; then
  echo "usage: note_step.sh FOLDER NAME unfinished|failed|passed" >&2
  exit 2
fi
record=$1/records/step-$2.json
[[ $3 != passed ]] || exec rm -f -- "$record"

# The commit that the job's other records name.
root=$(dirname "$0")/..
if [[ -n ${FP8CHECK_COMMIT-} ]]; then
  commit=$FP8CHECK_COMMIT
elif [[ -f $root/COMMIT ]]; then
  commit=$(<"$root/COMMIT")
else
  commit=$(git -C "$root" --no-optional-locks describe --always --dirty --abbrev=40 --exclude='*' 2>/dev/null) || true
fi
commit=$(printf %s "$commit" | tr -d '[:cntrl:]' | sed 's/[\\"]/\\&/g')
finished=true
[[ $3 == failed ]] || finished=false

mkdir -p -- "$1/records"
cat >"$record.part" <<END
{"format_version": 2, "kind": "step", "commit": "$commit", "started": "$(date -u +%FT%TZ)",
 "failed_steps": [{"name": "$2", "finished": $finished}]}
END
mv -- "$record.part" "$record"
