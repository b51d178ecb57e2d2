#!/usr/bin/env bash
# Builds the npm package, and writes its archive into the folder that is given, or the current one.
# It needs Rust's target wasm32-unknown-unknown.
set -euo pipefail
out=$(realpath "${1:-.}")
cd "$(dirname "$0")"
target=${CARGO_TARGET_DIR:-../../target}

RUSTFLAGS="-C target-feature=+simd128 --remap-path-prefix=$HOME=~" \
  cargo build --locked --profile ship --target wasm32-unknown-unknown
cargo run --locked --example bindgen "$target/wasm32-unknown-unknown/ship/cb_runtime_js.wasm" dist
mkdir -p "$out"
npm pack --silent --pack-destination "$out"
