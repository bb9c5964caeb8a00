#!/usr/bin/env python3
"""Check `--max-pad 3` against marineHeatWaves' `maxPadLength=3`, on a series with twelve gaps."""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
from against_marineheatwaves import MAX_ERROR
from against_marineheatwaves_events import ALL_MEASURES, check_events
from checking import Difference, check_backends, data_file, read, read_columns, run_sstclim

JOB = ("--years", "1983-2012", "--max-pad", "3", "--precision", "exact")


def write_with_gaps(data: Path, path: Path, mark: str | None) -> None:
    """A day in a gap holds `mark`, or has no row if that is None."""
    series = read_columns(data_file(data, "series/sst_WA.csv"), t="M8[D]", temp="U32")
    gaps = read_columns(data_file(data, "analysis/mhw_WA_gaps.csv"), first="M8[D]", last="M8[D]")
    days = series["t"][:, None]
    in_gap = ((gaps["first"] <= days) & (days <= gaps["last"])).any(axis=1)
    lines = ["t,temp"]
    for at, (day, value) in enumerate(zip(series["t"], series["temp"])):
        is_end = at in (0, len(days) - 1)  # its row says how far the record reaches
        if not in_gap[at]:
            lines.append(f"{day},{value}")
        elif mark is not None or is_end:
            lines.append(f"{day},{mark or 'NA'}")
    path.write_text("\n".join(lines) + "\n")


def check_baseline(label: str, result: Path, table: Path) -> bool:
    expected, passed = read_columns(table, seas="f8", thresh="f8"), True
    for name, values in zip(expected, read(result, *expected)):
        difference = Difference().add(np.ravel(values), expected[name])
        passed &= difference.report(f"{label} {name}", max_error=MAX_ERROR)
    return passed


def check_backend(backend: str, data: Path, command: str | None, work: Path) -> bool:
    job, series, passed = (*JOB, "--backend", backend), work / "gaps.csv", True
    baseline, events = work / "baseline.nc", work / "events.csv"
    for form, mark in ("NA", "NA"), ("absent", None):
        label = f"{backend} {form}"
        write_with_gaps(data, series, mark)
        run_sstclim(command, series, baseline, *job, "--preset", "hobday")
        reference = data_file(data, "analysis/mhw_WA_gaps_pad3_climatology.csv")
        passed &= check_baseline(label, baseline, reference)
        run_sstclim(command, series, events, *job, "--metrics", "all", verb="detect")
        reference = data_file(data, "analysis/mhw_WA_gaps_pad3_events.csv")
        passed &= check_events(label, events, reference, measures=ALL_MEASURES)
    return passed


if __name__ == "__main__":
    sys.exit(check_backends(__doc__, check_backend))
