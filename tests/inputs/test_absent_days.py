"""A day without a value is the same thing whether it is absent, NA or all fill."""

import json
import os
import warnings
from pathlib import Path

import numpy as np
import pytest
from archives import (
    FORMS,
    date_range,
    grid_axes,
    sample_field,
    time_axis,
    write_contest,
    write_file,
    write_series,
)
from heatwave_cases import assert_same, read_variables, weather, write_sst

import sstclim
from sstclim.inputs import census
from sstclim.inputs.archive import scan

DAYS = 4 * 365 + 1
DATES = date_range((2001, 1, 1), DAYS)


def removed_days(kind, random):
    """The record's first and last days stay, since its time stamps say how far it reaches."""
    day, year = np.arange(DAYS), np.array([date.year for date in DATES])
    month = np.array([date.month for date in DATES])
    removed = {
        "scattered": random.random(DAYS) < random.uniform(0.02, 0.5),
        "weekly": day % 7 == random.integers(7),
        "a year": year == random.integers(2002, 2004),
        "a season": (month - random.integers(12)) % 12 < 4,
        "a date": np.array([(date.month, date.day) == (7, 9) for date in DATES]),
        "a stretch": abs(day - random.integers(DAYS)) < 300,
    }[kind] | (random.random(DAYS) < 0.003)
    removed[[0, -1]] = False
    return removed


def write_three_ways(values, removed, is_series):
    """Gives the input's name, which is the same in each of the folders absent, na and fill."""
    blank = np.where(removed[:, None, None], np.nan, values)
    if not is_series:
        storage = {"zlib": True, "chunksizes": (50, 2, 2)}
        write_sst("absent/in.nc", values, skip=np.flatnonzero(removed), **storage)
        write_sst("na/in.nc", blank)
        filled = np.nan_to_num(blank, nan=-99)
        write_series("fill/in.nc", filled, DATES, {"_FillValue": -99.0}, storage)
        return "in.nc"
    for folder, mark in ("absent", None), ("na", "NA"), ("fill", ""):
        cells = (mark if np.isnan(value) else value for value in blank[:, 0, 0])
        rows = (f"{str(d)[:10]},{cell}\n" for d, cell in zip(DATES, cells) if cell is not None)
        os.mkdir(folder)
        Path(folder, "in.csv").write_text("t,temp\n" + "".join(rows))
    return "in.csv"


@pytest.mark.parametrize(
    ("seed", "kind"),
    list(enumerate(2 * ["scattered", "weekly", "a year", "a season", "a date", "a stretch"])),
)
def test_removed_days_give_equal_results_and_warnings(command, tmp_path, monkeypatch, seed, kind):
    random = np.random.default_rng(seed)
    values, removed = weather(DAYS, 2, 3, seed), removed_days(kind, random)
    values[:, 0, 0] = np.nan_to_num(values[:, 0, 0], nan=10)
    name = write_three_ways(values, removed, is_series=seed < 6)
    years, pad = ("--years", "2001-2004"), ("--max-pad", random.choice([0, 0, 2]))
    outcomes = []
    for folder in "absent", "na", "fill":
        monkeypatch.chdir(tmp_path / folder)
        said = [
            command(name, *pad, "--count", "-o", "b.nc", "--report", "b.json"),
            command("detect", name, *years, *pad, "--yearly", "y.nc", "--report", "e.json"),
            command(name, "--strict", "-o", "strict.nc", status=2),
            command("detect", name, *years, "--strict", "-o", "strict.nc", status=2),
        ]
        assert not Path("strict.nc").exists()
        files = {path: read_variables(path) for path in ("b.nc", "events.nc", "y.nc")}
        told = [json.loads(Path(f"{each}.json").read_text())["missing_days"] for each in "be"]
        outcomes.append(([each.stderr for each in said], told, files))

    for said, told, files in outcomes[1:]:
        assert (said, told) == outcomes[0][:2]
        for path, variables in files.items():
            assert_same(variables, outcomes[0][2][path])
    assert told[1] == [str(date)[:10] for date in np.compress(removed, DATES)]
    assert f"{removed.sum()} days are absent" in said[1]


def test_empty_days_at_the_ends_choose_the_years_as_absent_ones_do(command):
    values = weather(DAYS, 2, 2, missing=0)
    values[:400] = values[-3:] = np.nan
    empty = command(write_sst("empty.nc", values), "-o", "a.nc")
    absent = command(write_sst("cut.nc", values[400:-3], (2002, 2, 5)), "-o", "b.nc")
    assert "Base period 2003-2003, 365 days" in empty.stdout
    assert empty.stderr == absent.stderr == ""
    assert_same(read_variables("a.nc"), read_variables("b.nc"))


@pytest.mark.parametrize("is_absent", [False, True])
def test_a_base_year_without_values_is_a_warning_only_inside_the_record(command, is_absent):
    values = np.full(DAYS, 10.0)
    values[365:730] = np.nan
    source = write_sst("in.nc", values, skip=range(365, 730) if is_absent else ())
    for verb in "run", "detect":
        said = command(verb, source, "--years", "2001-2004", "-o", f"{verb}.nc").stderr
        assert "no value in 2002, so the baseline of 2001-2004 rests on 3 years" in said
        refusal = command(verb, source, "--years", "2000-2004", status=2).stderr
        assert "no day in 2000" in refusal
    refusal = command(source, "--years", "2002", "--days", "06-01..06-02", status=2).stderr
    assert "none of the days" in refusal


@pytest.mark.parametrize("form", FORMS)
def test_an_all_fill_day_is_found_in_every_form(form, tmp_path):
    values = sample_field(6)
    values[2] = values[4] = np.nan
    values[4, -1, 0] = 12  # as far from the middle as can be
    FORMS[form].write(tmp_path, values, DATES[:6])
    with scan([str(tmp_path)]) as archive:
        assert census.empty_days(archive, archive.days) == {archive.days[2]}


@pytest.mark.parametrize(
    "storage",
    [
        {"contiguous": True},
        {"chunksizes": (1, 7, 50)},
        {"zlib": True, "chunksizes": (4, 33, 20)},
        {"zlib": True, "chunksizes": (1, 90, 500), "complevel": 1},
        {"compression": "zstd", "chunksizes": (2, 9, 500)},
    ],
)
def test_one_value_anywhere_makes_a_day(tmp_path, storage):
    random = np.random.default_rng(0)
    values = np.full((12, 90, 500), -99.0)
    values[0] = random.normal(10, 1, values[0].shape)
    values[1, :, :100] = np.nan  # land may have another mark than cloud
    places = [(0, 0), (0, -1), (-1, 0), (-1, -1), *random.integers(0, (90, 500), (5, 2))]
    for day, (row, col) in enumerate(places, 2):
        values[day, row, col] = 10
    write_series(tmp_path / "in.nc", values, DATES[:12], {"_FillValue": -99.0}, storage)
    with scan([str(tmp_path)], threads=2) as archive:
        assert census.empty_days(archive, archive.days) == {archive.days[1], archive.days[11]}


def test_a_day_whose_values_are_all_flagged_away_is_absent(command):
    values = np.random.default_rng(0).normal(10, 1, (3, 60, 70))
    flags = np.full(values.shape, 4, "i1")
    flags[0] = flags[2, -1, 0] = 1
    dims, storage = ("time", "lat", "lon"), {"zlib": True, "chunksizes": (1, 60, 70)}
    variables = {
        **time_axis(DATES[:3], "days since 2001-01-01"),
        **grid_axes(values),
        "sst": (dims, values, {"units": "degC", "ancillary_variables": "qc"}, storage),
        "qc": (dims, flags, {"flag_values": np.int8([1, 4]), "flag_meanings": "good bad"}),
    }
    job = write_file("in.nc", variables), "--window", 1, "--keep-flags", 1, "--strict"
    assert "1 day is absent from the input: 2001-01-02" in command(*job, status=2).stderr


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
@pytest.mark.parametrize("verb", ["run", "detect"])
def test_days_that_a_loop_has_seen_are_not_read_again(command, monkeypatch, gpu, verb, backend):
    values = weather(DAYS, 3, 4)
    values[500] = np.nan
    source = write_sst("in.nc", values, packed=True, zlib=True, chunksizes=(100, 3, 4))
    command(source, "-o", "b.nc", "--preset", "hobday")
    read, asked = census._read, []
    monkeypatch.setattr(census, "_read", lambda *given: asked.extend(given[1]) or read(*given))
    flags = {"run": ("--years", "2001-2004", "--days", "all"), "detect": ("--climatology", "b.nc")}
    said = command(verb, source, *flags[verb], "-o", "out.nc", "--backend", backend).stderr
    assert "1 day is absent from the input: 2002-05-16" in said
    assert len(asked) <= 2


def test_a_day_is_judged_by_all_cells_whatever_the_region_or_shard(command):
    values = np.full((DAYS, 2, 2), 10.0)
    values[100, 0] = values[200] = np.nan
    source, row = write_sst("in.nc", values), ("--region", 140, 141, -10, -10)
    for job in ("run", *row), ("detect", "--shard", "0/2"), ("detect", "--shard", "1/2"):
        said = command(job[0], source, *job[1:], "--years", "2001-2004").stderr
        assert "1 day is absent from the input: 2001-07-20" in said


def test_shards_and_a_resumed_run_agree_on_an_empty_season(command):
    values = weather(DAYS, 2, 2)
    values[[date.month not in (6, 7) for date in DATES]] = np.nan
    values[530] = np.nan
    job = write_sst("in.nc", values), "--years", "2001-2004"
    whole = command(*job, "-o", "whole.nc")
    assert "51 days (06-06..07-26)" in whole.stdout
    assert command(*job, "-o", "whole.nc", "--resume").stderr == whole.stderr
    assert "2002-06-15" in command("plan", *job).stdout
    for shard in range(3):
        command(*job, "-o", "parts.nc", "--shard", f"{shard}/3", "--report", "r.json")
    assert_same(read_variables("parts.nc"), read_variables("whole.nc"))
    assert json.loads(Path("r.json").read_text())["missing_days"] == ["2002-06-15"]


def test_a_bad_file_that_no_result_needs_does_not_matter(command):
    paths = write_contest("in", sample_field(20), date_range((1991, 6, 1), 20))
    os.truncate(paths[-1], 100)
    assert not command("in", "--days", "06-06..06-07", "-o", "b.nc").stderr


def test_an_array_with_empty_days_equals_one_without_them(tmp_path):
    xarray = pytest.importorskip("xarray")
    values = weather(DAYS, 2, 2)
    values[[date.month == 3 for date in DATES]] = values[900] = np.nan
    full = xarray.load_dataset(write_sst(tmp_path / "in.nc", values)).sst
    for function in sstclim.climatology, sstclim.detect:
        outcomes = []
        for array in full, full.dropna("time", how="all"):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                result = function(array, years="2001-2004")
            outcomes.append((result, [str(each.message) for each in caught]))
        xarray.testing.assert_equal(outcomes[0][0], outcomes[1][0])
        assert outcomes[0][1] == outcomes[1][1]
        assert any("125 days are absent" in message for message in outcomes[0][1])
        for array in full, full.chunk(time=500):
            with pytest.raises(sstclim.InputError, match="125 days are absent"):
                function(array, years="2001-2004", strict=True)
