# Builds the release archive on each system, and tries it there. actionlint has checked this file,
# and it has never run.
name: Archives

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: "0"
  CARGO_PROFILE_DEV_DEBUG: "false"
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  archive:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Build the archive
        run: cargo xtask dist
      - name: Try it outside the checkout
        run: |
          shopt -s nullglob
          .ci/try "$PWD"/target/dist/*.{zip,tar.gz}
      - uses: actions/upload-artifact@v5
        with:
          name: lodger-${{ matrix.os }}
          path: target/dist/
      # cuda-sim does not stand in for a driver on macOS, which has no CUDA.
      - name: Test everything
        if: runner.os != 'macOS'
        run: cargo test --locked --workspace
      - name: Test the CPU path
        if: runner.os == 'macOS'
        run: |
          cargo test --locked --package lodger-kernels --package lodger-gguf --package lodger-hub
          cargo test --locked --package lodger --test command -- golden:: chat:: disk:: paths:: pull:: run:: serve::protocols
