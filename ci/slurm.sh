#!/usr/bin/env bash
# Runs the GPU job's generated cases as a Slurm job array with a task for each shard, waits, and
# merges the records. The checkout or bundle, and FOLDER, must be on a file system that nodes share.
#   ci/slurm.sh SHARDS FOLDER [OPTION OF gpu_job.sh]... [-- OPTION OF sbatch...]
set -euo pipefail

if [[ ! ${1-} =~ ^[1-9][0-9]*$ || -z ${2-} ]]; then
  echo "usage: slurm.sh SHARDS FOLDER [gpu_job.sh options] [-- sbatch options]" >&2
  exit 2
fi
shards=$1
out=$(realpath -m "$2")
shift 2
job=("$(realpath "$(dirname "$0")")/gpu_job.sh" --out "$out")
while (($# > 0)) && [[ $1 != -- ]]; do
  job+=("$1")
  shift
done
(($# > 0)) && shift
(($# > 0)) || set -- --gpus=1 --cpus-per-task=8

# An earlier record could stand in for a shard that never finishes.
if [[ -e $out/records ]]; then
  echo "$out holds records already" >&2
  exit 2
fi
mkdir -p "$out/logs"

status=0
sbatch --wait --job-name=fp8check --array="1-$shards" --output="${out//%/%%}/logs/shard-%a.log" "$@" <<END || status=1
#!/usr/bin/env bash
exec ${job[*]@Q} --shard "\$SLURM_ARRAY_TASK_ID/$shards" run
END
"${job[@]}" report || status=1
exit "$status"
