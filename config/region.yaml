# One sea and one season, on a laptop, from an archive with gaps.
#
#   sstclim --config config/region.yaml

input:
  - "downloads/199*.nc"      # globs are expanded by sstclim
  - "downloads/20*.nc"
variable: analysed_sst       # GHRSST's name; needed only if several variables look like SST
output: tasman-summer.nc

region: [147, -175, -48, -30]  # west, east, south, north; this crosses the date line
years: 1991-2020
days: 12-01..02-28             # a season may cross New Year

skip_bad_files: true         # warn about a broken download, and go on
min_samples: 200             # of 330; a cell with fewer is missing
count: true                  # write how many samples each cell had

threads: 4
memory: 2GB
