#!/bin/bash
# On a connected x86-64 Linux machine, gathers what a cluster without internet needs.
#
#   build-wheelhouse.sh [--python 3.9] [FOLDER]
#
# FOLDER (default: wheelhouse) gets sstclim and its dependencies as wheels for CentOS 7's
# glibc 2.17, these scripts, and the example configurations. Needs micromamba, mamba or conda.
set -euo pipefail

fail() { echo "$2" >&2; exit "$1"; }

usage="Usage: build-wheelhouse.sh [--python 3.9] [FOLDER]"
version=3.9
folder=wheelhouse
while (($#)); do
    case $1 in
        --python) version=${2:-}; shift $(($# > 1)) ;;
        --python=*) version=${1#*=} ;;
        -h | --help) echo "$usage"; exit ;;
        -*) fail 2 "$usage" ;;
        *) folder=$1 ;;
    esac
    shift
done
[[ $version =~ ^3\.(9|[1-9][0-9])$ ]] ||
    fail 2 "--python is '$version'. Give the cluster's version, 3.9 or later, as 3.9."
[[ ! -e $folder || -z $(ls -A -- "$folder") ]] ||
    fail 2 "$folder is not empty, and old wheels could be installed instead. Name another folder."
[[ $(uname -sm) == "Linux x86_64" ]] || fail 3 "This needs x86-64 Linux, as the cluster has."
conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    fail 3 "Found no micromamba, mamba or conda to fetch the compiler. Install one of them."

source=$(cd -- "$(dirname -- "$0")/../.." && pwd)
[[ -f $source/pyproject.toml ]] || fail 2 "Run this script from a copy of sstclim's source."
work=$(mktemp -d)
trap 'rm -rf -- "$work"' EXIT
tools=$work/tools
stage=$work/wheelhouse
python=$tools/bin/python

"$conda" create --yes --quiet --prefix "$tools" --override-channels --channel conda-forge \
    "python=$version" pip gxx_linux-64=13 sysroot_linux-64=2.17 cmake ninja patchelf
export PATH=$tools/bin:$PATH PYTHONNOUSERSITE=1
unset PYTHONPATH CFLAGS CXXFLAGS CPPFLAGS CMAKE_ARGS  # they could tie the wheel to this machine
"$python" -m pip install --quiet auditwheel wheel

# CentOS 7's libstdc++ predates C++17, so the wheel carries its own, hidden from other libraries.
CC=x86_64-conda-linux-gnu-gcc CXX=x86_64-conda-linux-gnu-g++ \
    LDFLAGS="-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL" \
    "$python" -m pip wheel --no-deps --config-settings "build-dir=$work/build" \
    --wheel-dir "$work/built" "$source"

# conda's compiler records its own temporary folder as a place to find libraries, where anyone on
# the cluster could put some.
"$python" -m wheel unpack --dest "$work/unpacked" "$work"/built/sstclim-*.whl
find "$work/unpacked" -name '*.so' -exec patchelf --remove-rpath {} +
"$python" -m wheel pack --dest-dir "$work/built" "$work"/unpacked/sstclim-*

# This fails if the extension uses a symbol that glibc 2.17 lacks.
"$python" -m auditwheel repair --plat manylinux2014_x86_64 --wheel-dir "$work/checked" \
    "$work"/built/sstclim-*.whl

download() {
    "$python" -m pip download --quiet --dest "$stage" --only-binary :all: \
        --platform manylinux2014_x86_64 --platform manylinux_2_17_x86_64 \
        --platform manylinux_2_12_x86_64 --platform manylinux_2_5_x86_64 \
        "$work"/checked/sstclim-*.whl "$@"
}
download
# Hygon's CuPy needs NumPy 1.24, which other packages' latest versions may not accept.
if ((${version#3.} <= 11)); then
    download "numpy==1.24.*"
fi

mkdir -p -- "$stage/scripts" "$folder"
cp -- "$source"/scripts/slurm/{*.sbatch,environment.sh,settings.py} "$stage/scripts"
cp -R -- "$source/config" "$source/scripts/slurm/install-offline.sh" "$stage"
cp -R -- "$stage/." "$folder"
echo "Copy $folder to the cluster, and there run install-offline.sh from it with Python $version."
