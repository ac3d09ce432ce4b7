name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.system.image }} on ${{ matrix.machine.name }}
    runs-on: ${{ matrix.machine.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        machine:
          - {name: x86-64, runner: ubuntu-24.04, lacks: ''}
          - {name: arm64, runner: ubuntu-24.04-arm, lacks: x86-64 fma 4k-pages}
        system:
          - {image: 'debian:12', lacks: ''}
          - {image: 'debian:13', lacks: ''}
          # Ubuntu's perf is tied to its own kernels, and its Chromium is a snap.
          - image: ubuntu:24.04
            lacks: perf perf-record perf-zstd perf-threads perf-dwarf perf-registers perf-json chromedriver selenium
          - {image: 'fedora:latest', lacks: zydis selenium}
    container:
      image: ${{ matrix.system.image }}
      # Docker's default seccomp profile refuses perf_event_open and new namespaces.
      options: --privileged
    steps:
      - name: Install what the checkout and .ci/run start from
        run: |
          if command -v dnf; then
            dnf -q install -y git make bzip2 tar
          else
            apt-get -qq update
            apt-get -qq install -y git make bzip2 ca-certificates
          fi
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
        env:
          CI_MAY_LACK: ${{ matrix.machine.lacks }} ${{ matrix.system.lacks }}
