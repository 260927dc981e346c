#!/usr/bin/env bash
# Fails, listing the lines, if a folder includes a header from a layer that it may not use.
cd "$(dirname "$0")/.." || exit
status=0

# may_include FOLDER PREFIXES: a regular expression for the starts of the paths that the folder may include.
may_include() {
  if grep -rsnP "^\s*#\s*include\s*(\"|<(?=(tensor|autograd|nn|pretrained|wm|envs|rl|cli|tests)/))(?!$2)" "$1" \
    --include='*.h' --include='*.cpp' --include='*.cuh'; then
    echo "error: $1/ may include only ${2//|/, }" >&2
    status=1
  fi
}

lower=tensor/
may_include tensor "$lower"
for folder in autograd nn pretrained wm; do
  lower+="|$folder/"
  may_include "$folder" "$lower"
done
may_include rl "$lower|envs/|rl/"
may_include cli "$lower|envs/|rl/|cli/"
# Environments know nothing of tensors or models, so neither may the part of tensor/ that they use.
host_data='tensor/array.h|tensor/error.h|tensor/io/'
may_include envs "$host_data|envs/"
may_include tensor/io "$host_data"

# Two types of one name in one namespace share their inline functions, and the linker says nothing.
clashes=$(find tensor autograd nn pretrained wm envs rl cli tests -name '*.h' -exec awk '
  /^namespace / { space = $2 }
  /^(struct|class|enum class) [A-Za-z0-9]+ .*[{]/ { print space "::" ($1 == "enum" ? $3 : $2) }' {} + | sort | uniq -d)
if [ -n "$clashes" ]; then
  echo "error: defined in more than one header:" $clashes >&2
  status=1
fi
exit $status
