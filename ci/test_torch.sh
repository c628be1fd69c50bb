#!/usr/bin/env bash
# Runs the Python tests under another PyTorch. Run ci/test.sh first: its build serves every version.
#   ci/test_torch.sh 'torch==2.5.0' [ARGUMENTS OF PYTEST]
set -euo pipefail
cd "$(dirname "$0")/.."

requirement=${1:?usage: test_torch.sh REQUIREMENT [ARGUMENTS OF PYTEST]}
folder=build-venv-${requirement//[^a-z0-9.]/}
[[ -d $folder ]] || python3 -m venv "$folder"
"$folder/bin/pip" install --quiet --disable-pip-version-check --no-compile --upgrade \
  "$requirement" numpy ml_dtypes pytest
"$folder/bin/python" -c 'import torch; print("PyTorch", torch.__version__)'
PYTHONPATH=$PWD/build/python exec "$folder/bin/python" -m pytest -p no:cacheprovider "${@:2}"
