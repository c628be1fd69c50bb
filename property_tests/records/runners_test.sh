#!/usr/bin/env bash
# Runs the scripts of the GPU job in a folder laid out as a bundle, with any GPU hidden.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bundle="$scratch/a bundle's folder"
mkdir -p "$bundle/build/bin" "$scratch/tools"
cp -r ci "$bundle"
ln -s "${1:?usage: runners_test.sh PROGRAM}" "$bundle/build/bin/fp8check"
echo a-commit >"$bundle/COMMIT"
cd "$scratch"
export CUDA_VISIBLE_DEVICES=
unset FP8CHECK_COMMIT FP8CHECK_ALLOW

# Takes an exit code, a text that the output must hold, and a command.
expect() {
  local status=0 output
  output=$("${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $output == *"$2"* ]] && return
  printf 'Wanted exit code %s and "%s" from %s, and got %s:\n%s\n' "$1" "$2" "${*:3}" "$status" "$output"
  exit 1
}
job() { "$bundle/ci/gpu_job.sh" "$@"; }
small=(--device cpu --cases 6)

expect 2 "usage" job --shard half
expect 1 "run FAILED" job --out no-gpu run
expect 1 "incomplete: interrupted after 0 cases" job --out no-gpu report
expect 1 "There is no GPU here" job tests

# Two GPUs that are not there: tests are spread over them, and skipping them all is no pass.
write_tests() {
  for name in first second; do
    echo "add_test($name sh -c [[echo \$CTEST_RESOURCE_GROUP_0_GPUS >>'$scratch/allotted'; exit $1]])"
    echo "set_tests_properties($name PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 RESOURCE_GROUPS gpus:8)"
  done >"$bundle/build/CTestTestfile.cmake"
}
write_tests 0
CUDA_VISIBLE_DEVICES=8,9 OMP_NUM_THREADS=2 expect 0 "0 tests failed out of 2" job tests
expect 0 $'id:0,slots:8\nid:1,slots:8' sort allotted
CUDA_VISIBLE_DEVICES=8,9 expect 0 "0 tests failed out of 1" job --shard 2/2 tests
CUDA_VISIBLE_DEVICES=8,9 expect 1 "No test labelled sanitizer ran" job sanitizer
write_tests 77
CUDA_VISIBLE_DEVICES=8,9 expect 1 "No test labelled gpu ran" job tests

expect 0 "exact: 6 cases, at a-commit" job "${small[@]}" --out whole run report
expect 1 "incomplete: without shard 2/2" job "${small[@]}" --out shards --shard 1/2 run report
expect 0 "no regression" job "${small[@]}" --out shards --shard 2/2 --base whole/report.json run report
expect 1 "regression: missing (2)" job --device cpu --cases 4 --out fewer --base whole/report.json run report
FP8CHECK_ALLOW=missing expect 0 "missing (allowed)" job --out fewer --base whole/report.json report
expect 2 "would be overwritten" job --out whole --base whole/report.json run report
expect 2 "would be overwritten" "$bundle/ci/report.sh" whole whole/report.json
FP8CHECK_ALLOW=missing expect 1 "regression: incomplete (1)" \
  job "${small[@]}" --out half --shard 1/2 --base whole/report.json run report

# A failed step shows in each report, though its cases are clean, until it is run again and passes.
write_tests 1
CUDA_VISIBLE_DEVICES=8,9 expect 1 "tests FAILED" job "${small[@]}" --out steps tests run
expect 1 "incomplete: the step tests-1-of-1 failed, at a-commit" job --out steps report
expect 0 "## ❌ fp8check: incomplete" cat steps/report.md
expect 0 '<header class="doubt">' cat steps/report.html
expect 0 'failures="1"' cat steps/report.xml
expect 1 "the step tests-1-of-1 failed" "$1" compare whole/report.json steps/report.json
write_tests 0
CUDA_VISIBLE_DEVICES=8,9 expect 0 "exact: 6 cases" job --out steps tests report

# This ctest kills the job that ran it. The last job's green report must not outlive that.
mkdir killer
printf '#!/bin/sh\nkill -KILL %s\n' "\$PPID" >killer/ctest
chmod +x killer/ctest
PATH=$scratch/killer:$PATH CUDA_VISIBLE_DEVICES=8,9 expect 137 "== tests" job --out steps tests bench
expect 1 "" test -e steps/report.md
expect 1 "the step tests-1-of-1 did not finish" job --out steps report
expect 0 "the step bench did not finish" cat steps/report.md

FP8CHECK_COMMIT='a "b" \c' expect 0 "" "$bundle/ci/note_step.sh" odd lint failed
expect 1 'the step lint failed, at a "b" \c' "$bundle/ci/report.sh" odd

# The workflow's required check. Takes the results of `build` and `gpu`, and runs the commands of
# the job `report` that GitHub would on a push, with the artifacts in place. A job that is skipped
# passes, as it does there.
required_check() (
  local job line condition='' folder
  job=$(sed -n '/^  report:/,$p' "$bundle/ci/github/workflows/checks.yml")
  grep -qx '    if: always()' <<<"$job" || exit 0
  folder=$(mktemp -d -p "$scratch")
  cd "$folder"
  if [[ $1 == success ]]; then
    mkdir results && cp -r "$scratch/whole/records" results
    cp -r "$bundle" bundle && tar -czf bundle.tgz bundle && rm -r bundle
  fi
  while IFS= read -r line; do
    [[ $line != '      - '* ]] || condition=''
    [[ $line != '      '[-\ ]' if: '* ]] || condition=${line#*if: }
    [[ $line == '      '[-\ ]' run: '* ]] || continue
    case $condition in
      "needs.build.result != 'success'") [[ $1 != success ]] || continue ;;
      "needs.gpu.result != 'success'") [[ $2 != success ]] || continue ;;
      "github.event_name == 'pull_request'") continue ;;
      '' | 'always()'*) ;;
      *) echo "This test does not know the condition $condition" && exit 2 ;;
    esac
    BASE='' GITHUB_STEP_SUMMARY=summary bash -ec "${line#*run: }" || exit
  done <<<"$job"
)
expect 0 "exact: 6 cases" required_check success success
for result in failure cancelled skipped; do
  expect 1 "The build did not pass" required_check "$result" skipped
  expect 1 "incomplete: the step gpu-jobs failed" required_check success "$result"
done

# A kernel that rounds twice gets a last bit wrong. Its record takes the sound kernel's name.
line='quantize rows=8 cols=512 x.type=f32 kernel=quantize'
expect 0 "exact" "$1" replay --device cpu "$line" --json sound.json
expect 1 "wrong" "$1" replay --device cpu "$line+cast-by-way-of-f16" --json planted.json
sed -i 's/+cast-by-way-of-f16//g' planted.json
expect 1 "regression: new failures (1)" "$1" compare sound.json planted.json

# In place of Slurm: runs the script that it is given as tasks 1 and 2.
cat >tools/sbatch <<'END'
#!/usr/bin/env bash
script=$(cat)
for task in 1 2; do SLURM_ARRAY_TASK_ID=$task bash -c "$script" || exit; done
END
chmod +x tools/sbatch
PATH=$scratch/tools:$PATH
expect 0 "6 cases and 0 benchmarks in both" "$bundle/ci/slurm.sh" 2 array "${small[@]}" --base whole/report.json
expect 2 "holds records already" "$bundle/ci/slurm.sh" 2 array
expect 1 "incomplete: without shard 3/3" "$bundle/ci/slurm.sh" 3 lost "${small[@]}"
