#!/bin/bash
#SBATCH --job-name=sstclim-profile
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --gres=dcu:1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=00:30:00
#SBATCH --output=sstclim-profile-%j.log
#
# Times a run's stages, then repeats it under the toolkit's profiler for the device's counters.
#
#   [SSTCLIM_PROFILER=NAME] sbatch [sbatch's flags] profile.sbatch [run's arguments]
#
# All goes to profile-JOB/; the run's own output is not touched. With --backend cpu there are
# only the timings. To edit a copy, copy the whole folder.
set -euo pipefail

# Slurm runs a copy of this script, so ask where the original lies.
script=$0
[[ -f $(dirname -- "$script")/environment.sh ]] ||
    script=$(scontrol show job "${SLURM_JOB_ID:?submit this with sbatch}" | sed -n 's/^ *Command=//p')
# shellcheck source=scripts/slurm/environment.sh
source "$(dirname -- "${script%" $*"}")/environment.sh"

# gfx906 cannot count all of these at once.
declare -A counters=(
    [units]="MemUnitBusy VALUUtilization L2CacheHit WriteUnitStalled SQ_INSTS_VALU"
    [fetch]=FETCH_SIZE
    [write]=WRITE_SIZE
)

output=$(setting output "$@")
backend=$(setting backend "$@")
result=result
[[ $output != *.nc ]] || result=result.nc
run=(sstclim run --config ../settings.yaml --no-resume --output "$result" --report report.json)

profiler=
if [[ $backend == auto || $backend == gpu ]]; then
    load_toolkit
    run+=(--gpus-per-node 1)
    for name in ${SSTCLIM_PROFILER:-hipprof rocprofv3 rocprof}; do
        if [[ $name =~ ^(hipprof|rocprofv3|rocprof)$ ]] && command -v "$name" > /dev/null; then
            profiler=$name
            break
        fi
    done
    if [[ -z $profiler ]]; then
        echo "Found no ${SSTCLIM_PROFILER:-profiler}: this needs hipprof, rocprofv3 or rocprof." \
            "Set SSTCLIM_TOOLKIT to a toolkit that has one." >&2
        exit 3
    fi
fi

folder=profile-${SLURM_JOB_ID:?submit this with sbatch}
mkdir -p "$folder"
setting all "$@" > "$folder/settings.yaml"

# pass NAME [PROFILER ...]: one run in a folder of its own, since profilers write where they start.
pass() {
    local place=$folder/$1
    shift
    mkdir -p "$place"
    (cd "$place" && "$@" "${run[@]}")
    rm -rf -- "${place:?}/$result"
}

pass timing
if [[ $profiler == hipprof ]]; then
    pass counters hipprof --pmc --pmc-type 3
elif [[ -n $profiler ]]; then
    for name in units fetch write; do
        echo "pmc: ${counters[$name]}" > "$folder/$name.txt"
        if [[ $profiler == rocprofv3 ]]; then
            pass "$name" rocprofv3 -i "../$name.txt" --output-format csv -d . --
        else
            pass "$name" rocprof -i "../$name.txt" --timestamp on -o results.csv
        fi
    done
fi
echo "The profile is in $PWD/$folder."
