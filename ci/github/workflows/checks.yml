# The gate for every pull request. To use it, copy this folder into .github/. See docs/ci.md.
name: checks

on:
  push:
    branches: [main]
  pull_request:
    types: [opened, synchronize, reopened, labeled]

permissions:
  contents: read

concurrency:
  group: checks-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  cpu:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 45
    steps:
      - run: apt-get update -qq && apt-get install -y -qq git ca-certificates
      - uses: actions/checkout@v7
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: ci/test.sh
        env:
          FP8CHECK_WERROR: "ON"
      - run: ci/lint.sh

  build:
    # A fork's code must not run on our own machines. Every GPU job needs this one.
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      # An archive, since an artifact loses the permission to execute.
      - run: ci/bundle.sh "$RUNNER_TEMP/bundle" && tar -czf bundle.tgz -C "$RUNNER_TEMP" bundle
      - uses: actions/upload-artifact@v7
        with: { name: bundle, path: bundle.tgz, retention-days: 3, overwrite: true }

  gpu:
    needs: build
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: shard-1, steps: tests run, shard: 1/4 }
          - { name: shard-2, steps: tests run, shard: 2/4 }
          - { name: shard-3, steps: tests run, shard: 3/4 }
          - { name: shard-4, steps: tests run, shard: 4/4 }
          - { name: sanitizers, steps: sanitizer, shard: 1/1 }
          - { name: bench, steps: bench, shard: 1/1 }
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 30
    steps:
      - uses: actions/download-artifact@v8
        with: { name: bundle, path: "${{ runner.temp }}" }
      - working-directory: ${{ runner.temp }}
        run: |
          tar -xzf bundle.tgz
          bundle/ci/gpu_job.sh --shard ${{ matrix.shard }} ${{ matrix.steps }}
      - if: always()
        uses: actions/upload-artifact@v7
        with: { name: "results-${{ matrix.name }}", path: "${{ runner.temp }}/results", overwrite: true }

  report:
    needs: [build, gpu]
    # GitHub counts a skipped job as a success, so this one must run whatever became of the others.
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: read
      contents: read
    steps:
      - if: needs.build.result != 'success'
        run: echo "The build did not pass, so nothing ran on a GPU" | tee -a "$GITHUB_STEP_SUMMARY" && exit 1
      - uses: actions/download-artifact@v8
        with: { name: bundle }
      - uses: actions/download-artifact@v8
        with: { pattern: results-*, path: results, merge-multiple: true }
      - run: tar -xzf bundle.tgz
      # A job whose runner was lost leaves no record of its own.
      - if: needs.gpu.result != 'success'
        run: bundle/ci/note_step.sh results gpu-jobs failed
      # What is on main is the base, whatever it changed, so only a pull request is compared.
      - id: base
        if: github.event_name == 'pull_request'
        run: |
          record=$(bundle/ci/github/fetch_base.sh "$GITHUB_BASE_REF" base)
          echo "record=$record" >>"$GITHUB_OUTPUT"
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
      - run: bundle/ci/report.sh results "$BASE"
        env:
          BASE: ${{ steps.base.outputs.record }}
          FP8CHECK_ALLOW: ${{ contains(github.event.pull_request.labels.*.name, 'new-baseline') && 'missing,refused,drift,slower' || '' }}
      - if: always() && needs.build.result == 'success'
        run: find results -maxdepth 1 -name '*.md' -exec cat {} + >>"$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v7
        with: { name: report, path: results, overwrite: true }
