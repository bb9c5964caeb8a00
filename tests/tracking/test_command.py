"""The files that `track` reads and writes, and the same from Python."""

import os
from pathlib import Path

import numpy as np
import pytest
import xarray
from heatwave_cases import read_table, read_variables, weather, write_baseline, write_sst
from object_cases import blobs, drawn, write_categories

import sstclim

HEADING = (
    "id,date_start,date_peak,date_end,duration,cell_days,area_max_km2,area_days_km2,lat,lon,"
    "category"
)


def test_the_tables_are_the_same_as_csv_and_as_netcdf(command):
    categories = np.stack([blobs(np.random.default_rng(seed), 6, 5, 8) for seed in (0, 1)])
    write_categories("c.nc", categories, -0.5 * categories, layers={"depth": np.float32([0.1, 5])})
    for _ in range(2):  # each replaces its own
        command("track", "c.nc", "-o", "o.csv", "--daily", "d.csv")
    command("track", "c.nc", "-o", "o.nc", "--daily", "d.nc", "--labels", "l.nc")
    heading = Path("o.csv").read_text().partition("\n")[0]
    assert heading == f"{HEADING},intensity_max,intensity_mean,truncated,depth"
    for name in "o", "d":
        rows, columns = read_table(f"{name}.csv"), xarray.load_dataset(f"{name}.nc")
        assert {row["depth"] for row in rows} == {"0.1", "5"}
        for key in rows[0]:
            texts = [row[key] for row in rows]
            if key.startswith("date"):
                np.testing.assert_array_equal(np.array(texts, "M8[ns]"), columns[key])
            else:
                np.testing.assert_allclose(np.array(texts, float), columns[key], atol=1e-6)
    labels, source = xarray.load_dataset("l.nc"), xarray.load_dataset("c.nc")
    assert ((labels["id"] > 0) & (source["category"] > 0)).sum() == (categories > 0).sum()

    runner = pytest.importorskip("compliance_checker.runner")
    runner.CheckSuite.load_all_available_checkers()
    write_categories("c.nc", categories[0], categories[0])
    command("track", "c.nc", "-o", "o.nc", "--labels", "l.nc")
    for path in "o.nc", "l.nc":
        check = runner.ComplianceChecker.run_checker
        passed, _ = check(path, ["cf:1.8"], 0, "lenient", output_filename="report.txt")
        assert passed, Path("report.txt").read_text()


@pytest.mark.filterwarnings("ignore::sstclim.SstclimWarning")
def test_files_results_and_arrays_give_the_same_objects(command, monkeypatch):
    write_sst("sst.nc", weather(120, 4, 5, missing=0))
    write_baseline("b.nc", shape=(4, 5))
    events = sstclim.detect("sst.nc", climatology="b.nc", categories="c.nc", compress=1)
    with monkeypatch.context() as patch:
        patch.delattr("sstclim.inputs.netcdf_library.slabs")  # which reads on one thread
        expected = sstclim.track("c.nc", labels=True).to_xarray()
    assert expected["cell_days"].sum() == (events.categories > 0).sum() > 0
    saved = xarray.load_dataset("c.nc")
    turned = (
        saved.rename(time="t", lat="latitude").transpose("lon", ...).isel(t=slice(None, None, -1))
    )
    for source in events.to_xarray(), saved["category"] > 0, turned:
        found = sstclim.track(source, labels=True, daily=True)
        np.testing.assert_array_equal(found["labels"], expected["labels"])
        np.testing.assert_array_equal(found["date_peak"], expected["date_peak"])
        assert found["daily_cells"].sum() == expected["cell_days"].sum()
    daily = sstclim.anomaly("sst.nc", climatology="b.nc")
    found = sstclim.track(daily)
    np.testing.assert_array_equal(found["cell_days"], expected["cell_days"])
    assert found["intensity_max"].max() == daily["anomaly"].where(daily["category"] > 0).max()
    assert sorted(os.listdir()) == ["b.nc", "c.nc", "sst.nc"]
    with pytest.raises(sstclim.InputError, match=r"^The input is not as .* no axis of time"):
        sstclim.track(saved.isel(time=0))


def test_no_category_above_zero_gives_empty_tables(command):
    write_categories("c.nc", drawn("..", ".#"))
    said = command("track", "c.nc", "-o", "o.csv", "--daily", "d.nc", "--labels", "l.nc").stderr
    assert "c.nc has no object to report" in said
    assert Path("o.csv").read_text() == f"{HEADING},truncated\n"
    assert read_variables("d.nc")["id"].size == 0
    assert not read_variables("l.nc")["id"].any()


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("sst.nc", 2, "sst.nc is no file of daily categories. Make one with `sstclim detect"),
        ("c.nc c.nc", 2, "Name one file"),
        ("cut.nc", 2, "cut.nc is truncated"),
        ("c.nc --period 1999", 2, "lies outside c.nc, which runs from 2001-01-01"),
        ("c.nc --overlap 50", 2, "--overlap: 50 is not from 0 to 1."),
        ("c.nc --max-pad 3", 2, "has --max-pad, but this command does not"),
        ("c.nc --labels c.nc", 2, "c.nc is an input, and would be lost"),
        ("c.nc --memory 20MB", 3, "Allow more, such as --memory"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(command, line, status, said):
    write_sst("sst.nc", weather(3, 2, 2))
    whole = write_categories("c.nc", np.ones((3, 9, 9)), format="NETCDF3_CLASSIC").read_bytes()
    Path("cut.nc").write_bytes(whole[:700])
    assert said in command("track", *line.split(), status=status).stderr
    assert sorted(os.listdir()) == ["c.nc", "cut.nc", "sst.nc"]


def test_a_configuration_for_the_temperatures_does_not_misdirect_it(command):
    write_categories("c.nc", drawn("11.1"))
    text = "input: sst/\noutput: b.nc\nregion: [0, 1, 0, 1]\nbackend: gpu\nlevel: 3\nmin_cells: 2\n"
    Path("sstclim.yaml").write_text(text)
    assert "Wrote 1 object to objects.nc" in command("track", "c.nc").stdout


def test_the_tasman_objects_are_those_of_ocetrac(outside_data, command):
    tasman = outside_data / "oisst_tasman_1982_2016.nc"
    command("detect", tasman, "--years", "1983-2012", "--categories", "categories.nc")
    for name, rule in {"r1_all": {}, "r3_q75": {"radius": 3, "min_cells": 188}}.items():
        found = sstclim.track("categories.nc", **rule).objects
        rows = read_table(outside_data / "analysis" / f"ocetrac_{name}.csv")
        columns = {"date_start": "first_day", "date_end": "last_day", "cell_days": "cell_days"}
        for ours, theirs in columns.items():
            assert found[ours].astype(str).tolist() == [row[theirs] for row in rows]


@pytest.mark.parametrize("backend", ["cpu", "numpy"])
@pytest.mark.parametrize("stored", [{}, {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -999}])
def test_a_fraction_above_zero_is_hot_and_its_category_is_rounded_up(command, backend, stored):
    categories = blobs(np.random.default_rng(2), 9, 5, 8)
    whole = xarray.load_dataset(write_categories("c.nc", categories))["category"]
    (whole - 0.9).to_dataset().to_netcdf("f.nc", encoding={"category": stored})
    expected = sstclim.track("c.nc", radius=2, labels=True)
    found = sstclim.track("f.nc", radius=2, labels=True, backend=backend)
    np.testing.assert_array_equal(found.labels, expected.labels)
    np.testing.assert_array_equal(found.objects["category"], expected.objects["category"])
    assert sstclim.track(whole / 100)["cell_days"].sum() == (categories > 0).sum()
    hot = (whole > 0).assign_attrs(valid_range=[270, 320])
    assert sstclim.track(hot)["cell_days"].sum() == (categories > 0).sum()
    with pytest.raises(sstclim.InputError, match="holds the value"):
        sstclim.track(whole * 1e20)


@pytest.mark.parametrize("layers", [{}, {"depth": np.float32([0, 5])}])
def test_land_is_named_as_such_and_not_as_a_gap(command, layers):
    land = drawn("##", "##")
    write_categories("c.nc", [land, land] if layers else land, layers=layers)
    (said,) = command("track", "c.nc").stderr.splitlines()
    assert "c.nc has no values in the chosen cells and days" in said
    assert "may be land" in command("track", "c.nc", "--strict", status=2).stderr
