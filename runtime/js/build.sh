#!/usr/bin/env bash
# Builds the npm package, and writes its archive into the folder that is given, or the current one.
# It needs Rust's target wasm32-unknown-unknown and the program wasm-bindgen: see docs/ship.md.
set -euo pipefail
out=$(realpath "${1:-.}")
cd "$(dirname "$0")"
target=${CARGO_TARGET_DIR:-../../target}

RUSTFLAGS="-C target-feature=+simd128 --remap-path-prefix=$HOME=~" \
  cargo build --locked --profile ship --target wasm32-unknown-unknown
wasm-bindgen --target web --out-dir dist --out-name runtime \
  "$target/wasm32-unknown-unknown/ship/cb_runtime_js.wasm"
mkdir -p "$out"
npm pack --silent --pack-destination "$out"
