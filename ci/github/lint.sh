#!/usr/bin/env bash
# Checks the workflows with actionlint. Debian has none, so it may be fetched from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/../.."

PATH=$PATH:$PWD/build/actionlint/bin
if ! command -v actionlint >/dev/null; then
  if ! command -v micromamba >/dev/null; then
    echo "Please install actionlint (https://github.com/rhysd/actionlint), or micromamba" >&2
    exit 2
  fi
  echo "Installing actionlint"
  micromamba create --quiet --yes --prefix "$PWD/build/actionlint" --channel conda-forge actionlint
fi
actionlint -config-file ci/github/actionlint.yaml ci/github/workflows/*.yml examples/tutorial/*.yml
