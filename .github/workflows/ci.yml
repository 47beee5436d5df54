name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

# Nothing is cached: a build is for the CPU that made it, and runners differ.
jobs:
  readme:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      # A macOS runner's virtual GPU lacks the operations that a model needs.
      GGML_METAL_DEVICES: "0"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Allow the user namespaces of the offline and full-disk tests
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/demo
        env:
          DEMO_CABINET: tiny
      - name: scripts/test, with the linters
        run: .ci/run
      - run: cargo install --path . --locked
      - run: council doctor --cabinet tiny
