#!/usr/bin/env bash
# Usage: examples-check.sh BUILD
# Runs every example, and checks what it computes or learns.
set -euo pipefail

PATH=$(realpath "$1")/examples:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() { echo "error: $*" >&2; exit 1; }
run() { echo "$*" && { "$@" > out 2> log || { cat log >&2 && fail "that failed"; }; }; }
# expect CONDITION: an awk condition that every line of the latest output meets.
expect() { [[ -s out ]] && awk "!($1) { exit 1 }" out || fail "this output does not meet $1: $(cat out)"; }
mean_return() { grep -oP '"mean_return":\K[^,}]+' out > value && mv value out; }

run autograd  # At x = -1, 0 and 2.
expect '$0 == "slope 3.540 1.000 11.584" || $0 == "curvature -5.159 0.000 11.091"'
run regression
expect '$2 == 2 && $3 == -1 && $4 == "0.500,"'

run environment train --task chase --agent dreamer --observation state --preset small --device cpu --eval.every 0 \
  --prefill 2000 --rssm.deter 64 --rssm.hidden 64 --heads.units 64 --imagination.horizon 6 --discount 0.9 \
  --steps 3000 --out chase
run environment resume chase --steps 12000
run environment eval chase --json
mean_return && expect '$1 > 25'  # Of at most 50. Standing still earns about 10.
run environment export chase --policy chase.safetensors
run policy chase.safetensors
expect '$1 < 0.4'  # Each target starts 0.86 or more away.

run world_model train --agent gaussian --task cartpole_balance --preset smoke --device cpu --train_ratio 16 \
  --world_model.rate 0.003 --out gaussian
grep -oP '"loss/image": ?\K[^,}]+' gaussian/metrics.jsonl | sed -n '1p;$p' | paste -s > out
expect '$2 < $1 / 2'  # The last loss, and the first.
run world_model export gaussian --policy gaussian.safetensors
echo "All examples work"
