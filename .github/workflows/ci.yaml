name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.11", cache: pip, cache-dependency-path: constraints.txt}
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      - name: Allow the user namespaces in which tests/deploy starts a pod's worker
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      matrix:
        target: [cpu, slim, gpu]
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - name: Make room for CUDA's libraries
        if: matrix.target == 'gpu'
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: docker build -f deploy/Dockerfile --target "$TARGET" -t statecast .
      - name: Forecast in it, on a read-only root
        run: |
          printf 'time,value\n2026-03-01T00:00:00Z,1\n2026-03-01T01:00:00Z,2\n' > tests/fixtures/readings.csv
          docker run --rm --read-only --tmpfs /tmp --cap-drop ALL -v "$PWD/tests/fixtures:/data:ro" \
            statecast forecast v1/model readings.csv > forecasts.jsonl
          grep '"forecast"' forecasts.jsonl
