#!/usr/bin/env python3
"""Check sstclim against GNU Octave's `mean` and `prctile`, on NOAA OISST east of Tasmania."""

from __future__ import annotations

import sys
from pathlib import Path

from checking import check_backends, check_grid, data_file, run_sstclim

JOB = ("--years", "1987-2016", "--days", "06-01..08-31")
MAX_ERROR = 1e-5


def check_backend(backend: str, data: Path, command: str | None, work: Path) -> bool:
    source, result = data_file(data, "oisst_tasman_1982_2016.nc"), work / "result.nc"
    reference = data_file(data, "expected/tasman_jja_1987_2016.nc")
    run_sstclim(command, source, result, *JOB, "--backend", backend)
    return check_grid(backend, result, reference, MAX_ERROR)


if __name__ == "__main__":
    sys.exit(check_backends(__doc__, check_backend))
