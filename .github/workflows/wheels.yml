name: Wheels
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: "1.95"
          manylinux: 2_28
          args: --release --out dist
      - name: Install it without a compiler, and revise a file
        run: |
          python3 -m venv "$RUNNER_TEMP/fresh"
          "$RUNNER_TEMP/fresh/bin/pip" install --only-binary :all: dist/*.whl
          "$RUNNER_TEMP/fresh/bin/calibrev" revise examples/median.py --model HuggingFaceTB/SmolLM2-135M-Instruct
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist/*.whl
