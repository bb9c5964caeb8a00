#!/bin/bash
# Installs sstclim from a wheelhouse into a new virtual environment, with no network.
#
#   install-offline.sh [--python PYTHON] [--wheelhouse FOLDER] [ENVIRONMENT]
#
# PYTHON (default: python3) is the one that has the cluster's CuPy. ENVIRONMENT (default:
# ~/sstclim-env) sees its packages and keeps its CuPy and NumPy. FOLDER is by default this script's.
set -euo pipefail

fail() { echo "$2" >&2; exit "$1"; }

usage="Usage: install-offline.sh [--python PYTHON] [--wheelhouse FOLDER] [ENVIRONMENT]"
python=python3
wheelhouse=$(dirname -- "$0")
environment=$HOME/sstclim-env
while (($#)); do
    case $1 in
        --python) python=${2:-}; shift $(($# > 1)) ;;
        --wheelhouse) wheelhouse=${2:-}; shift $(($# > 1)) ;;
        -h | --help) echo "$usage"; exit ;;
        -*) fail 2 "$usage" ;;
        *) environment=$1 ;;
    esac
    shift
done

wheels=("$wheelhouse"/sstclim-*.whl)
[[ -f ${wheels[0]} ]] ||
    fail 2 "$wheelhouse has no sstclim wheel. Pass --wheelhouse with what build-wheelhouse.sh made."
command -v -- "$python" > /dev/null || fail 2 "Found no '$python'. Load its module, or pass --python."
tag=$("$python" -c 'import sys; print("cp%d%d" % sys.version_info[:2])')
wheels=("$wheelhouse"/sstclim-*-"$tag"-*.whl)
[[ -f ${wheels[0]} ]] ||
    fail 2 "$python is Python 3.${tag#cp3}, for which $wheelhouse has no sstclim wheel. Pass another --python, or build it with --python 3.${tag#cp3}."
[[ ! -e $environment || -f $environment/sstclim-constraints.txt || -z $(ls -A -- "$environment") ]] ||
    fail 2 "$environment exists, and this script did not make it. Name another folder."

"$python" -m venv --system-site-packages "$environment"
inside=$environment/bin/python

# Read from metadata, because CuPy does not import on a node without devices.
"$python" - > "$environment/sstclim-constraints.txt" <<'PYTHON'
from importlib.metadata import distributions

found = {}
for package in distributions():
    found.setdefault((package.metadata["Name"] or "").lower(), package.version)
cupy = [name for name in found if "cupy" in name.replace("_", "-").split("-")]
if cupy:
    for name in filter(found.get, [*cupy, "numpy"]):
        print(f"{name}=={found[name]}")
PYTHON
kept=$(xargs < "$environment/sstclim-constraints.txt")

# --system-site-packages reaches only the base Python's packages, and PYTHON may be in a venv.
packages=$("$inside" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
"$python" - > "$packages/sstclim-cluster.pth" <<'PYTHON'
import site, sys

if sys.prefix != sys.base_prefix:
    for folder in site.getsitepackages([sys.prefix]):
        print(f"import site; site.addsitedir({folder!a})")
PYTHON

# From inside the wheelhouse, since pip splits some paths at spaces.
environment=$(cd -- "$environment" && pwd)
install() {
    (cd -- "$wheelhouse" && PIP_CONFIG_FILE=/dev/null "$environment/bin/python" -m pip --isolated \
        install --quiet --disable-pip-version-check --no-index --find-links . \
        --constraint "$environment/sstclim-constraints.txt" "$@" "./${wheels[0]##*/}")
}
install ||
    fail 3 "pip could not install sstclim${kept:+ beside $kept}. It needs NumPy 1.24 or later."
# A rebuilt wheel of the same version replaces the one that is there.
install --no-deps --force-reinstall

"$environment/bin/sstclim" --version
if [[ -n $kept ]]; then
    echo "Kept the cluster's $kept."
else
    echo "$python has no CuPy, so only the CPU backends will run. For devices, pass the --python that has it."
fi
printf 'Next: source %q, then run "sstclim doctor --backend gpu" on a compute node (cpu if it has no device).\n' "$environment/bin/activate"
