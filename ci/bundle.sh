#!/usr/bin/env bash
# Builds, and copies all that ci/gpu_job.sh needs into a folder that can move to another machine.
#   ci/bundle.sh [--no-build] FOLDER
set -euo pipefail

[[ ${1-} == --no-build ]] && shift && built=yes
bundle=$(realpath -m "${1:?usage: bundle.sh [--no-build] FOLDER}")
if [[ -e $bundle ]]; then
  echo "$bundle is there already" >&2
  exit 2
fi
# shellcheck source=ci/setup.sh
source "$(dirname "$0")/setup.sh"
install_missing git:git jq:jq
[[ -v built ]] || FP8CHECK_CUDA=ON build all

mkdir -p "$bundle/build"
git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$bundle"
git describe --always --dirty --abbrev=40 --exclude='*' >"$bundle/COMMIT"

# CTest's own files hold this machine's paths, so the GPU tests are listed afresh. One that runs a
# program from outside the checkout, such as Python, cannot travel.
listing=$(ctest --test-dir build --label-regex '^(gpu|large|sanitizer)$' --show-only=json-v1)
tests=$(jq --arg root "$PWD/" '[.tests[] | select(.command[0] // "" | startswith($root))]' <<<"$listing")
jq -r --arg root "$PWD/" '.tests[] | select(.command[0] // "" | startswith($root) | not)
  | "Left out: \(.name)"' <<<"$listing"
jq -r --arg root "$PWD" '
  def quoted: tostring | gsub("(?<c>[\\\\\"$])"; "\\\(.c)") | split($root) | join("$ENV{FP8CHECK_ROOT}")
    | "\"\(.)\"";
  def flat: if type != "array" then . else map(
    if type != "object" then tostring
    else .requirements | map("\(.[".type"]):\(.slots)") | join(",") end) | join(";") end;
  .[] | "add_test(\([.name] + .command | map(quoted) | join(" ")))",
    "set_tests_properties(\(.name | quoted) PROPERTIES \(
      .properties | map("\(.name) \(.value | flat | quoted)") | join(" ")))"
' <<<"$tests" >"$bundle/build/CTestTestfile.cmake"
jq -r --arg root "$PWD" '.[].properties[] | select(.name == "WORKING_DIRECTORY") | .value
  | ltrimstr($root)' <<<"$tests" | while read -r folder; do mkdir -p "$bundle$folder"; done

# The programs that those tests name, and the plug-ins that they may load.
{
  jq -r --arg root "$PWD/" '.[].command[] | select(startswith($root + "build/")) | ltrimstr($root)' <<<"$tests"
  printf '%s\n' build/bin/fp8check build/bin/*.so
} | sort -u | while read -r file; do
  [[ ! -x $file || -d $file ]] || install -D --strip "$file" "$bundle/$file"
done
echo "$(jq length <<<"$tests") GPU tests are in $bundle, which takes $(du -sh "$bundle" | cut -f1)"
