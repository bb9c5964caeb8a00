# shellcheck shell=bash
# Shared by the job scripts, and safe to source from a prompt:
#
#   source scripts/slurm/environment.sh && load_toolkit

sstclim_scripts=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)

# setting KEY [run's arguments]: see settings.py.
setting() {
    local program python
    if ! program=$(command -v sstclim); then
        echo "sstclim is not on PATH. Activate its environment before you run sbatch." >&2
        return 3
    fi
    python=$(dirname -- "$(readlink -f -- "$program")")/python
    [[ -x $python ]] || python=python3
    "$python" "$sstclim_scripts/settings.py" "$@"
}

# Prints FOLDER if it is a toolkit, else the newest dtk-VERSION or rocm-VERSION in it.
newest_toolkit() {
    local folder
    while IFS= read -r folder; do
        if [[ -x $folder/bin/hipcc || -x $folder/hip/bin/hipcc ]]; then
            printf '%s\n' "$folder"
            return 0
        fi
    done < <(printf '%s\n' "$1"; printf '%s\n' "$1"/dtk-* "$1"/rocm-* | sort -rV)
    return 1
}

# Puts DTK or ROCm on the paths where CuPy and the profilers look.
load_toolkit() {
    local place toolkit=
    if [[ -n ${SSTCLIM_TOOLKIT:-} ]]; then
        if ! toolkit=$(newest_toolkit "$SSTCLIM_TOOLKIT"); then
            echo "SSTCLIM_TOOLKIT is $SSTCLIM_TOOLKIT, which has no bin/hipcc." \
                "Name the folder of DTK or ROCm." >&2
            return 3
        fi
    else
        for place in "${ROCM_PATH:-}" /public/software/compiler/rocm /opt/dtk /opt/rocm /opt; do
            [[ -n $place ]] && toolkit=$(newest_toolkit "$place") && break
        done
    fi
    if [[ -z $toolkit ]]; then
        echo "Found no DTK or ROCm. Unless the devices are NVIDIA's, set SSTCLIM_TOOLKIT." >&2
        return 0
    fi
    echo "Toolkit: $toolkit"
    export ROCM_PATH=$toolkit ROCM_HOME=$toolkit
    export PATH=$toolkit/bin:$toolkit/hip/bin:$PATH
    export LD_LIBRARY_PATH=$toolkit/lib:$toolkit/lib64:$toolkit/hip/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    if [[ -f $toolkit/env.sh ]]; then
        # The vendor's script is not written for `set -eu`.
        local options=$-
        set +eu
        # shellcheck source=/dev/null
        source "$toolkit/env.sh"
        [[ $options != *e* ]] || set -e
        [[ $options != *u* ]] || set -u
    fi
}
