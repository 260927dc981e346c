#!/usr/bin/env bash
# Usage: install.sh BUILD DEPENDENCIES HEADER_FOLDERS...
# Installs into $BRICKS_DESTINATION, for both `make install` and `cmake --install`. No installed file holds that path,
# so the tree can be staged and moved. Users' programs are given $BRICKS_COMPILE_FLAGS and $BRICKS_LINK_FLAGS.
set -euo pipefail
shopt -s nullglob
umask 022

build=$(realpath "$1")
dependencies=$(realpath "$2")
prefix=$(realpath -m "${BRICKS_DESTINATION/#\~/$HOME}")
cd "$(dirname "$0")/.."

mkdir -p "$prefix"/{bin,include/bricks/unpacked,lib/{bricks,cmake/bricks,pkgconfig},share/doc/bricks} || {
  echo "error: cannot write in $prefix. Name another prefix, such as \$HOME/.local." >&2
  exit 1
}

# put FOLDER FILES...: old files are unlinked rather than overwritten, so a program that is running goes on.
put() { (($# < 2)) || cp -RP --remove-destination -t "$prefix/$1" "${@:2}"; }

# What was unpacked stays in folders of our own, where it cannot shadow the system's copies.
put lib/bricks "$build/install/bricks" "$build"/lpips*.safetensors "$dependencies"/{lib,openblas}/*
ln -sf ../lib/bricks/bricks "$prefix/bin/bricks"
put lib "$build"/libbricks{,-cli}.a
mapfile -t headers < <(find "${@:3}" -name '*.h')
put include/bricks --parents "${headers[@]}"
put include/bricks/unpacked "$dependencies"/include/*
put share/doc/bricks LICENSE README.md docs examples "$dependencies/licenses"

commit=$("$prefix/bin/bricks" --version)
cat > "$prefix/lib/pkgconfig/bricks.pc" << END
prefix=\${pcfiledir}/../..

Name: bricks
Description: Tensors, autograd and world-model agents. Compile with -std=c++20 or later
Version: ${commit#bricks }
Cflags: -I\${prefix}/include/bricks -isystem \${prefix}/include/bricks/unpacked $BRICKS_COMPILE_FLAGS
Libs: -L\${prefix}/lib -L\${prefix}/lib/bricks -Wl,-rpath,\${prefix}/lib/bricks -lbricks-cli -lbricks $BRICKS_LINK_FLAGS
END

cat > "$prefix/lib/cmake/bricks/bricks-config.cmake" << END
if(NOT TARGET bricks::bricks)
  get_filename_component(bricks_PREFIX "\${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  separate_arguments(bricks_COMPILE_FLAGS UNIX_COMMAND [=[$BRICKS_COMPILE_FLAGS]=])
  separate_arguments(bricks_LINK_FLAGS UNIX_COMMAND [=[$BRICKS_LINK_FLAGS]=])
  add_library(bricks::bricks INTERFACE IMPORTED)
  target_compile_features(bricks::bricks INTERFACE cxx_std_20)
  target_compile_options(bricks::bricks INTERFACE \${bricks_COMPILE_FLAGS})
  target_include_directories(bricks::bricks INTERFACE "\${bricks_PREFIX}/include/bricks"
                                                      "\${bricks_PREFIX}/include/bricks/unpacked")
  target_link_directories(bricks::bricks INTERFACE "\${bricks_PREFIX}/lib/bricks")
  target_link_options(bricks::bricks INTERFACE "LINKER:-rpath,\${bricks_PREFIX}/lib/bricks")
  target_link_libraries(bricks::bricks INTERFACE "\${bricks_PREFIX}/lib/libbricks-cli.a"
                                                 "\${bricks_PREFIX}/lib/libbricks.a" \${bricks_LINK_FLAGS})
endif()
END
echo "Installed $prefix/bin/bricks"
