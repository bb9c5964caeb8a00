#!/usr/bin/env python3
"""Check sstclim at its default precision against plain float64 NumPy, on a contest archive."""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from checking import Difference, add_command_arguments, read, run_sstclim, stop
from float64_reference import add_job_arguments, write_or_exit

MAX_RMSE = {"Climmean": 0.00005, "P90_sst": 0.0005}
# Half of the 0.002 °C step. An RMSE over millions of values would hide a few wrong cells.
MAX_ERROR = 0.001 + 1e-9


def check(label: str, result: Path, reference: Path) -> bool:
    differences = {name: Difference() for name in MAX_RMSE}
    for expected in sorted(reference.glob("*.nc")):
        found = result / expected.name
        if not found.exists():
            print(f"FAIL  {label}: {expected.name} was not written")
            return False
        if not all(map(np.array_equal, read(found, "Lat", "Lon"), read(expected, "Lat", "Lon"))):
            print(f"FAIL  {label}: {expected.name} is not on the archive's grid")
            return False
        for name, difference in differences.items():
            difference.add(read(found, name)[0], read(expected, name)[0])
    passed = [
        difference.report(f"{label} {name}", max_error=MAX_ERROR, max_rmse=MAX_RMSE[name])
        for name, difference in differences.items()
    ]
    return all(passed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_job_arguments(parser)
    add_command_arguments(parser)
    parser.add_argument("--work", type=Path, help="a folder with room for two results")
    args = parser.parse_args()
    if args.work and not args.work.is_dir():
        stop(f"{args.work} is no folder. Make it, or leave --work out.")
    job = (
        f"--years={args.years[0]}-{args.years[-1]}",
        f"--days={args.days[0]:%m-%d}..{args.days[-1]:%m-%d}",
    )

    passed = True
    with tempfile.TemporaryDirectory(dir=args.work) as work:
        result, reference = Path(work, "result"), Path(work, "reference")
        for backend in args.backends:
            run_sstclim(args.sstclim, args.archive, result, *job, "--backend", backend)
            if not reference.exists():  # after the quicker run, which may show a mistake sooner
                write_or_exit(args, reference)
            passed &= check(backend, result, reference)
            shutil.rmtree(result, ignore_errors=True)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
