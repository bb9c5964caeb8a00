#!/usr/bin/env python3
"""Check `sstclim track` against ocetrac's objects in 35 years of the Tasman Sea."""

from __future__ import annotations

import sys
from pathlib import Path

import netCDF4
import numpy as np
from checking import check_backends, data_file, read_columns, run_sstclim

JOBS = {"ocetrac_r1_all": (), "ocetrac_r3_q75": ("--radius", "3", "--min-cells", "188")}
SIZES = ("id", "cell_days", "max_cells", "footprint_cells", "first_row", "first_col")


def our_objects(table: Path, tracks: Path, labels: Path) -> dict[str, np.ndarray]:
    """Works out the reference's columns, from all three outputs."""
    objects = read_columns(table, id="i8", cell_days="i8", date_start="M8[D]", date_end="M8[D]")
    daily = read_columns(tracks, id="i8", cells="i8")
    most = np.zeros(len(objects["id"]), "i8")
    np.maximum.at(most, daily["id"] - 1, daily["cells"])
    with netCDF4.Dataset(labels) as file:
        maps = np.asarray(file["id"][...])
    places = np.flatnonzero(maps)
    ids, cells = maps.ravel()[places].astype("i8"), places % maps[0].size
    rows, cols = np.divmod(cells[np.unique(ids, return_index=True)[1]], maps.shape[2])
    return {
        "id": objects["id"],
        "first_day": objects["date_start"],
        "last_day": objects["date_end"],
        "cell_days": objects["cell_days"],
        "max_cells": most,
        "footprint_cells": np.bincount(np.unique(ids * maps[0].size + cells) // maps[0].size)[1:],
        "first_row": rows,
        "first_col": cols,
    }


def check_backend(backend: str, data: Path, command: str | None, work: Path) -> bool:
    categories, passed = work / "categories.nc", True
    detection = "--years", "1983-2012", "--categories", categories.name, "--compress"
    source = data_file(data, "oisst_tasman_1982_2016.nc")
    run_sstclim(command, source, work / "events.nc", *detection, verb="detect")
    table, tracks, labels = (work / name for name in ("objects.csv", "tracks.csv", "labels.nc"))
    for name, flags in JOBS.items():
        outputs = "--daily", tracks.name, "--labels", labels.name, "--backend", backend
        run_sstclim(command, categories, table, *flags, *outputs, verb="track")
        columns = dict.fromkeys(SIZES, "i8") | {"first_day": "M8[D]", "last_day": "M8[D]"}
        expected = read_columns(data_file(data, f"analysis/{name}.csv"), **columns)
        found = our_objects(table, tracks, labels)
        unequal = [key for key in expected if not np.array_equal(found[key], expected[key])]
        print(
            f"{'FAIL' if unequal else 'pass'}  {backend} {name:<16} {len(found['id']):,} objects "
            f"against {len(expected['id']):,}; unequal columns: {', '.join(unequal) or 'none'}"
        )
        passed &= not unequal
    return passed


if __name__ == "__main__":
    sys.exit(check_backends(__doc__, check_backend))
