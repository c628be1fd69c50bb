# What takes too long for a pull request. See docs/ci.md.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  fuzz:
    runs-on: [self-hosted, linux]
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v7
      # Each night goes on from the corpus of the last.
      - uses: actions/cache@v5
        with:
          path: build-fuzz/corpus
          key: corpus-${{ github.run_id }}
          restore-keys: corpus-
      - run: ci/fuzz.sh --seconds 1200
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: fuzz-findings
          overwrite: true
          path: |
            build-fuzz/findings
            build-fuzz/*.log

  pytorch:
    runs-on: [self-hosted, linux]
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
      - run: ci/test.sh -R OldProgram.Python
      # The oldest that pyproject.toml claims, and the newest.
      - run: ci/test_torch.sh 'torch==2.5.0'
      - run: ci/test_torch.sh torch

  gpu:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - run: ci/bundle.sh "$RUNNER_TEMP/bundle"
      - name: A new seed, and the large cases
        run: >
          "$RUNNER_TEMP/bundle/ci/gpu_job.sh" --out "$RUNNER_TEMP/results"
          --seed "$GITHUB_RUN_NUMBER" --cases 500000 run large report
      - if: always()
        run: cat "$RUNNER_TEMP/results/report.md" >>"$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v7
        with: { name: nightly-report, path: "${{ runner.temp }}/results", overwrite: true }
