#!/usr/bin/env bash
# Usage: dependencies.sh FOLDER
# Fills FOLDER with what the compiler cannot already find. Needs no root and writes nowhere else.
#   include/, lib/   headers and libraries
#   openblas/        OpenBLAS, kept apart because it is large and most machines have their own
#   suite/           the Control Suite's model files
#   licenses/        of all the above, which an installation passes on
#   downloads/       wheels; one that is already here is not fetched again
# Reads CXX, CPPFLAGS, LDFLAGS and MUJOCO_DIR.
set -euo pipefail
shopt -s nullglob

mkdir -p "$1"/{include,lib,openblas,licenses,downloads}
folder=$(cd "$1" && pwd)
exec 9> "$folder/lock" && flock 9
scratch=$(mktemp -d "$folder/scratch.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
root=$scratch/root
compiler=${CXX:-g++}

fail() { echo "error: $*" >&2; exit 1; }
have() { command -v "$1" > /dev/null; }

have "${compiler%% *}" || fail "no C++ compiler named $compiler. Install g++ 12 or later, or set CXX."

# ---- The distribution's packages ----

# found HEADER [FLAGS...]: whether a program that includes the header links.
found() {
  # shellcheck disable=SC2086
  printf '#if !__has_include(<%s>)\n#error\n#endif\nint main() {}\n' "$1" |
    $compiler -x c++ - -o "$scratch/probe" -isystem "$folder/include" -L"$folder/lib" -L"$folder/openblas" \
      ${CPPFLAGS:-} ${LDFLAGS:-} "${@:2}" 2> /dev/null
}

apt_options=()
# The system's package lists may be absent or stale, and refreshing them takes root.
use_private_lists() {
  echo "Fetching the package lists"
  mkdir -p "$scratch/lists/partial" "$scratch/cache"
  apt_options=(-o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch/cache" -o Debug::NoLocking=1)
  apt-get "${apt_options[@]}" -qq update 2> "$scratch/log" || true  # Its root-only hooks fail; the download tells.
}

# Downloads the packages, and those of their direct dependencies that hold a library we link.
download_packages() {
  local runtime
  runtime=$(apt-cache "${apt_options[@]}" depends "$@" 2> /dev/null |
    sed -nE 's/^ *Depends: (lib(fmt|zip|csv|utf8proc|gfortran)[0-9]+(t64)?)$/\1/p')
  # shellcheck disable=SC2086
  (cd "$scratch" && apt-get "${apt_options[@]}" -qq download "$@" $runtime 2>> "$scratch/log")
}

unpack_packages() {
  echo "Fetching $* into $folder"
  download_packages "$@" || { use_private_lists && download_packages "$@"; } ||
    fail "cannot fetch $*: $(grep -m1 '^E:' "$scratch/log"). Check the network, or install them."
  for package in "$scratch"/*.deb; do dpkg-deb -x "$package" "$root" && rm "$package"; done
  for notes in "$root"/usr/share/doc/*; do
    mkdir -p "$folder/licenses/${notes##*/}"
    # The compiler's libraries link to the notice of its own package, which is installed.
    keep "licenses/${notes##*/}" "/usr/share/doc/$(readlink "$notes")/copyright" "$notes/copyright"
  done
  keep licenses /usr/share/common-licenses  # The notices refer to these texts.
}

# keep DESTINATION FILES...: copies whichever of the files were unpacked.
keep() {
  local file
  for file in "${@:2}"; do
    if [[ -e $file ]]; then cp -RP --remove-destination "$file" "$folder/$1/"; fi
  done
}

names=() packages=()
# need NAME PACKAGES HEADER [FLAGS...]: what we unpacked is whole only with its licence.
need() {
  found "${@:3}" && [[ ! -e $folder/include/$3 || -d $folder/licenses/${2%% *} ]] && return
  names+=("$1 (<$3>${4:+, ${*:4}})")
  read -ra packages <<< "${packages[*]} $2"
}

need OpenBLAS "libopenblas-pthread-dev libopenblas0-pthread" cblas.h -lopenblas
need doctest doctest-dev doctest/doctest.h
need "{fmt}" libfmt-dev fmt/format.h -lfmt
need nlohmann/json nlohmann-json3-dev nlohmann/json.hpp
need CLI11 libcli11-dev CLI/CLI.hpp
need libzip libzip-dev zip.h -lzip
need libcsv libcsv-dev csv.h -lcsv
need utf8proc libutf8proc-dev utf8proc.h -lutf8proc
need stb libstb-dev stb/stb_image_write.h
need giflib libgif-dev gif_lib.h -lgif -Wl,--require-defined=GifQuantizeBuffer
have unzip || { names+=("the unzip command") && packages+=(unzip); }

if ((${#packages[@]})); then
  { have apt-get && have dpkg-deb; } ||
    fail "these are missing:$(printf '\n  %s' "${names[@]}")
Install them, or point CPPFLAGS (-I) and LDFLAGS (-L) at them, and build again."
  unpack_packages "${packages[@]}"
  keep include "$root"/usr/include/{doctest,fmt,nlohmann,CLI,stb,csv.h,gif_lib.h,utf8proc.h,zip.h,zipconf.h} \
    "$root"/usr/include/*/zipconf.h "$root"/usr/include/*/openblas-pthread/{cblas,openblas_config}.h
  keep lib "$root"/usr/lib/*/libgif.a "$root"/usr/lib/*/lib{fmt,zip,csv,utf8proc}.so*
  keep openblas "$root"/usr/lib/*/openblas-pthread/libopenblas*.so* "$root"/usr/lib/*/libgfortran.so*
  # libgfortran needs libquadmath on some systems.
  if [[ $(ldd "$folder"/openblas/libgfortran.so.? 2> /dev/null) =~ libquadmath[^\ ]*\ =\>\ not\ found ]]; then
    unpack_packages libquadmath0
    keep openblas "$root"/usr/lib/*/libquadmath.so*
  fi
  PATH=$PATH:$root/usr/bin
fi

# ---- Wheels ----

# fetch_wheel PATH_ON_PYPI SHA256: sets `wheel` to the checked file.
fetch_wheel() {
  local url=https://files.pythonhosted.org/packages/$1 partial=$scratch/wheel
  wheel=$folder/downloads/${1##*/}
  if [[ ! -f $wheel ]]; then
    echo "Fetching ${1##*/} from PyPI"
    if have curl; then
      curl -fsSL --retry 3 -o "$partial" "$url"
    elif have wget; then
      wget -q -O "$partial" "$url"
    else
      /usr/lib/apt/apt-helper -qq download-file "$url" "$partial"
    fi || fail "cannot fetch $url. Check the network, or put that file in $folder/downloads."
    mv "$partial" "$wheel"
  fi
  sha256sum --status -c <<< "$2  $wheel" || fail "$wheel has the wrong checksum. Delete it and build again."
}

mujoco=${MUJOCO_DIR:-}
if [[ -z $mujoco ]]; then
  case $(uname -m) in
    x86_64)
      fetch_wheel 65/8e/1a553caf340ab6280232cc25fbb2b1e7eed705246b056765e4cd231c249a/mujoco-3.12.0-cp311-cp311-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl \
        7614dc941d49b5dfee54b102e4225a1ce14dc341065d1d0ba44cb8547c78770f
      ;;
    aarch64)
      fetch_wheel fe/52/541965ca024e189a37f6399e22c800ed0355e5b5160bef7f370aca6c5f74/mujoco-3.12.0-cp311-cp311-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl \
        2664b6c5c4dc225d0237a621287687007463acabd2b15c476af7b6ed315bf468
      ;;
    *) fail "MuJoCo has no wheel for $(uname -m). Build MuJoCo 3.12.0 and set MUJOCO_DIR." ;;
  esac
  unzip -q "$wheel" 'mujoco/include/*' 'mujoco/libmujoco.so*' -d "$scratch"
  unzip -qjo "$wheel" '*.dist-info/licenses/*' -d "$folder/licenses/mujoco"
  mujoco=$scratch/mujoco
fi
libraries=("$mujoco"/{.,lib,lib64}/libmujoco.so.*)
[[ -f $mujoco/include/mujoco/mujoco.h && ${#libraries[@]} -gt 0 ]] ||
  fail "MUJOCO_DIR=$mujoco must hold include/mujoco/mujoco.h and libmujoco.so.VERSION (there or in lib/)."
mkdir -p "$folder/licenses/mujoco"
keep licenses/mujoco "$mujoco"/{LICENSE,THIRD_PARTY_NOTICES}*
# Unchanged files are left alone, so that nothing is rebuilt and running programs are not disturbed.
if ! cmp -s "${libraries[0]}" "$folder/lib/libmujoco.so"; then
  rm -rf "$folder/include/mujoco" "$folder"/lib/libmujoco.so*
  cp -RL "$mujoco/include/mujoco" "$folder/include/"
  cp -L "${libraries[0]}" "$folder/lib/"
  ln -s "${libraries[0]##*/}" "$folder/lib/libmujoco.so"
fi

if [[ ! -d $folder/suite || ! -d $folder/licenses/dm_control ]]; then
  fetch_wheel 5e/12/49c1795d760dcee49f8fc2e619dc9fd2fcb5b7020822b1ae71fb5b5ef760/dm_control-1.0.44-py3-none-any.whl \
    4353cdf0eca4964ee776ddca680d3cba1056f0cbf57fc4fd6c31c3594a2087c5
  unzip -q "$wheel" 'dm_control/suite/common/*.xml' \
    dm_control/suite/{ball_in_cup,cartpole,cheetah,finger,hopper,pendulum,quadruped,reacher,walker}.xml -d "$scratch"
  cp -R "$scratch/dm_control/suite" "$folder/"
  unzip -qjo "$wheel" '*.dist-info/licenses/*' -d "$folder/licenses/dm_control"
fi
