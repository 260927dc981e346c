#!/usr/bin/env bash
# Usage: install-check.sh BUILD DEPENDENCIES
# Installs the working tree in three ways, deletes the sources, and uses what was installed. Needs git, cmake and
# pkg-config. CMake compiles everything, unoptimised; make starts from BUILD's objects, which are of the same sources.
set -euo pipefail

build=$(realpath "$1")
dependencies=$(realpath "$2")
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() { echo "error: $*" >&2; exit 1; }
quietly() { "$@" > "$scratch/log" 2>&1 || { cat "$scratch/log" >&2 && fail "this failed: $*"; }; }
make_in() { quietly make -C "$1" BUILD=build DEPS=build/deps "${@:2}"; }

# seed FOLDER: gives a fresh copy of the sources its own dependencies and objects.
seed() {
  mkdir -p "$1/build"
  cp -a "$dependencies" "$1/build/deps"
  cp -a "$build"/{obj,stamps} "$1/build"
  touch "$1/build/deps/ready"
  find "$1/build/obj" -name '*.o' -exec touch {} +
}

# trains PROGRAM TASK: into $scratch/run, with no library but the installed ones and the system's.
trains() {
  rm -rf "$scratch/run"
  quietly env -u LD_LIBRARY_PATH "$1" train --preset smoke --device cpu --task "$2" --steps 600 --out "$scratch/run"
}

echo "Cloning and packaging"
origin=(git --git-dir="$scratch/origin.git" --work-tree=. -c user.name=check -c user.email=)
git init -q --bare "$scratch/origin.git"
"${origin[@]}" add -A
"${origin[@]}" commit -qm "The working tree" --no-gpg-sign --no-verify
commit=$("${origin[@]}" rev-parse --short=12 HEAD)
mkdir "$scratch/sources"
git clone -q "file://$scratch/origin.git" "$scratch/sources/clone"
make_in "$scratch/sources/clone" dist
tar -xzf "$scratch/sources/clone/build/bricks-$commit.tar.gz" -C "$scratch/sources"
clone=$scratch/sources/clone package=$scratch/sources/bricks-$commit

echo "Installing the clone and the package with make"
seed "$clone"
cp tests/data/particles/similarity.safetensors "$clone/build/lpips.safetensors"  # A small network of the same form.
make_in "$clone" install PREFIX="$scratch/from clone"
seed "$package"
make_in "$package" install DESTDIR="$scratch/staged" PREFIX=/opt/bricks
mv "$scratch/staged/opt/bricks" "$scratch/from-package"

echo "Building and installing the package with CMake"
quietly cmake -S "$package" -B "$package/build/cmake" -DBRICKS_DEPS="$package/build/deps" -DCMAKE_BUILD_TYPE=Debug \
  -DCMAKE_CXX_FLAGS_DEBUG=-O0
quietly env -u MAKEFLAGS cmake --build "$package/build/cmake" --parallel "${JOBS:-$(nproc)}"
quietly cmake --install "$package/build/cmake" --prefix "$scratch/by-cmake"

rm -rf "$scratch"/{sources,origin.git,staged}
cd "$scratch"

echo "Running each installed command"
for prefix in by-cmake from-package "from clone"; do
  [[ $("$prefix/bin/bricks" --version) == "bricks $commit" ]] || fail "$prefix does not know its commit"
  [[ -s $prefix/share/doc/bricks/licenses/mujoco/LICENSE ]] || fail "$prefix lacks MuJoCo's licence"
  trains "$prefix/bin/bricks" cartpole_balance
done
quietly "from clone/bin/bricks" analyze run prediction --device cpu --episodes 1 --clips 1 --json
grep -q '"lpips"' log || fail "the installed command did not find the weights of LPIPS"

echo "Building the examples against the installed library"
examples=$scratch/from-package/share/doc/bricks/examples
read -ra flags <<< "$(PKG_CONFIG_PATH=$scratch/from-package/lib/pkgconfig pkg-config --cflags --libs bricks)"
quietly "${CXX:-g++}" -std=c++20 "$examples/environment.cpp" "${flags[@]}" -o by-pkg-config
quietly ./by-pkg-config train --agent dreamer --observation state --preset smoke --task chase --steps 600 --out chase
quietly ./by-pkg-config export chase --policy chase.safetensors

quietly cmake -S "$examples" -B project -DCMAKE_PREFIX_PATH="$scratch/by-cmake"
quietly env -u MAKEFLAGS cmake --build project --target environment policy
trains project/environment chase

rm -r chase by-cmake/lib/bricks/libmujoco*
quietly project/policy chase.safetensors
echo "All installations work"
