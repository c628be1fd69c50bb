#!/usr/bin/env bash
# Installs the committed tree in each way that a user can, outside the checkout, and runs the main
# job from there. Run ci/test.sh first: the archive is made from its build.
set -euo pipefail
# shellcheck source=ci/setup.sh
source "$(dirname "$0")/setup.sh"

install_cmake
install_python_tests
checkout=$PWD
head=$(git rev-parse HEAD)
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
cp -r property_tests/install "$outside/user"
git clone --quiet --bare . "$outside/fp8check.git"
url=file://$outside/fp8check.git

# What is built from the URL has no tests, which shows that the product needs nothing of theirs.
cd "$outside/fp8check.git"
tree=$(git ls-tree "$head" | grep -Ev '\s(property_tests|fuzz)$' | git mktree)
git branch --force under-test \
  "$(git -c user.name=ci -c user.email=ci@localhost commit-tree -m "Without tests" "$tree")"
cd "$outside"

main_job() { "$1" run --seed 1 --cases 100 | tail -n 1; }
emulate_example() {
  "$1" run --device cpu --seed 1 --cases 20 --plugin example/libtiled_gemm.so | tail -n 1
}
configure_user() { cmake -S user -G Ninja -DCMAKE_BUILD_TYPE=Release --log-level=WARNING "$@"; }

echo "== The archive"
cpack --config "$checkout/build/CPackConfig.cmake" -B packed >/dev/null
mkdir prefix
tar -xzf packed/fp8check-*.tar.gz -C prefix --strip-components 1
main_job prefix/bin/fp8check
for part in kernels reference harness; do
  if [[ ! -f $(echo prefix/lib*/cmake/fp8check/$part.cmake) ]]; then
    echo "Skipped: this build has no $part"
    continue
  fi
  configure_user -B "user-$part" -DPART=$part -DCMAKE_PREFIX_PATH="$outside/prefix"
  cmake --build "user-$part"
  "user-$part/user"
done
if [[ -d user-kernels ]]; then
  cmake -S prefix/share/doc/fp8check/examples/plugin -B example -G Ninja --log-level=WARNING \
    -DCMAKE_PREFIX_PATH="$outside/prefix"
  cmake --build example
  example/gemm_test
  LD_LIBRARY_PATH=$(prefix/bin/fp8check --runtime-dir) example/gemm_test --gtest_brief=1 |
    grep 'PASSED.* 1 test'
  emulate_example prefix/bin/fp8check
fi

echo "== The bundle for a GPU runner"
"$checkout/ci/bundle.sh" --no-build "$outside/bundle"
libraries=$(ldd bundle/build/bin/*)
if grep -Fe 'not found' -e "$checkout/build" <<<"$libraries"; then
  echo "The bundle would not run on another machine" >&2
  exit 1
fi

# The builds below lie in SOURCE/build, as the checkout's does, so a compiler cache can serve them.
export CCACHE_BASEDIR=$outside
options=(-DFP8CHECK_CUDA="${FP8CHECK_CUDA:-AUTO}" -DFP8CHECK_WERROR="${FP8CHECK_WERROR:-OFF}")

echo "== FetchContent from a git URL"
configure_user -B fetch -DGIT_URL="$url" -DGIT_TAG=under-test "${options[@]}"
fetched=$outside/fetch/_deps/fp8check-src
# The cache follows these links, and so finds generated sources where the checkout's build has them.
mkdir -p "$fetched"/build/_deps/fp8check-build
for part in emulator harness kernels reference; do
  mkdir "$fetched/build/$part"
  ln -s "../../$part" "$fetched/build/_deps/fp8check-build/$part"
done
configure_user -B "$fetched/build" -DGIT_URL="$url" -DGIT_TAG=under-test "${options[@]}" \
  -DFETCHCONTENT_SOURCE_DIR_FP8CHECK="$fetched"
cmake --build "$fetched/build" --target user fp8check | tail -n 1
"$fetched/build/user"
main_job "$fetched/build/_deps/fp8check-build/bin/fp8check"

echo "== pip, from a git URL through a wheel"
# The cache knows the compiler by the name that CMake chose for it, and pip would choose another.
CXX=${CXX:-c++} TMPDIR=$outside SKBUILD_BUILD_DIR=build CMAKE_ARGS="${options[1]}" \
  "$checkout/ci/wheel.sh" wheels "git+$url@under-test"
"$python" -m pip install --quiet --disable-pip-version-check --no-deps --target site \
  wheels/*manylinux*.whl
export PYTHONPATH=$outside/site
main_job site/bin/fp8check
if [[ -d example ]]; then emulate_example site/bin/fp8check; fi
"${CXX:-c++}" -x c -fsyntax-only -I "$(site/bin/fp8check --include-dir)" - <<<'#include <fp8check/plugin.h>'
test -s site/fp8check/licenses/Eigen.txt
cat >test_installed.py <<'END'
import fp8check

def test_ours():
    assert "/site/" in fp8check.__file__
    fp8check.assert_gemm(fp8check.ops.scaled_mm, cases=100)
END
"$python" -m pytest --quiet test_installed.py --fp8check-seed 1 --fp8check-json session.json
site/bin/fp8check report --check session.json | tail -n 1
