#!/usr/bin/env bash
# Fuzzes under AddressSanitizer and UBSan. See docs/fuzzing.md.
#
#   ci/fuzz.sh [--seconds N] [--update-corpus] [TARGET...]
set -euo pipefail
# shellcheck source=ci/setup.sh
source "$(dirname "$0")/setup.sh"

usage() {
  echo "ci/fuzz.sh: $1" >&2
  echo "Usage: ci/fuzz.sh [--seconds N] [--update-corpus] [TARGET...]" >&2
  exit 2
}

seconds=600
update_corpus=false
targets=()
while (($# > 0)); do
  case $1 in
    --seconds)
      [[ ${2-} =~ ^[1-9][0-9]*$ ]] || usage "--seconds takes a positive whole number"
      seconds=$2
      shift
      ;;
    --update-corpus) update_corpus=true ;;
    *)
      [[ -f fuzz/$1.cc ]] || usage "fuzz/ has no target '$1'"
      targets+=("$1")
      ;;
  esac
  shift
done
if ((${#targets[@]} == 0)); then
  for source in fuzz/*.cc; do targets+=("$(basename "$source" .cc)"); done
fi

# The program itself, to replay what is found.
build fp8check
install_missing clang++-14:clang-14 llvm-symbolizer-14:llvm-14 libclang-rt-14-dev libomp-14-dev
cmake --preset fuzz -DFP8CHECK_CUDA="${FP8CHECK_CUDA:-AUTO}"
cmake --build build-fuzz --target "${targets[@]/#/fuzz_}"

# CUDA maps memory where AddressSanitizer would leave a gap.
export ASAN_OPTIONS=protect_shadow_gap=0 UBSAN_OPTIONS=print_stacktrace=1 OMP_NUM_THREADS=1

# A corpus whose inputs are lines is kept as one file.
unpack_corpus() {
  if [[ -f fuzz/corpus/$1.txt ]]; then
    split -l 1 -a 4 "fuzz/corpus/$1.txt" "$2/line-"
  else
    cp "fuzz/corpus/$1"/* "$2"
  fi
}

# Keeps only as many inputs as reach every edge that the campaign did.
update_corpus() {
  local minimal=build-fuzz/minimal/$1
  rm -rf "$minimal" && mkdir -p "$minimal"
  "build-fuzz/bin/fuzz_$1" -set_cover_merge=1 -use_counters=0 "$minimal" "$2" 2>&1 | tail -n 1
  if [[ -f fuzz/corpus/$1.txt ]]; then
    awk 1 "$minimal"/* | LC_ALL=C sort >"fuzz/corpus/$1.txt"
  else
    rm -r "fuzz/corpus/$1" && cp -r "$minimal" "fuzz/corpus/$1"
  fi
}

failed=()
for target in "${targets[@]}"; do
  corpus=build-fuzz/corpus/$target
  log=build-fuzz/$target.log
  mkdir -p "$corpus" build-fuzz/findings
  unpack_corpus "$target" "$corpus"
  echo "== $target, for $seconds s; the log is $log"
  TIMEFORMAT="%R s, of which the CPU gave %U + %S"
  if time "build-fuzz/bin/fuzz_$target" "$corpus" -max_total_time="$seconds" -max_len=2048 \
    -timeout=120 -artifact_prefix="build-fuzz/findings/$target-" 2>"$log"; then
    tail -n 2 "$log"
    if $update_corpus; then update_corpus "$target" "$corpus"; fi
  else
    grep -v -E '^(#[0-9]|INFO:|\sNEW_FUNC)' "$log" | tail -n 80
    failed+=("$target")
  fi
done
((${#failed[@]} == 0)) || { echo "Findings in: ${failed[*]}" >&2 && exit 1; }
