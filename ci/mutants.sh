#!/usr/bin/env bash
# Scores a default run on mechanical mutants of kernels/, as our own kernels and as a plug-in's. The
# argument is the seed that samples them. docs/mutants.md has the method.
set -euo pipefail
# shellcheck source=ci/setup.sh
source "$(dirname "$0")/setup.sh"

build fp8check_mutants -DFP8CHECK_MUTANT_SEED="${1:?give the seed that samples the mutants}"
labels=harness/planted/survivors.txt
mapfile -t apart < <(awk '$2 == "equivalent" || $2 == "race" { print "--apart=" $1 }' "$labels")
build/bin/fp8check_mutants "${apart[@]}" >build/mutants_own.json
build/bin/fp8check_mutants "${apart[@]}" --foreign >build/mutants_foreign.json
python3 -B harness/planted/score.py "$labels" build/mutants_own.json build/mutants_foreign.json
