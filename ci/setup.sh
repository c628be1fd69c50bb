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

# Takes a program and a version, such as `cmake 3.25`.
is_at_least() {
  local found
  found=$("$1" --version | grep -Eom 1 ' [0-9]+\.[0-9]+' | tail -n 1) || return
  printf '%s\n' "$2" "${found# }" | sort --version-sort --check=quiet
}

require_version() {
  is_at_least "$1" "$2" && return
  echo "fp8check needs $1 $2 or later, and this is $("$1" --version | head -n 1)" >&2
  return 2
}

python=$PWD/build-venv/bin/python

# Makes $python, which sees the packages of python3 and has the given ones too. Takes MODULE, or
# MODULE:REQUIREMENT where the two differ.
install_python() {
  install_missing python3:python3
  require_version python3 3.10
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

# What the product needs, without its tests. git brings Highway where the system's is too old.
install_libraries() {
  install_missing g++:g++ git:git python3:python3 libboost-context-dev libcli11-dev libeigen3-dev \
    libfmt-dev libhwy-dev liblz4-dev libzstd-dev nlohmann-json3-dev
}

# Puts a CMake that is new enough on the PATH. Ubuntu 22.04's is not, so there it comes from PyPI.
install_cmake() {
  install_missing cmake:cmake ninja:ninja-build
  is_at_least cmake 3.25 && return
  install_python
  "$python" -m pip install --quiet --disable-pip-version-check 'cmake>=3.25,<4'
  PATH=$("$python" -c 'import cmake; print(cmake.CMAKE_BIN_DIR)'):$PATH
}

# Builds the given target in build/; further arguments go to CMake. FP8CHECK_CUDA=OFF ignores an
# installed CUDA Toolkit. CMake checks the versions of the compiler and the libraries.
build() {
  install_libraries
  install_missing libgmock-dev libgtest-dev librapidcheck-dev
  install_cmake
  cmake --preset default -DFP8CHECK_CUDA="${FP8CHECK_CUDA:-AUTO}" \
    -DFP8CHECK_WERROR="${FP8CHECK_WERROR:-OFF}" "${@:2}"
  cmake --build --preset default --target "$1"
}
