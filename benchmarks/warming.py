#!/usr/bin/env python3
"""Time `detect` with a detrended and a moving baseline, beside marEx's nearest methods.

Both read one uncompressed file, time themselves once their imports are done, and keep their results
in memory. marEx stops at the days above its threshold, and sstclim goes on to the events. Their
definitions differ, so the check is only that the anomalies agree closely. The defaults for marEx
were its fastest on a small grid: exact percentiles, and Dask's threads.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import harness
import numpy as np

from sstclim.profiler.bench import oisst_archive, peers, timing
from sstclim.profiler.bench.results import Timing
from sstclim.profiler.bench.timing import Contender

YEARS, BASE = (1981, 2024), (1991, 2020)
METHODS = {  # sstclim's keywords, and marEx's
    "detrended": (
        {"years": BASE, "detrend": True},
        {"method_anomaly": "detrend_fixed_baseline", "reference_period": BASE},
    ),
    "moving": (
        {"moving": 30},
        {
            "method_anomaly": "shifting_baseline",
            "window_year_baseline": 30,
            "smooth_days_baseline": 31,
        },
    ),
}
OUR_JOB = """
import ast, sys, time, numpy, xarray
from sstclim import anomaly, detect
source, keywords = sys.argv[1], ast.literal_eval(sys.argv[2])
start = time.perf_counter()
detect(source, **keywords)
print(time.perf_counter() - start)
numpy.save("last_year", anomaly(source, fields=["anomaly"], **keywords).anomaly[-365:])
"""
PEER_JOB = """
import ast, sys, time, marEx, numpy, xarray
source, keywords = sys.argv[1], ast.literal_eval(sys.argv[2])
start = time.perf_counter()
sst = xarray.open_dataset(source).sst.load().chunk(time=int(sys.argv[3]))
found = marEx.preprocess_data(
    sst, threshold_percentile=90, dask_chunks={"time": int(sys.argv[3])}, quiet=True, **keywords
).compute()
print(time.perf_counter() - start)
numpy.save("last_year", found.dat_anomaly.transpose("time", ...)[-365:])
"""
_LEAST_CORRELATION = 0.95


def benchmark(args: argparse.Namespace, scratch: Path) -> None:
    peer = peers.find_peer("marEx", args.marex)
    if not peer:
        harness.stop(f"{args.marex} has no marEx. Pass --marex PYTHON.")
    archive = oisst_archive.archive_in(args.work, args.rows, args.cols, YEARS)
    source = oisst_archive.write_whole_and_bands(archive, YEARS, 0, scratch)[0]

    timings, speedups = {}, {}
    for method, (our_keywords, its_keywords) in METHODS.items():
        line = sys.executable, "-c", OUR_JOB, source, our_keywords
        ours = Contender(f"sstclim, {method}", line, scratch / "ours", times_itself=True)
        its_keywords = {**its_keywords, "method_percentile": args.percentile}
        its_line = peer.program, "-c", PEER_JOB, source, its_keywords, args.chunk_days
        name = f"marEx {peer.version}, {method}"
        theirs = Contender(name, its_line, scratch / "peer", times_itself=True)
        timing.run_once(ours)
        run = timing.run_once(theirs)
        one, other = (np.load(each.folder / "last_year.npy").ravel() for each in (ours, theirs))
        correlation = np.corrcoef(np.stack([one, other])[:, ~np.isnan(one)])[0, 1]
        timing.say(f"{method}: the last year's anomalies have a correlation of {correlation:.4f}")
        if not correlation > _LEAST_CORRELATION:
            harness.stop("The anomalies differ too much, so no time counts.", 1)
        timings.update(timing.interleave([ours], args.repeats))
        timings[name] = Timing([run.seconds], run.peak_bytes)
        speedups[method] = run.seconds / timings[ours.name].median

    title = "{} × {} cells, {}-{}, less start-up".format(args.rows, args.cols, *YEARS)
    harness.report(title, timings, {}, args.json, speedups=speedups)
    for method, speedup in speedups.items():
        timing.say(f"{method}: {speedup:.0f} times as fast as marEx")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    harness.add_arguments(parser, rows=60, cols=120)
    add = parser.add_argument
    add("--marex", default=sys.executable, metavar="PYTHON", help="a Python that has marEx")
    add("--percentile", choices=("exact", "approximate"), default="exact", help="marEx's method")
    add("--chunk-days", type=harness.positive, default=1000, help="marEx's; default: %(default)s")
    harness.run_benchmark(benchmark, parser.parse_args())
