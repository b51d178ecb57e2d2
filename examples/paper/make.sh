#!/usr/bin/env bash
# Runs every experiment with the flags given, such as `--profile quick`, and compiles paper.pdf.
set -euo pipefail
cd "$(dirname "$0")"

for name in main ablation date cold_start small_class window learning_curve groups pretrain transfer; do
  cb run "$name.toml" --out "out/$name" "$@"
done
# The second pass resolves the references.
for _ in 1 2; do
  pdflatex -halt-on-error -interaction=batchmode -output-directory=out paper.tex
done
