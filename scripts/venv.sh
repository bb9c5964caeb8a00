# shellcheck shell=bash
# Sourced by the scripts beside it, to make and reuse an environment with sstclim installed.
#
#   PYTHON        the interpreter to make it from (default: python3)
#   SSTCLIM_VENV  where it is (default: .venv in the source folder)

root=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
venv=${SSTCLIM_VENV:-$root/.venv}
[[ $venv == /* ]] || venv=$PWD/$venv

fail() {
    echo "$*" >&2
    exit 3
}

pip_install() {
    # On an old Linux, an older wheel is better than compiling the latest NumPy or HDF5.
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --prefer-binary "$@" >&2 ||
        fail "pip failed; its reasons are above. Without internet, see docs/cluster.md."
}

check_compiler() {
    local compiler
    read -ra compiler <<<"${CXX:-c++}"
    command -v "${compiler[0]}" >/dev/null ||
        fail "Found no C++ compiler named ${compiler[0]}. Install one (Debian: apt install g++), or set CXX."
    "${compiler[@]}" -std=c++17 -fsyntax-only -x c++ - <<<'#include <string_view>' 2>/dev/null ||
        fail "${compiler[0]} cannot compile C++17. Load GCC 8 or later, or set CXX to one."
}

make_venv() {
    local python=${PYTHON:-python3}
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 9))' 2>/dev/null ||
        fail "$python is missing or older than Python 3.9. Install a newer one, or set PYTHON."
    "$python" -c 'import ensurepip, venv' 2>/dev/null ||
        fail "$python cannot make environments. Install its venv module (Debian: apt install python3-venv)."
    "$python" -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null ||
        fail "$python has no C headers. Install them (Debian: apt install python3-dev)."
    echo "Making $venv" >&2
    "$python" -m venv "$@" "$venv" || fail "Cannot make $venv. Set SSTCLIM_VENV to a writable place."
    echo "$root" >"$venv/made-for"
}

# The install is editable, so of the Python files only the names matter.
fingerprint() (
    cd -- "$root" || exit
    {
        echo "$root"
        find CMakeLists.txt pyproject.toml sstclim/_version.py hip native -type f -exec cksum {} +
        find sstclim -name '*.py'
    } | LC_ALL=C sort | cksum
)

build() {
    echo "Building sstclim; the first time takes a few minutes" >&2
    # The build's own requirements stay in the environment, so that later builds are incremental.
    # setuptools and wheel are for dependencies that come only as source.
    local requirements
    read -ra requirements < <(sed -n 's/^requires = //p' "$root/pyproject.toml" | tr -d '[]",')
    pip_install "${requirements[@]}" cmake ninja 'pip>=23.1' setuptools wheel
    pip_install --no-build-isolation --config-settings "build-dir=$venv/build" --editable "$1"
}

# Usage: enter_venv EXTRAS. Brings the environment up to date, and puts it first on PATH.
enter_venv() {
    local stamp=$venv/built-${1:-plain} state old
    state=$(fingerprint)
    if [[ ! -x $venv/bin/python || ! -f $stamp || $(<"$stamp") != "$state" ]]; then
        check_compiler
        if [[ -f $venv/made-for ]]; then  # an environment does not survive a move, or its Python
            [[ -x $venv/bin/python && $(<"$venv/made-for") == "$root" ]] || make_venv --clear
        elif [[ ! -x $venv/bin/python ]]; then
            make_venv
        fi
        for old in "$venv"/built-*; do
            [[ -f $old && $(<"$old") == "$state" ]] || rm -f -- "$old"
        done
        PATH=$venv/bin:$PATH build "$root${1:+[$1]}"
        echo "$state" | tee "$stamp" >"$venv/built-plain"
    fi
    export PATH=$venv/bin:$PATH VIRTUAL_ENV=$venv
}
