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
expect 1 "run FAILED" job run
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
