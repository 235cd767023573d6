name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      - name: Install what the actions need
        run: |
          apt-get -qq update
          apt-get -qq -y install --no-install-recommends bzip2 ca-certificates git zstd
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The workspace belongs to the runner's user, and go build asks git for the revision.
      - name: Trust the checkout
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
          generate-run-shell: false
          post-cleanup: none
      - run: bash .ci/run
