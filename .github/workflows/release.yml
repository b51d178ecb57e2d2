# Builds the wheels and the npm package for a tag, and publishes nothing. It has never been run.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    # A wheel needs the glibc of the system that built it, so this is an old one.
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install Rust
        run: rustup default 1.95.0 && rustup target add wasm32-unknown-unknown
      - name: Build
        env:
          CXX: g++-12
        run: |
          pip wheel --no-deps --wheel-dir dist . ./runtime/python
          runtime/js/build.sh dist
      - name: Check the wheel without the build's libraries
        run: |
          rm -r ~/.local/share/cb/native
          pip install dist/cb_kt-*.whl
          cb doctor
      - uses: actions/upload-artifact@v5
        with:
          name: packages
          path: dist
