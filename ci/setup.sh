# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and builds.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# Takes COMMAND:PACKAGE for a program and PACKAGE for a library.
install_missing() {
  local missing=() wanted
  for wanted in "$@"; do
    if [[ $wanted == *:* ]]; then
      command -v "${wanted%:*}" >/dev/null || missing+=("${wanted#*:}")
    elif command -v dpkg-query >/dev/null; then
      [[ $(dpkg-query -W -f '${db:Status-Status}' "$wanted" 2>/dev/null) == installed ]] ||
        missing+=("$wanted")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  if ! command -v apt-get >/dev/null || { ((EUID != 0)) && ! command -v sudo >/dev/null; }; then
    echo "Please install these, which are named as in Debian: ${missing[*]}" >&2
    return 2
  fi
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

python=$PWD/build-venv/bin/python

# Makes $python, which sees the packages of python3 and has the given ones too. Takes MODULE, or
# MODULE:REQUIREMENT where the two differ.
install_python() {
  install_missing python3:python3
  local has_headers='import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
  python3 -c "$has_headers" 2>/dev/null || install_missing python3-dev python3-venv
  if [[ ! -x $python ]]; then
    python3 -m venv build-venv
    # Unlike --system-site-packages, this also reaches a python3 that is itself a venv.
    python3 -c 'import site; print(*site.getsitepackages(), sep="\n")' \
      >"$("$python" -c 'import site; print(site.getsitepackages()[0])')/outer.pth"
  fi
  local missing=() wanted
  for wanted in "$@"; do
    "$python" -c "import importlib.util as u; exit(not u.find_spec('${wanted%%:*}'))" ||
      missing+=("${wanted#*:}")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]} in build-venv"
  "$python" -m pip install --quiet --disable-pip-version-check --no-compile "${missing[@]}"
}

install_python_tests() {
  install_python nanobind numpy ml_dtypes pytest 'torch:torch==2.11.*'
}

# Builds the given target in build/; further arguments go to CMake. FP8CHECK_CUDA=OFF ignores an
# installed CUDA Toolkit.
build() {
  install_missing g++:g++ cmake:cmake ninja:ninja-build python3:python3 libboost-context-dev \
    libcli11-dev libeigen3-dev libfmt-dev libgmock-dev libgtest-dev libhwy-dev \
    librapidcheck-dev nlohmann-json3-dev
  cmake --preset default -DFP8CHECK_CUDA="${FP8CHECK_CUDA:-AUTO}" \
    -DFP8CHECK_WERROR="${FP8CHECK_WERROR:-OFF}" "${@:2}"
  cmake --build --preset default --target "$1"
}
