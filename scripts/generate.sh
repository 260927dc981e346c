#!/usr/bin/env bash
# Usage: generate.sh DEPENDENCIES OUTPUT
# Writes the two sources behind tensor/io/embedded.h into OUTPUT, each only if its text has changed.
set -euo pipefail
shopt -s nullglob

mkdir -p "$2"
dependencies=$(cd "$1" && pwd)
output=$(cd "$2" && pwd)
cd "$(dirname "$0")/.."

replace_if_changed() {
  cat > "$1.$$"
  if cmp -s "$1.$$" "$1"; then rm "$1.$$"; else mv "$1.$$" "$1"; fi
}

entries() {
  for file; do
    printf '      {"%s", R"embedded_text(' "$file"
    cat "$file"
    echo ')embedded_text"},'
  done
}

{
  echo '#include "tensor/io/embedded.h"'
  echo 'std::span<const bricks::EmbeddedFile> bricks::embedded_files() {'
  echo '  static const EmbeddedFile files[] = {'
  (cd "$dependencies" && entries suite/*.xml suite/common/*.xml)
  entries tensor/scalar.h tensor/cuda/*.cuh cli/report/*.{html,css,js} cli/sweep/*.sh sweeps/*.json
  entries envs/*/*.{xml,py}
  echo '  };'
  echo '  return files;'
  echo '}'
} | replace_if_changed "$output/files.cpp"

commit=$(cat COMMIT 2> /dev/null || echo unknown)  # A package from make dist holds this file.
if [[ -e .git ]] && head=$(git rev-parse --short=12 HEAD 2> /dev/null); then
  commit=$head
  [[ -z $(git --no-optional-locks status --porcelain --untracked-files=no) ]] || commit+=-dirty
fi
printf '#include "tensor/io/embedded.h"\nstd::string_view bricks::build_commit() { return "%s"; }\n' "$commit" |
  replace_if_changed "$output/commit.cpp"
