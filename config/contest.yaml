# The contest job: the summer baseline of 1991-2020, as one file a day.
#
#   sstclim --config config/contest.yaml /path/to/archive
#
# Or set `input` below and copy this file to ./sstclim.yaml. Then `sstclim` is the whole command,
# or in a Slurm allocation `srun -N2 sstclim --gpus-per-node 4`.

input: data            # files named YYYYMMDD; relative to where you run
output: climatology    # gets 0601.nc ... 0831.nc

years: 1991-2020
days: 06-01..08-31
window: 11             # 11 days in each of 30 years: 330 samples
percentile: 90
preset: contest        # the percentile of MATLAB's prctile, and no smoothing

strict: true           # a missing day is an error, not a smaller sample
report: report.json
