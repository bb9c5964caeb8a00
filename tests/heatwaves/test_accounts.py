"""What `detect` adds up besides the events, and its seasons and fixed thresholds."""

import json
import shutil
import subprocess
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from archives import date_range, grid_axes, write_file, write_series
from heatwave_cases import assert_same, read_table, weather, write_baseline, write_sst
from numpy.testing import assert_allclose, assert_array_equal

import sstclim

pytestmark = pytest.mark.filterwarnings("ignore::sstclim.SstclimWarning")
on_both_engines = pytest.mark.parametrize("backend", ["numpy", "cpu"])

# Anomalies against a threshold of 1: two runs, joined over a day below it and one without a value.
JOINED = [0, 1.5, 2.5, 0.5, np.nan, 4.5, 3.5, 0]


@on_both_engines
@pytest.mark.parametrize("sign", [1, -1])
def test_a_joined_gap_counts_in_the_metrics_but_in_no_category(tmp_path, backend, sign):
    source = write_sst(tmp_path / "sst.nc", 10 + sign * np.array(JOINED), (2001, 12, 28))
    found = sstclim.detect(
        source,
        climatology=write_baseline(tmp_path / "b.nc", thresh=10.0 + sign),
        **{"cold": sign < 0, "min_duration": 2, "metrics": "all", "yearly": True},
        backend=backend,
    )
    anomalies = sign * np.array([1.5, 2.5, 0.5, 0, 4.5, 3.5])
    for ending, values in ("abs", 10 + anomalies), ("relThresh", anomalies - sign):
        expected = {"max": values[4], "mean": values.mean(), "cumulative": values.sum()}
        for name, value in {**expected, "var": values.std()}.items():
            assert found.events[f"intensity_{name}_{ending}"] == pytest.approx([value])
    for name in "moderate", "strong", "severe", "extreme":
        assert found.events[f"duration_{name}"].tolist() == [1]

    expected = {
        "count": [1, 0],
        "duration": [6, np.nan],
        "intensity_mean": [sign * 12.5 / 6, np.nan],
        "intensity_max_mean": [sign * 4.5, np.nan],
        "days": [3, 3],
        "moderate_days": [1, 0],
        "strong_days": [1, 0],
        "severe_days": [0, 1],
        "extreme_days": [0, 1],
        "anomaly_max": [sign * 2.5, sign * 4.5],
        "anomaly_sum": [sign * 4.5, sign * 8],
    }
    for name, values in expected.items():
        assert_allclose(found.yearly[name].ravel(), values, err_msg=name)


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_a_year_is_named_after_the_one_in_which_it_begins(command, calendar):
    values = np.full(500, 10.0)
    first_of_july = [date.month for date in date_range((2003, 6, 1), 500, calendar)].index(7)
    values[first_of_july - 2 : first_of_july + 4] = values[210:220] = 12
    write_sst("sst.nc", values, (2003, 6, 1), calendar)
    write_baseline("b.nc", length=360 if calendar == "360_day" else 366)
    command(
        "detect", "sst.nc", "--climatology", "b.nc", "--yearly", "y.nc", "--year-start", "07-01"
    )
    with netCDF4.Dataset("y.nc") as file:
        assert file["year"][:].tolist() == [2002, 2003, 2004]
        assert file["count"][:].ravel().tolist() == [1, 1, 0]
        assert file["days"][:].ravel().tolist() == [2, 14, 0]
        lengths = [360] * 3 if calendar == "360_day" else [365, 366, 365]
        assert file.sstclim_year_days.tolist() == lengths
        assert file["valid_days"][:].ravel().tolist() == [30, lengths[1], 470 - lengths[1]]


@pytest.mark.parametrize("baseline", [{"years": 2001}, {"moving": 2}])
def test_a_season_cuts_events_and_has_the_baseline_of_the_whole_year(
    tmp_path, monkeypatch, baseline
):
    monkeypatch.setattr("sstclim.heatwaves.thresholds.hold", lambda *_: None)
    values = weather(1096, 2, 3, missing=0)
    values[690:800, 0, 0] = 15
    values[:, 0, 0] = np.nan_to_num(values[:, 0, 0], nan=10)
    source, flags = write_sst(tmp_path / "sst.nc", values), {**baseline, "min_duration": 1}
    whole = sstclim.detect(source, max_gap=0, categories=True, **flags)
    winter = sstclim.detect(source, max_gap=0, categories=True, days="12-01..02-28", **flags)
    is_winter = np.isin(whole.time.astype("M8[M]").astype(int) % 12, (11, 0, 1))
    assert_array_equal(winter.categories[is_winter], whole.categories[is_winter])
    assert (winter.categories[~is_winter] == -127).all()
    if "years" in baseline:
        longest = {
            name: each[winter.events["duration"].argmax()] for name, each in winter.events.items()
        }
        assert (str(longest["date_start"]), longest["duration"]) == ("2002-12-01", 90)
        assert longest["truncated"] == 3


def test_days_outside_the_season_are_neither_missed_nor_read_unless_they_fill_a_gap(command):
    values = np.full(90, 10.0)
    values[28], values[29:32], values[32:40] = 14, np.nan, 12
    write_sst("sst.nc", values, skip=range(70, 80))
    job = "detect", "sst.nc", "--threshold", 11, "-o", "e.csv", "--report", "r.json"
    assert not command(*job, "--days", "02-02..02-28", "--strict").stderr
    assert json.loads(Path("r.json").read_text())["bytes_read"] <= 29 * 8
    command(*job, "--days", "02-01..02-28", "--max-pad", 3)
    (event,) = read_table("e.csv")
    assert (event["date_start"], float(event["intensity_max"])) == ("2001-02-01", 1.5)


def test_a_mean_has_shares_but_no_area(tmp_path):
    source = write_sst(tmp_path / "sst.nc", np.full((5, 2, 2), 12.0))
    area = sstclim.detect(source, threshold=11, mean=True, area=True).area
    assert (np.isnan(area["area_km2"]).all(), area["share"].tolist()) == (True, [1] * 5)


@on_both_engines
@pytest.mark.parametrize("packed", [False, True])
def test_a_fixed_threshold_needs_no_baseline_and_has_no_categories(tmp_path, backend, packed):
    series = [28.1, 28.2, 29, 31, 28.5, 28.3, 28.1, 27]
    values = np.stack([series, np.full(8, np.nan)], axis=1)[:, None]
    source = write_sst(tmp_path / "sst.nc", values, packed=packed)
    found = sstclim.detect(source, threshold=28.1, yearly=True, area=True, backend=backend)
    assert (found.events["duration"].tolist(), found.events["category"].tolist()) == ([5], [0])
    assert found.events["intensity_max"] == pytest.approx([2.9])
    assert_array_equal(found.yearly["valid_days"].ravel(), [8, np.nan])
    assert_array_equal(found.yearly["moderate_days"].ravel(), [0, np.nan])
    assert found.area["share"].tolist() == [0, 1, 1, 1, 1, 1, 0, 0]
    cold = sstclim.detect(source, threshold=28.1, cold=True, min_duration=1, backend=backend)
    assert cold.events["intensity_max"] == pytest.approx([-1.1])


def test_a_fixed_threshold_counts_gaps_only_within_the_mask(command):
    values = np.full((10, 1, 3), 12.0)
    values[:2, 0, 0] = values[:, 0, 2] = np.nan
    inside = np.array([[1, 0, 1]], "i1")
    write_file("mask.nc", {**grid_axes(values), "mask": (("lat", "lon"), inside)})
    said = command("detect", write_sst("sst.nc", values), "--threshold", 11, "--mask", "mask.nc")
    assert "lack a value (2 of 10)" in said.stderr


@on_both_engines
def test_the_shares_are_of_the_area_that_has_a_value(command, backend):
    values = np.full((7, 2, 2), 10.25)
    values[1:6, 0, 0], values[1:6, 1, 0] = 11.5, 13.5
    values[:, 1, 1] = values[3, 0, 1] = values[6] = np.nan
    write_series("sst.nc", values, date_range((2001, 1, 1), 7), lat=(15, 45), lon=(0, 10))
    write_baseline("b.nc", shape=(2, 2), lat=np.array([15, 45]), lon=np.array([0, 10]))
    flags = "--climatology", "b.nc", "--area", "a.csv", "--backend", backend
    said = command("detect", "sst.nc", *flags).stdout
    assert "2001-01-02 to 2001-01-06 at 45, 0; 5 days, peak 3.50 °C, cumulative 17.5" in said

    south, north = 6371**2 * np.radians(10) * np.diff(np.sin(np.radians([0, 30, 60])))
    rows = read_table("a.csv")
    for row, area in (rows[1], 2 * south + north), (rows[3], south + north):
        calm = area - south - north
        expected = {
            "area_km2": area,
            "share": (south + north) / area,
            "share_moderate": south / area,
            "share_strong": 0,
            "share_severe": north / area,
            "share_extreme": 0,
            "anomaly_mean": (1.5 * south + 3.5 * north + 0.25 * calm) / area,
        }
        assert list(row) == ["date", *expected]
        assert {name: float(row[name]) for name in expected} == pytest.approx(expected, rel=1e-9)
    assert list(rows[6].values()) == ["2001-01-07", "0", *[""] * 6]


def test_shards_and_periods_give_the_rows_of_one_whole_run(command):
    write_sst("sst.nc", weather(90, 3, 4)), write_baseline("b.nc", 10, 10.3, (3, 4))
    job = "detect", "sst.nc", "--climatology", "b.nc", "--metrics", "all"
    command(*job, "-o", "whole.csv", "--area", "whole_area.csv")
    for shard in "2/3", "0/3", "1/3":
        command(*job, "-o", "e.csv", "--area", "a.csv", "--shard", shard)
    assert Path("a.csv").read_bytes() == Path("whole_area.csv").read_bytes()
    assert Path("e.csv").read_bytes() == Path("whole.csv").read_bytes()
    command(*job, "--area", "a.csv", "--period", "2001-02")
    assert read_table("a.csv") == read_table("whole_area.csv")[31:59]

    found = sstclim.detect("sst.nc", climatology="b.nc", metrics="all", area=True)
    for columns, path in (found.events, "whole.csv"), (found.area, "whole_area.csv"):
        rows = read_table(path)
        for name in rows[0].keys() - {"date", "date_start", "date_peak", "date_end"}:
            assert_allclose([float(row[name] or "nan") for row in rows], columns[name], atol=1e-6)
    pytest.importorskip("xarray")
    dataset = found.to_xarray()
    assert_same({name: dataset[f"daily_{name}"] for name in found.area}, found.area)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--threshold 11 --years 2001", "--years: it is for a baseline"),
        ("--threshold 300", "looks like kelvin, and the input is read in °C. Give it as 26.85"),
        ("--threshold nan", "--threshold"),
        ("--threshold 11 --days 06-01..08-31", "has no day of --days 06-01..08-31"),
        ("--threshold 11 --days 06-01..08-31 --period last", "The chosen period runs from"),
        ("--threshold 11 --yearly y.nc --year-start 02-29", "not every year has 02-29"),
        ("--threshold 11 --area a.nc", "must end in .csv"),
        ("--threshold 11 -o a.csv --area a.csv", "would replace the file of --output"),
    ],
)
def test_bad_usage_is_named_and_writes_nothing(command, arguments, message):
    write_sst("sst.nc", [12] * 9)
    assert message in command("detect", "sst.nc", *arguments.split(), status=2).stderr
    assert list(Path().iterdir()) == [Path("sst.nc")]


@pytest.mark.skipif(not shutil.which("cdo"), reason="needs CDO")
def test_cdo_takes_the_years_for_time_steps(command):
    values = np.full(1095, 10.0)
    values[10:15] = values[400:408] = values[800:811] = 12
    write_sst("sst.nc", values)
    command("detect", "sst.nc", "--threshold", 11, "--yearly", "y.nc")
    subprocess.run(["cdo", "-s", "trend", "y.nc", "intercept.nc", "slope.nc"], check=True)
    with netCDF4.Dataset("slope.nc") as file:
        assert file["days"][:].ravel().tolist() == [3]
