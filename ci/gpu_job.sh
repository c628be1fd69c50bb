#!/usr/bin/env bash
# The GPU job. It builds nothing: run it in a built checkout, or in a folder from ci/bundle.sh.
set -euo pipefail

usage() {
  cat <<'END'
usage: gpu_job.sh [OPTION VALUE]... [STEP]...

Steps, which are all but `large` by default:
  tests      The CTest tests labelled gpu, less the two slowest
  run        The default plan
  sanitizer  The CTest tests labelled sanitizer: racecheck and the other three tools
  bench      Speed against the peers; it wants the GPU to itself
  large      The CTest tests labelled large, and those two
  report     ci/report.sh on the records in the output folder

Options:
  --out FOLDER   For records, logs and reports (results)
  --shard I/N    Of `tests` and `run` (1/1)
  --seed N       Of `run` (1)
  --cases N      For `run`: this many random cases over all shards, in place of the plan
  --device NAME  Of `run`; `cpu` tries a set-up on the emulator (cuda)
  --suite GLOB   Of `bench` (*)
  --base RECORD  For `report` to compare with
END
  exit "$1"
}

declare -A option=([out]=results [shard]=1/1 [seed]=1 [cases]='' [device]=cuda [suite]='*' [base]='')
steps=()
while (($# > 0)); do
  case $1 in
    --out | --shard | --seed | --cases | --device | --suite | --base)
      (($# > 1)) || usage 2 >&2
      option[${1#--}]=$2
      shift
      ;;
    tests | run | sanitizer | bench | large | report) steps+=("$1") ;;
    -h | --help) usage 0 ;;
    *) usage 2 >&2 ;;
  esac
  shift
done
[[ ${option[shard]} =~ ^[0-9]+/[0-9]+$ ]] || usage 2 >&2
((${#steps[@]} > 0)) || steps=(tests run sanitizer bench report)
shard=${option[shard]/\//-of-}
out=$(realpath -m "${option[out]}")
[[ -z ${option[base]} ]] || option[base]=$(realpath -e "${option[base]}")
if [[ ${option[base]} -ef $out/report.json ]]; then
  echo "The base record would be overwritten: copy it out of $out" >&2
  exit 2
fi
mkdir -p "$out/records" "$out/ctest"

cd "$(dirname "$0")/.."
export FP8CHECK_ROOT=$PWD
[[ ! -f COMMIT ]] || export FP8CHECK_COMMIT=${FP8CHECK_COMMIT:-$(<COMMIT)}

# Takes a name, a label and options for ctest. CTest passes when every test is skipped; this fails.
labelled_tests() {
  local results=$out/ctest/$1.xml resources=$out/ctest/$1-gpus.json status=0
  rm -f "$results"
  ci/gpu_resources.sh >"$resources" || return 1
  ctest --test-dir build --label-regex "^$2\$" --resource-spec-file "$resources" \
    --parallel "$(nproc)" --output-on-failure --output-junit "$results" "${@:3}" || status=$?
  if ! grep -Eqs '<testcase .* status="(run|fail)"' "$results"; then
    echo "No test labelled $2 ran" >&2
    return 1
  fi
  return "$status"
}

run_step() {
  local status=0 slow='ConvertAsTheReferenceDoes|GpuApproximate' # They try all 2^32 values.
  case $1 in
    tests) # Gpu.Plan is left to the next step, which keeps its record.
      labelled_tests "tests-$shard" gpu --exclude-regex "^Gpu\.Plan$|$slow" -I "${option[shard]/\//,,}"
      ;;
    run)
      build/bin/fp8check run --device "${option[device]}" --seed "${option[seed]}" \
        ${option[cases]:+--cases "${option[cases]}"} --shard "${option[shard]}" --save "$out/failures" \
        --known-failures ci/known_failures.txt --json "$out/records/run-$shard.json"
      ;;
    sanitizer)
      rm -f build/sanitizer-*.json
      labelled_tests sanitizer sanitizer || status=$?
      find build -maxdepth 1 -name 'sanitizer-*.json' -exec cp {} "$out/records" \;
      ;;
    bench) build/bin/fp8check bench --suite "${option[suite]}" --json "$out/records/bench.json" ;;
    large)
      labelled_tests large large || status=$?
      labelled_tests slow gpu --tests-regex "$slow"
      ;;
    report) ci/report.sh "$out" "${option[base]}" ;;
  esac || status=$?
  return "$status"
}

# Takes a step and its outcome.
note_step() {
  case $1 in
    tests | run) ci/note_step.sh "$out" "$1-$shard" "$2" ;;
    sanitizer | bench | large) ci/note_step.sh "$out" "$1" "$2" ;;
  esac
}

# A job can be killed at any moment, so each step counts against the report until it has passed.
rm -f "$out"/report.{json,html,md,xml} "$out/compare.md"
for step in "${steps[@]}"; do note_step "$step" unfinished; done

# A step that fails does not stop the rest, so that the report is as full as it can be.
summary=()
status=0
for step in "${steps[@]}"; do
  echo "== $step"
  began=$SECONDS
  outcome=passed
  run_step "$step" || { outcome=FAILED status=1; }
  note_step "$step" "${outcome,,}"
  summary+=("$step $outcome in $((SECONDS - began)) s")
done
printf '== %s\n' "${summary[@]}"
exit "$status"
