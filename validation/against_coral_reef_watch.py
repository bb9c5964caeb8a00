#!/usr/bin/env python3
"""Check `sstclim dhw` against NOAA Coral Reef Watch, at Uva Island and at Lizard Island."""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
from checking import Difference, check_backends, data_file, read, read_columns, run_sstclim

UVA_MMM, LIZARD_MMM = 28.90, 28.59
MAX_ERROR = 0.005 + 1e-6  # NOAA rounds to 0.01, and ours are float32
# NOAA's files before December 2023 have no alert above this.
OLD_HIGHEST_ALERT, NEW_ALERTS_SINCE = 4, np.datetime64("2023-12-01")


def check_backend(backend: str, data: Path, command: str | None, work: Path) -> bool:
    def dhw(site: str, *flags: str) -> Path:
        source, result = data_file(data, f"analysis/crw_{site}_sst.csv"), work / f"{site}.nc"
        run_sstclim(command, source, result, *flags, "--backend", backend, verb="dhw")
        return result

    difference = Difference().add(np.ravel(read(dhw("uva"), "mmm")), np.array([UVA_MMM]))
    passed = difference.report(f"{backend} Uva mmm", max_error=0)

    names = "hotspot", "dhw", "alert", "alert_7day"
    reference = data_file(data, "analysis/crw_lizard_noaa.csv")
    noaa = read_columns(reference, t="M8[D]", **dict.fromkeys(names, "f8"))
    period = f"{noaa['t'][0]}..{noaa['t'][-1]}"
    result = dhw("lizard", "--mmm", str(LIZARD_MMM), "--period", period)
    days = (noaa["t"] - noaa["t"][0]).astype(int)
    for name, values in zip(names, read(result, *names)):
        ours, max_error = values[days], MAX_ERROR
        if name.startswith("alert"):
            is_old = noaa["t"] < NEW_ALERTS_SINCE
            ours, max_error = np.where(is_old, np.minimum(ours, OLD_HIGHEST_ALERT), ours), 0
        difference = Difference().add(ours, noaa[name])
        passed &= difference.report(f"{backend} Lizard {name}", max_error=max_error)
    return passed


if __name__ == "__main__":
    sys.exit(check_backends(__doc__, check_backend))
