"""The folder `1/analyses` holds what `write_results` gave in format 1. It must never be remade."""

import json
import os
import shutil
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from archives import date_range
from heatwave_cases import read_table, read_variables, write_baseline, write_sst
from json_keys import keys
from numpy.testing import assert_allclose

import sstclim
from sstclim.results.kinds import kind_of

STORED = Path(__file__).parent / "1" / "analyses"
CELL = "--point", -10, 140


def write_results(command):
    """The mean is 10 °C and the threshold 11 °C. Of two cells, one is land.

    The other has 12.5 °C from 1 April, for 5 days in 2001, 7 in 2002 and 9 in 2003.
    """
    dates = date_range((2001, 1, 1), 3 * 365)
    is_hot = [date.month == 4 and date.day <= 5 + 2 * (date.year - 2001) for date in dates]
    write_sst("sst.nc", np.where(is_hot, 12.5, 10)[:, None, None] * [[1, np.nan]])
    search = "sst.nc", "--climatology", write_baseline("base.nc", 10, 11, (1, 2))
    week = "--period", "2001-03-31..2001-04-06"
    command("detect", *search, "--yearly", "yearly.nc")
    command("detect", *search, *week, "--area", "area.csv")
    for ending, cells in ("nc", ()), ("csv", CELL):
        command("anomaly", *search, *week, *cells, "-o", f"anomaly.{ending}")
        command("dhw", "sst.nc", "--mmm", 10, *week, *cells, "-o", f"dhw.{ending}")
        command("dhw", "sst.nc", "--mmm", 10, *cells, "--yearly", f"stress.{ending}")
        command("trend", "yearly.nc", *cells, "-o", f"trend.{ending}", "--report", "trend.json")
        tables = "-o", f"objects.{ending}", "--daily", f"tracks.{ending}"
        command("track", "anomaly.nc", *tables, "--labels", "labels.nc", "--report", "track.json")


HOT = np.array([0, 1, 1, 1, 1, 1, 0])
EXPECTED = {
    "anomaly": {"anomaly": 2.5 * HOT, "excess": 2.5 * HOT - 1, "category": 2 * HOT},
    "area": {"share": HOT, "share_strong": HOT, "anomaly_mean": 2.5 * HOT},
    "dhw": {"hotspot": 2.5 * HOT, "dhw": 2.5 * HOT.cumsum() / 7, "alert": 2 * HOT},
    "stress": {"dhw_max": [12.5 / 7, 17.5 / 7, 22.5 / 7]},
    "yearly": {"strong_days": [5, 7, 9], "anomaly_sum": [12.5, 17.5, 22.5]},
    "objects": {"duration": [5], "category": [2], "intensity_mean": [2.5], "lon": [140]},
    "tracks": {"id": [1] * 5, "cells": [1] * 5},
    "labels": {"id": HOT},
}


def test_the_samples_hold_the_heatwave():
    for name, expected in EXPECTED.items():
        paths = list(STORED.glob(f"{name}.*"))
        assert paths
        for path in paths:
            for key, values in expected.items():
                if path.suffix == ".csv":
                    found = [float(row[key]) for row in read_table(path)]
                else:
                    found = read_variables(path)[key].reshape(len(values), -1)[:, 0]
                assert_allclose(found, values, atol=1e-6, err_msg=f"{key} of {path.name}")
    assert_allclose(read_variables(STORED / "trend.nc")["days_trend"], [[2, np.nan]])
    assert {row["field"]: row["trend"] for row in read_table(STORED / "trend.csv")}["days"] == "2"


@pytest.mark.filterwarnings("ignore::sstclim.SstclimWarning")
def test_the_samples_serve_as_input(tmp_path):
    assert sstclim.track(STORED / "anomaly.nc").objects["duration"].tolist() == [5]
    assert sstclim.trend(STORED / "yearly.nc").strong_days_trend[0, 0] == pytest.approx(2)
    stress = sstclim.trend(STORED / "stress.nc", min_coverage=0.7)  # the first 83 days have none
    assert stress.dhw_max_trend[0, 0] == pytest.approx(5 / 7)
    new = write_sst(tmp_path / "new.nc", [13.0])
    for name in "dhw.nc", "stress.nc":
        assert sstclim.dhw(new, mmm=STORED / name).hotspot.item() == 3


@pytest.mark.parametrize(
    "name", ["anomaly.nc", "area.csv", "dhw.csv", "dhw.nc", "labels.nc", "stress.nc", "trend.nc"]
)
def test_a_sample_is_drawn(command, monkeypatch, name):
    pytest.importorskip("matplotlib")
    drawn = []
    monkeypatch.setattr("sstclim.plots.canvas.save", lambda figure, *_: drawn.append(figure))
    command("plot", STORED / name)
    assert drawn[0].axes[0].has_data()


def test_no_table_is_taken_for_temperatures(command):
    pytest.importorskip("matplotlib")
    for name in "objects", "stress", "tracks", "trend":
        assert "cannot be drawn" in command("plot", STORED / f"{name}.csv", status=2).stderr
    assert "does not hold yearly maps" in command("trend", STORED / "stress.csv", status=2).stderr
    kinds = {"date,excess": "anomaly", "date,sst,mmm,alert": "dhw", "date,temp,anomaly": "data"}
    for heading, kind in kinds.items():
        Path("few.csv").write_text(f"{heading}\n2001-01-01{',1' * heading.count(',')}\n")
        assert kind_of("few.csv") == kind
    Path("few.csv").write_text("date,category\n2001-01-01,1\n")
    assert "without --fields" in command("plot", "few.csv", status=2).stderr


def test_todays_files_keep_all_that_format_1_has(command):
    write_results(command)
    for stored in STORED.glob("*.nc"):
        with netCDF4.Dataset(stored) as old, netCDF4.Dataset(stored.name) as new:
            assert (old.sstclim_format, new.sstclim_format) == (1, 1)
            assert new.sstclim_product == old.sstclim_product
            assert set(old.ncattrs()) <= set(new.ncattrs())
            for name, was in old.variables.items():
                now = new[name]
                assert (now.dimensions, now.dtype) == (was.dimensions, was.dtype)
                assert getattr(now, "units", None) == getattr(was, "units", None)
                assert_allclose(np.asarray(now[...]), np.asarray(was[...]), rtol=1e-6, atol=1e-9)
    for stored in STORED.glob("*.csv"):
        for old, new in zip(read_table(stored), read_table(stored.name)):
            assert list(old.items()) == list(new.items())[: len(old)]
    for stored in STORED.glob("*.json"):
        old, new = (json.loads(path.read_text()) for path in (stored, Path(stored.name)))
        assert (keys(old) - keys(new), new["format"]) == (set(), 1)


@pytest.mark.parametrize(
    "words",
    ["track anomaly.nc", "trend stress.nc", "plot labels.nc", "plot trend.nc", "plot dhw.nc"],
)
def test_a_later_format_is_refused(command, words):
    name = words.split()[1]
    with netCDF4.Dataset(shutil.copyfile(STORED / name, name), "a") as file:
        file.sstclim_format = 3
    assert f"{name} is in format 3" in command(*words.split(), status=2).stderr
    assert os.listdir() == [name]
