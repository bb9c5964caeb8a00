"""--max-pad, against inputs whose gaps NumPy has filled."""

import json
from pathlib import Path

import faults
import numpy as np
import pytest
from archives import date_range, write_contest
from heatwave_cases import assert_same, read_variables, weather, write_baseline, write_sst
from oracle import assert_close, padded, result

import sstclim

pytestmark = pytest.mark.filterwarnings("ignore::sstclim.SstclimWarning")
DAYS = 3 * 365 + 60  # from 1 December 2002, so with a leap day


def gappy(seed, longest, rows=3, cols=50):
    """Gaps of about the longest that is filled, also at the record's ends."""
    random = np.random.default_rng(seed)
    values = weather(DAYS, rows, cols, seed, missing=0.02)
    for series in values.reshape(DAYS, -1).T:
        for start in 0, DAYS - longest, *random.integers(DAYS, size=max(40 // longest, 2)):
            series[start : start + longest + random.integers(-1, 2)] = np.nan
    return values


@pytest.mark.parametrize(
    ("longest", "flags"),
    [
        (1, ()),
        (3, ("--preset", "hobday")),
        (3, ("--days", "02-20..03-09", "--years", "2004-2005", "--backend", "numpy")),
        (12, ("--days", "12-20..01-09", "--window", 1)),
        (80, ()),
    ],
)
def test_a_baseline_is_that_of_the_filled_input(command, monkeypatch, longest, flags):
    values, first = gappy(longest, longest), (2002, 12, 1)
    values[700] = np.nan
    source = write_sst("gaps.nc", values, first, skip=[700])
    job = *flags, "--count", "--precision", "exact"
    command(write_sst("filled.nc", padded(values, longest), first), *job, "-o", "expected.nc")
    command(source, *job, "--max-pad", longest, "-o", "whole.nc")
    assert_close(result("whole.nc")[1], result("expected.nc")[1], 1e-9)

    faults.cut_into(monkeypatch.setattr, 2, 45)
    for shard in range(3):
        command(source, *job, "--max-pad", longest, "-o", "parts.nc", "--shard", f"{shard}/3")
    assert_same(read_variables("parts.nc"), read_variables("whole.nc"))


@pytest.mark.parametrize("longest", [2, 9999])
def test_events_are_those_of_the_filled_input(tmp_path, longest):
    values = gappy(0, min(longest, 100), cols=4)
    job = {"years": "2001-2003", "precision": "exact", "yearly": True}
    expected = sstclim.detect(write_sst(tmp_path / "filled.nc", padded(values, longest)), **job)
    found = sstclim.detect(write_sst(tmp_path / "gaps.nc", values), **job, max_pad=longest)
    for name in "duration", "missing_days", "truncated", "intensity_cumulative":
        assert_close(found.events[name], expected.events[name], 1e-9)
    for name in "days", "valid_days":
        np.testing.assert_array_equal(found.yearly[name], expected.yearly[name])


def test_a_short_gap_is_a_line_and_a_long_one_stays_whole(tmp_path):
    nan = np.nan
    source = write_sst(tmp_path / "in.nc", [nan, nan, 1, nan, nan, 4, nan, nan, nan, 8, nan])
    found = sstclim.climatology(source, window=1, days="01-01..01-12", max_pad=2).seas.ravel()
    assert_close(found, [1, 1, 1, 2, 3, 4, nan, nan, nan, 8, 8, nan], 1e-9)
    default = sstclim.climatology(source, window=1, max_pad=2)
    assert default.day.tolist() == [1, 2, 3, 4, 5, 6, 10, 11]


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_packed_values_are_filled_more_finely_than_they_are_packed(command, gpu, backend):
    values = gappy(1, 2)
    source = write_sst("in.nc", values, packed=True, zlib=True, chunksizes=(30, 3, 50))
    job = "--window", 1, "--years", 2002, "--max-pad", 2, "--backend", backend
    command(source, *job, "-o", "b.nc")
    assert_close(result("b.nc")[1][0], padded(values, 2)[365:730], 0.00101)


def test_a_saved_baseline_serves_a_padded_search(command):
    write_sst("in.nc", [10, 12, 12, np.nan, 13, 13, 10], packed=True)
    command("detect", "in.nc", "--climatology", write_baseline("b.nc"), "--max-pad", 1)
    event = read_variables("events.nc")
    assert (event["duration"], event["intensity_cumulative"], event["missing_days"]) == (5, 12.5, 0)


def test_an_array_is_padded_as_its_file_is(tmp_path):
    xarray = pytest.importorskip("xarray")
    source = write_sst(tmp_path / "in.nc", gappy(2, 3, cols=4))
    job = {"years": "2002-2003", "days": "06-01..06-09", "max_pad": 3}
    expected, array = sstclim.climatology(source, **job), xarray.load_dataset(source).sst
    for each in array, array.chunk(time=100, lat=2):
        np.testing.assert_array_equal(sstclim.climatology(each, **job).thresh, expected.thresh)


def test_resume_notices_the_flag_and_the_files_at_a_gaps_end(command):
    dates, values = date_range((1991, 6, 1), 5), np.array([10, np.nan, np.nan, 13, 13])
    write_contest("in", values[:, None, None], dates)
    job = "in", "--window", 1, "--days", "06-01..06-02", "-o", "b.nc", "--resume"

    def second_day(*flags):
        command(*job, *flags, "--report", "r.json")
        return read_variables("b.nc")["seas"][1].item()

    assert np.isnan(second_day())
    assert second_day("--max-pad", 2) == 11
    assert json.loads(Path("r.json").read_text())["settings"]["max_pad"] == 2
    write_contest("in", np.full((1, 1, 1), 16.0), dates[3:4])
    assert second_day("--max-pad", 2) == 12
