"""`--detrend` against a plain twin: NumPy's least squares, and then the usual definitions."""

import json
import warnings
from pathlib import Path

import archives
import cftime
import faults
import netCDF4
import numpy as np
import oracle
import pytest
from heatwave_cases import assert_same, read_variables, write_sst
from oracle import assert_close, assert_same_bits, stored

import sstclim
from sstclim.sweep import holding, schedule

CALENDARS = "standard", "julian", "noleap", "all_leap", "360_day"
FIRST, DAYS, YEARS, ORIGIN = (2000, 11, 20), 1150, (2001, 2002), 2002
JOB = "--years", "2001-2002", "--detrend"
WEEK = *JOB, "--days", "02-26..03-03", "--window", 3, "--smooth", 3
SEARCH = *JOB, "--smooth", 3

pytestmark = pytest.mark.filterwarnings("ignore::sstclim.SstclimWarning")


def times_of(dates):
    calendar = dates[0].calendar
    new_year = {y: cftime.datetime(y, 1, 1, calendar=calendar) for y in range(1990, 2040)}
    gone = [(date - new_year[date.year]).days for date in dates]
    lengths = {y: (new_year[y + 1] - new_year[y]).days for y in range(1990, 2039)}
    return np.array([date.year + days / lengths[date.year] for date, days in zip(dates, gone)])


def slopes_of(values, times):
    waves = [wave(2 * np.pi * k * times) for k in (1, 2) for wave in (np.sin, np.cos)]
    terms = np.column_stack([times - times.mean(), np.ones(len(times)), *waves])

    def slope(series):
        has = ~np.isnan(series)
        return np.linalg.lstsq(terms[has], series[has], None)[0][0] if has.sum() >= 730 else np.nan

    return np.apply_along_axis(slope, 0, values)


def sea(times, rows=2, cols=3, seed=0):
    """Multiples of 0.01 °C, with trends, seasons, spells, short and long gaps, and land."""
    random, t = np.random.default_rng(seed), (times - 2002)[:, None, None]
    slopes, phases = random.uniform(-0.5, 1, (2, rows, cols))
    sums = random.standard_normal((len(t) + 12, rows, cols)).cumsum(axis=0)
    spells = (sums[12:] - sums[:-12]) / 4
    values = np.round(15 + slopes * t + 5 * np.sin(2 * np.pi * (t + phases)) + spells, 2)
    values[random.random(values.shape) < 0.03] = np.nan
    values[random.integers(300) :, 0, 1][:200] = np.nan
    values[:, -1, -1] = np.nan
    return values


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    dates = archives.date_range(FIRST, DAYS)
    times = times_of(dates)
    values = sea(times, 3, 50)
    path = tmp_path_factory.mktemp("detrending") / "in.nc"
    write_sst(path, values, FIRST, packed=True, zlib=True, chunksizes=(37, 3, 50))
    return path, values, times


@pytest.mark.parametrize("seed", range(5))
def test_slopes_and_baseline_equal_the_twins(tmp_path, seed):
    dates = archives.date_range(FIRST, DAYS, CALENDARS[seed])
    times = times_of(dates)
    values = sea(times, seed=seed)
    for col, count in (0, 729), (1, 730):
        values[np.flatnonzero(~np.isnan(values[:, 1, col]))[count:], 1, col] = np.nan
    path = write_sst(tmp_path / "in.nc", values, FIRST, CALENDARS[seed], packed=seed == 1)
    precision, fit_years = "exact" if seed % 2 == 0 else "int16", (2001, 2003) if seed > 2 else None
    job = {"years": YEARS, "days": "12-30..01-02", "percentile": (10, 90), "count": True}
    found = sstclim.climatology(
        path, **job, detrend=True, trend_years=fit_years, precision=precision
    )

    fitted = (times >= 2001) & (times < 2004) if fit_years else times > 0
    slopes = slopes_of(values[fitted], times[fitted])
    assert np.isnan(slopes[1, :2]).tolist() == [True, bool(fit_years)]
    assert_close(found.trend, slopes, 1e-11)
    rest = values - slopes * (times - ORIGIN)[:, None, None]
    days = list(zip(found.month, found.day))
    expected = oracle.baseline(rest, dates, YEARS, days, percentiles=(10, 90))
    assert_close([found.seas, *found.thresh, found.count], expected, 1e-10)


@pytest.mark.parametrize(("length", "tolerance"), [(92, 1e-9), (31, 1e-5)])
def test_one_season_has_a_slope(tmp_path, length, tolerance):
    dates = archives.seasons(range(2001, 2001 + 1100 // length), (6, 1), length)
    times = times_of(dates)
    values = sea(times)
    path = archives.write_series(tmp_path / "in.nc", values, dates)
    found = sstclim.climatology(path, detrend=True, precision="exact", strict=True)
    assert np.isfinite(found.trend).sum() == 5
    assert_close(found.trend, slopes_of(values, times), tolerance)


def test_gaps_are_filled_before_the_fit(case):
    path, values, times = case
    job = {"years": YEARS, "days": "06-01..06-01", "region": (140, 140.5, -10, -10)}
    found = sstclim.climatology(path, **job, detrend=True, max_pad=3, precision="exact")
    assert_close(found.trend, slopes_of(oracle.padded(values[:, :1, :3], 3), times), 1e-11)


def test_no_bit_depends_on_the_backend(case, command, backend, monkeypatch):
    command(case[0], *WEEK, "--backend", backend, "--threads", 3, "-o", "own.nc")
    monkeypatch.delenv("SSTCLIM_SIMD", raising=False)
    command(case[0], *WEEK, "--backend", "cpu", "--threads", 1, "-o", "cpu.nc")
    assert_same_bits(stored("own.nc"), stored("cpu.nc"))


@pytest.mark.parametrize("split", ["days", "cells"])
def test_shards_give_one_processs_bits(case, command, layout, split, monkeypatch):
    command(case[0], *WEEK, "--count", "-o", f"whole/{layout}")
    faults.cut_into(monkeypatch.setattr, 2, 30)
    monkeypatch.setattr(schedule, "_batch_lengths", lambda *_: [7])
    for shard in "1/2", "0/2":
        command(case[0], *WEEK, "--count", "-o", layout, "--shard", shard, "--split", split)
    assert_same_bits(stored(layout), stored(f"whole/{layout}"))
    assert not list(Path().rglob(".*"))


@pytest.mark.parametrize("split", ["days", "cells"])
def test_a_shard_without_work_misses_none_of_the_trends_days(case, command, split):
    idle = "--shard", "9998/9999", "--split", split
    assert "absent" not in command(case[0], *WEEK, "-o", "one.nc", *idle).stderr


def test_resuming_keeps_the_trend_and_minds_all_its_files(case, command):
    values = case[1][:, :2, :3]
    write_sst("a.nc", values[:1000], FIRST)
    last = archives.date_range(FIRST, DAYS)[1000].timetuple()[:3]
    write_sst("b.nc", values[1000:], last)

    def run(output, *options):
        command("a.nc", "b.nc", *WEEK, "-o", output, *options, "--report", "report.json")
        return json.loads(Path("report.json").read_text())

    assert run("whole.nc")["settings"]["trend_years"] == [2000, 2004]
    command("a.nc", "b.nc", *WEEK, "-o", "b0.nc", "--shard", "0/2", "--split", "cells")
    run("b0.nc", "--resume", "--compress")
    assert_same_bits(stored("b0.nc"), stored("whole.nc"))
    assert run("whole.nc", "--resume")["bytes_read"] == 0
    write_sst("b.nc", values[1000:] + 1, last)  # which has none of the baseline's own days
    assert run("whole.nc", "--resume")["days_kept"] == 0
    assert np.nanmin(stored("whole.nc")["trend"] - stored("b0.nc")["trend"]) > 0.1


def test_held_samples_are_read_once_and_give_the_same_bits(case, command, monkeypatch):
    def bytes_read(output):
        command(case[0], *JOB, "-o", output, "--report", "report.json")
        return json.loads(Path("report.json").read_text())["bytes_read"]

    once = bytes_read("held.nc")
    monkeypatch.setattr(holding, "choose_coding", lambda *_: None)
    assert bytes_read("again.nc") > 1.5 * once
    assert_same_bits(stored("held.nc"), stored("again.nc"))


def test_days_are_judged_as_their_detrended_values_would_be(case, command, tmp_path):
    path, values, times = case
    values, job = values[:, :1, :4], {"years": YEARS, "precision": "exact", "smooth": 3}
    rise = slopes_of(values, times) * (times - ORIGIN)[:, None, None]
    path = write_sst(tmp_path / "in.nc", values, FIRST)
    rest = write_sst(tmp_path / "rest.nc", values - rise, FIRST)
    found, expected = sstclim.anomaly(path, **job, detrend=True), sstclim.anomaly(rest, **job)
    for name in "anomaly", "excess", "category":
        assert_close(found[name].values, expected[name].values, 1e-9)
    found = sstclim.detect(path, **job, detrend=True, metrics="all").events
    expected = sstclim.detect(rest, **job, metrics="all").events
    assert len(expected["duration"]) > 10
    for name in "duration", "category", "intensity_cumulative", "intensity_max_relThresh":
        assert_close(found[name], expected[name], 1e-9)
    steps = (found["date_peak"] - np.datetime64("2000-11-20")).astype("m8[D]").astype(int)
    assert_close(found["intensity_max_abs"], values[steps, 0, found["cell"]], 1e-9)


@pytest.mark.parametrize("saved", ["b.nc", "days", "b.csv", "Climatology", "Dataset"])
def test_a_saved_baseline_judges_later_days_as_a_computed_one(case, command, saved):
    path, job = case[0], {"years": YEARS, "days": "01-01..01-10", "precision": "exact"}
    region = {"region": (140.25, 140.25 if saved == "b.csv" else 141, -10, -10)}
    baseline = sstclim.climatology(path, **job, **region, detrend=True, preset="hobday")
    if saved[0].islower():
        baseline.write(saved)
    given = {"Climatology": baseline, "Dataset": baseline.to_xarray()}.get(saved, saved)
    late = {"period": "2004-01-01..2004-01-10", "fields": ("anomaly", "excess"), **region}
    expected = sstclim.anomaly(path, years=YEARS, precision="exact", detrend=True, **late)
    found = sstclim.anomaly(path, climatology=given, **late)
    assert np.isfinite(expected["excess"]).any()
    assert found.equals(expected)


def test_a_report_does_not_deny_a_saved_trend(case, command):
    command("run", case[0], "--years", "2001-2002", "--detrend", "-o", "b.nc")
    command("detect", case[0], "--climatology", "b.nc", "--report", "r.json")
    settings = json.loads(Path("r.json").read_text())["settings"]
    assert settings["baseline"]["detrend"]
    assert settings["detrend"]


def test_the_engines_of_the_search_agree(case, command):
    for name, its in ("own", "cpu"), ("other", "numpy"):
        flags = *SEARCH, "--region", 140, 140.5, -10, -10, "--backend", its
        maps = "--yearly", f"{name}_yearly.nc", "--area", f"{name}.csv"
        command("detect", case[0], *flags, "--metrics", "all", "-o", f"{name}.nc", *maps)
        command("anomaly", case[0], *flags, "--period", 2003, "-o", f"{name}_daily.nc")
    for ending in ".nc", "_yearly.nc", "_daily.nc":
        assert_same(read_variables(f"own{ending}"), read_variables(f"other{ending}"))
    assert Path("own.csv").read_text() == Path("other.csv").read_text()


@pytest.mark.parametrize("precision", ["int16", "exact"])
def test_a_constant_cell_has_no_event_and_nor_has_a_straight_line(tmp_path, precision):
    values = np.full((DAYS, 1, 3), -1.7893)
    values[::17, 0, 1] = np.nan
    if precision == "exact":  # rounded, it would be a staircase
        values[:, 0, 2] = 0.3 * (times_of(archives.date_range(FIRST, DAYS)) - 1950)
    path = write_sst(tmp_path / "in.nc", values, FIRST)
    job = {"years": YEARS, "detrend": True, "precision": precision, "smooth": 1}
    assert sstclim.climatology(path, **job).trend[0, :2].tolist() == [0, 0]
    for cold in False, True:
        assert not len(sstclim.detect(path, **job, cold=cold).events["duration"])


def test_arrays_give_the_files_result(case):
    xarray = pytest.importorskip("xarray")
    pytest.importorskip("dask")
    job = {"years": YEARS, "days": "06-01..06-03", "detrend": True, "count": True}
    expected = sstclim.climatology(case[0], **job).to_xarray()
    with xarray.open_dataset(case[0]) as file:
        array = file["sst"].load()
    for source in array, array.chunk(lon=25):
        found = sstclim.climatology(source, **job)
        for name in "seas", "thresh", "count", "trend":
            assert found[name].dims == expected[name].dims
            assert_close(found[name].values, expected[name].values, 1e-9)


def test_validate_compares_trends(case, command):
    command(case[0], *WEEK, "-o", "b.nc")
    command(case[0], *WEEK, "-o", "days")
    assert "trend a decade" in command("validate", "b.nc", "days").stdout
    with netCDF4.Dataset("b.nc", "r+") as file:
        file["trend"][:] += 0.01
    assert "FAIL: trend: the RMSE is 0.1 a" in command("validate", "b.nc", "days", status=1).stdout
    command(case[0], *WEEK, "--no-detrend", "-o", "plain.nc")
    said = command("validate", "plain.nc", "days", "--max-rmse", 9, status=1).stdout
    assert "FAIL: days is detrended, and plain.nc is not." in said
    assert (
        "has no trend"
        in command("detect", case[0], "--climatology", "plain.nc", "--detrend", status=2).stderr
    )


def test_a_baseline_that_has_lost_a_part_is_not_misread(case):
    whole = sstclim.climatology(case[0], years=YEARS, detrend=True, preset="hobday").to_xarray()
    with pytest.raises(sstclim.InputError, match="has lost its trend"):
        sstclim.detect(case[0], climatology=whole.drop_vars("trend"))
    whole.attrs.clear()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sstclim.detect(case[0], climatology=whole)
    assert any("the trend is not used" in str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run --trend-years 2001-2003", "Add --detrend"),
        ("detect --years 2001-2002 --trend-years 2001-2003", "Add --detrend"),
        ("run --detrend --trend-years 1999-2003", "covers 2000-2004"),
        ("run --detrend --trend-years 2002", "needs 730 days, and the input has 365"),
        ("detect --detrend --threshold 20", "a fixed threshold is given"),
        ("detect --detrend --moving 2", "--moving and --detrend"),
        ("anomaly --detrend --years 2001-2002 --leave-one-out", "--leave-one-out and --detrend"),
        ("detect --climatology b.nc --detrend --trend-years 2001-2003", "shapes a new baseline"),
    ],
)
def test_contradictions_are_refused(case, command, arguments, cause):
    name, *flags = arguments.split()
    assert cause in command(name, case[0], *flags, status=2).stderr
    assert not list(Path().iterdir())


def test_a_plan_tells_of_the_fit(case, command, gpu):
    said = command("plan", case[0], *WEEK, "--backend", "gpu").stdout
    assert "fitted first, to 2000-2004" in said
    assert "stays on the host, because --detrend" in said
