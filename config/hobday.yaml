# The baseline that marine-heatwave papers use (Hobday et al. 2016), for the whole year.
#
#   sstclim --config config/hobday.yaml
#   sstclim detect --config config/hobday.yaml --climatology baseline.nc -o events.csv

input: ~/oisst         # searched recursively; a file may hold a day, a month or years
output: baseline.nc    # a name ending in .nc gives one CF file
compress: true

preset: hobday         # 366 days, linear percentile, smoothed over 31 days
years: 1983-2012
days: all
percentile: [90, 10]   # thresholds for heatwaves and for cold spells, in one pass
