name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install as a user does, and run the demo
        run: |
          python -m pip install .
          shoulderkit demo -o demo
      - name: Install what the tests need
        run: python -m pip install --editable ".[test]"
      - name: Test
        run: python -m pytest --numprocesses auto --dist loadfile -q
