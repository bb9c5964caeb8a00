#!/usr/bin/env python3
"""Time the whole-year Hobday baseline by sstclim, xclim, CDO and heatwave3, on the same cores.

The peers get the input ready cut into one uncompressed band for each core, and heatwave3, which has
threads of its own, the whole grid in one file too. sstclim reads that file, and the compressed
daily files as they are. A peer that is not installed is left out.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import hobday_job
import netCDF4
import numpy as np
import oisst_archive
import peer_inputs
import timing
from timing import Contender, say

PEERS = ("xclim", "cdo", "heatwave3")
# Only shows that a peer did the job: CDO's percentile is unsmoothed and comes from a histogram.
MAX_RMSE = 0.5


class Peer(NamedTuple):
    version: str
    launcher: tuple[str, ...]  # what runs peer_jobs.py so that it finds the peer


def find_peer(name: str, given: str) -> Peer | None:
    program = shutil.which(given)
    if program is None:
        return None
    program = os.path.abspath(program)  # not resolved: a link makes a virtual environment's Python
    if name == "cdo":
        path = os.pathsep.join([os.path.dirname(program), *os.get_exec_path()])
        ask, launcher = [program, "--version"], ("env", f"PATH={path}", sys.executable)
    else:
        code = f"import {name}, importlib.metadata as m; print('version', m.version('{name}'))"
        ask, launcher = [program, "-c", code], ("env", "OPENBLAS_NUM_THREADS=1", program)
    answer = subprocess.run(ask, capture_output=True, text=True)
    words = (answer.stdout + answer.stderr).split()
    if answer.returncode or "version" not in words[:-1]:
        return None
    return Peer(words[words.index("version") + 1], launcher)


def read_threshold(path: Path) -> np.ndarray:
    """A peer's threshold on the checked day, as (row, column)."""
    with netCDF4.Dataset(path) as file:
        variable = file["thresh" if "thresh" in file.variables else "sst"]
        days = next(name for name in variable.dimensions if name not in ("lat", "lon"))
        order = [variable.dimensions.index(name) for name in (days, "lat", "lon")]
        values = np.ma.filled(variable[:], np.nan).transpose(order)
    return np.asarray(values[hobday_job.CHECKED_DOY - 1])


def time_peer(job: Contender, sources: list[Path], ours: np.ndarray, repeats: int) -> timing.Timing:
    """Each run's result is checked, since a peer is too slow to spend a run on warming up."""
    runs = []
    for _ in range(repeats):
        runs.append(timing.run_once(job))
        theirs = np.empty_like(ours)
        for band, source in enumerate(sources):
            theirs[band :: len(sources)] = read_threshold(job.folder / f"{source.stem}_clim.nc")
        rmse = np.sqrt(np.mean((theirs - ours)[~np.isnan(ours)] ** 2))
        say(f"{job.name}: {runs[-1].seconds:.2f} s; its threshold's RMSE from sstclim's {rmse:.4f}")
        if not rmse <= MAX_RMSE:
            timing.stop(f"{job.name} computed something else. Leave it out of --peers.", 1)
    timing.clear(job)
    return timing.Timing([run.seconds for run in runs], max(run.peak_bytes for run in runs))


def benchmark(args: argparse.Namespace, scratch: Path) -> None:
    timing.find_sstclim(args.sstclim)  # before the archive is written
    peers = {}
    for name in args.peers:
        if peer := find_peer(name, getattr(args, name)):
            peers[name] = peer
        else:
            say(f"{name} is left out: {getattr(args, name)} does not provide it. See --{name}.")
    archive = oisst_archive.archive_in(args.work, args.rows, args.cols, args.years)
    band_count = min(timing.cores(), args.rows)
    whole, bands = peer_inputs.write_whole_and_bands(archive, args.years, band_count, scratch)

    ours = [
        hobday_job.contender("sstclim, daily files", archive, args, scratch),
        hobday_job.contender("sstclim, one file", whole, args, scratch),
    ]
    for job in ours:
        hobday_job.warm_up_and_check(job, archive, args.years)
    threshold = hobday_job.read_checked_day(ours[-1].folder / hobday_job.OUTPUT)[1]
    timings = timing.interleave(ours, args.repeats)

    peer_timings = {}
    script = Path(__file__).resolve().with_name("peer_jobs.py")
    for name, peer in peers.items():
        forms = {"bands": bands, **({"one file": [whole]} if name == "heatwave3" else {})}
        for form, sources in forms.items():
            command = (*peer.launcher, script, name, *args.years, timing.cores(), *sources)
            job = Contender(f"{name} {peer.version}, {form}", command, scratch / "peer")
            peer_timings[job.name] = time_peer(job, sources, threshold, args.peer_repeats)

    fastest = min((each.median for each in peer_timings.values()), default=0.0)
    timing.report(
        f"The Hobday baseline of {args.years[0]}-{args.years[1]}, {args.rows} × {args.cols} cells; "
        "memory is that of the largest process",
        {**timings, **peer_timings},
        {"fastest peer / time": lambda seconds: fastest / seconds} if peers else {},
        args.json,
        left_out=[name for name in args.peers if name not in peers],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    hobday_job.add_arguments(parser, rows=180, cols=360)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS, help="default: all")
    parser.add_argument("--peer-repeats", type=timing.positive, default=1, help="default: 1")
    parser.add_argument("--cdo", default="cdo", metavar="PATH", help="the command")
    for module in ("xclim", "heatwave3"):
        parser.add_argument(
            f"--{module}", default=sys.executable, metavar="PYTHON", help="a Python that has it"
        )
    timing.run_benchmark(benchmark, parser.parse_args())
