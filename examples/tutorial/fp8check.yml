# For .github/workflows/ in your own repository. docs/tutorial.md explains it.
name: fp8check

on: pull_request

permissions:
  contents: read

jobs:
  emulator:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - run: python3 -m venv "$RUNNER_TEMP/env" && echo "$RUNNER_TEMP/env/bin" >>"$GITHUB_PATH"
      - run: pip install pytest "fp8check[torch] @ $WHEEL"
        env:
          WHEEL: ${{ vars.FP8CHECK_WHEEL }}
      - run: pytest test_scaled_mm.py --fp8check-device emulator

  gpu:
    # A fork's code must not run on your own machine.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux, gpu]
    steps:
      - uses: actions/checkout@v7
        with: { ref: "${{ github.event.pull_request.base.sha }}", path: base }
      - uses: actions/checkout@v7
        with: { path: new }
      - run: python3 -m venv "$RUNNER_TEMP/env" && echo "$RUNNER_TEMP/env/bin" >>"$GITHUB_PATH"
      - run: pip install pytest "fp8check[torch] @ $WHEEL"
        env:
          WHEEL: ${{ vars.FP8CHECK_WHEEL }}
      # The base may fail, as when this change is its fix.
      - run: cd base && { pytest test_scaled_mm.py --fp8check-device cuda --fp8check-json ../base.json || true; }
      - run: cd new && pytest test_scaled_mm.py --fp8check-device cuda --fp8check-json ../new.json
      # A failure gets its summary too. The change that adds the test has no base to compare with.
      - if: ${{ !cancelled() && hashFiles('base/test_scaled_mm.py') != '' }}
        run: fp8check compare base.json new.json --markdown "$GITHUB_STEP_SUMMARY"
