#!/usr/bin/env python3
"""Check sstclim against GNU Octave's `mean` and `prctile`, on NOAA OISST east of Tasmania."""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from checking import add_command_arguments, check_grid, data_file, run_sstclim

JOB = ("--years", "1987-2016", "--days", "06-01..08-31")
MAX_ERROR = 1e-5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder of validation/README.md")
    add_command_arguments(parser)
    args = parser.parse_args()
    source = data_file(args.data, "oisst_tasman_1982_2016.nc")
    reference = data_file(args.data, "expected/tasman_jja_1987_2016.nc")

    passed = True
    for backend in args.backends:
        with tempfile.TemporaryDirectory() as work:
            result = Path(work, "result.nc")
            run_sstclim(args.sstclim, source, result, *JOB, "--backend", backend)
            passed &= check_grid(backend, result, reference, MAX_ERROR)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
