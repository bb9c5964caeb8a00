# Every key of format 1.
version: 1

input: [archive, "more/*.nc"]
variable: sst
level: 0
region: [170, -170, -45.5, -30]
strict: true
skip_bad_files: yes

years: 1991-2020
days: 12-01..02-28
window: 5
percentile: [90, 10]
preset: hobday
method: 8
smooth: 7
min-samples: 30
precision: exact

output: baseline.nc
compress: true
count: true
resume: true
report: report.json

backend: gpu
gpus_per_node: 4
threads: 8
memory: 2GiB
shard: 1/2

quiet: false
verbose: true

# For detect alone.
climatology: baseline.nc
cold: true
min_duration: 3
max_gap: 1
yearly: yearly.nc
categories: categories.nc
