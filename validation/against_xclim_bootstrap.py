#!/usr/bin/env python3
"""Set the base years' days above the threshold under `--leave-one-out` beside xclim's bootstrap.

The bootstrap of Zhang et al. (2005) replaces the judged year by each other in turn, where sstclim
leaves it out. So the two rates should be near each other, and both above the plain one.
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
from checking import check_backends, data_file, read_columns, run_sstclim

FIRST, LAST = 1983, 2012
JOB = (
    *("--years", f"{FIRST}-{LAST}", "--preset", "contest", "--window", "5", "--method", "8"),
    *("--precision", "exact", "--fields", "excess"),
)
TIE = 1e-9
MOST_SHARE = 0.25  # of the bootstrap's correction, by which ours may differ from it


def rate(result: Path) -> float:
    """Gives the percentage of the base years' days, without 29 February, that exceed."""
    table = read_columns(result, date="U10", excess="f8")
    counted = [FIRST <= int(date[:4]) <= LAST and date[5:] != "02-29" for date in table["date"]]
    return 100 * float(np.mean(table["excess"][counted] > TIE))


def check_backend(backend: str, data: Path, command: str | None, work: Path) -> bool:
    passed = True
    for name in "WA", "Med", "NW_Atl":
        series, result, ours = data_file(data, f"series/sst_{name}.csv"), work / "excess.csv", []
        for flags in (), ("--leave-one-out",):
            run_sstclim(command, series, result, *JOB, *flags, "--backend", backend, verb="anomaly")
            ours.append(rate(result))
        columns = dict.fromkeys(("year", f"{name}_plain", f"{name}_bootstrap"), "f8")
        table = read_columns(data_file(data, "analysis/xclim_bootstrap.csv"), **columns)
        years, *days = table.values()
        plain, bootstrap = (each[(years >= FIRST) & (years <= LAST)].mean() / 3.65 for each in days)
        is_near = abs(ours[1] - bootstrap) <= MOST_SHARE * (bootstrap - plain)
        print(
            f"{'pass' if is_near else 'FAIL'}  {backend} {name:<7} plain {ours[0]:.2f}% (xclim "
            f"{plain:.2f}%), leaving one out {ours[1]:.2f}% (bootstrap {bootstrap:.2f}%)"
        )
        passed &= is_near
    return passed


if __name__ == "__main__":
    sys.exit(check_backends(__doc__, check_backend))
