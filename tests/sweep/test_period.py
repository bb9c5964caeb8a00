"""`--period` gives the same days of a whole run, and reads little else."""

import datetime
import json
import os
from pathlib import Path

import numpy as np
import pytest
from heatwave_cases import (
    assert_same,
    read_table,
    read_variables,
    weather,
    write_baseline,
    write_sst,
)
from numpy.testing import assert_array_equal

import sstclim
from sstclim.config import values

pytestmark = pytest.mark.filterwarnings("ignore::sstclim.SstclimWarning")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2016", "2016"),
        (2016, "2016"),
        (" 2010 \u2013 2012", "2010..2012"),
        ((2010, 2012), "2010..2012"),
        (range(2010, 2013), "2010..2012"),
        ("2010-10-01..2011-06-30", "2010-10-01..2011-06-30"),
        ("2010/10/1 to 20110630", "2010-10-01..2011-06-30"),
        ("2010-10..2010", "2010-10..2010"),
        ("..2011", "..2011"),
        ("2011-03-05..", "2011-03-05.."),
        (slice(None, "2011-03"), "..2011-03"),
        ((datetime.datetime(2011, 3, 5, 12), None), "2011-03-05.."),
        (np.datetime64("2011-03-05T12", "ns"), "2011-03-05"),
        ("Last", "last"),
        ("0000-0005", "0000..0005"),
    ],
)
def test_a_period_is_read_as_people_write_it(typed, meant):
    assert str(values.period(values.plain(typed))) == meant


@pytest.mark.parametrize(
    "typed", ["2015-16", "2012-2010", "..", "", "01/02/2011", "06-01..08-31", (1, 2, 3)]
)
def test_what_is_no_period_is_refused(typed):
    with pytest.raises(ValueError, match="Write"):
        values.period(typed)


@pytest.mark.parametrize(
    ("period", "cause"),
    [
        ("1999", "1999 lies outside the input, which runs from 2001-01-01 to 2001-03-01"),
        ("2001-03-02..", "lies outside the input"),
        ("0000-2001", "the standard calendar has no year 0"),
        ("2001-02-29", "the standard calendar has no 2001-02-29"),
        ("2001-01-11..2001-01-12", "none of the days asked for (2001-01-11 to 2001-01-12)"),
    ],
)
def test_a_period_outside_the_record_is_an_error(command, period, cause):
    write_sst("sst.nc", np.full(60, 10.0), skip=[10, 11]), write_baseline("base.nc")
    said = command("detect", "sst.nc", "--climatology", "base.nc", "--period", period, status=2)
    assert cause in said.stderr
    assert sorted(os.listdir()) == ["base.nc", "sst.nc"]


def test_one_day_of_one_series_is_announced_as_such(command):
    write_sst("sst.nc", np.full(60, 10.0)), write_baseline("base.nc")
    said = command("anomaly", "sst.nc", "--climatology", "base.nc", "--period", "last").stdout
    assert said.startswith("Comparing 2001-03-01, one series of sst")
    assert "1 x 1" not in command("plan", "sst.nc").stdout + command("run", "sst.nc").stdout


def test_a_period_that_the_record_has_in_part_is_told_of(command):
    write_sst("sst.nc", np.full(60, 10.0)), write_baseline("base.nc")
    flags = "--climatology", "base.nc", "--period", "2001", "--report", "report.json"
    assert (
        "the input has only 2001-01-01 to 2001-03-01" in command("detect", "sst.nc", *flags).stderr
    )
    assert json.loads(Path("report.json").read_text())["last_day"] == "2001-03-01"


@pytest.mark.parametrize("seed", range(12))
def test_detect_gives_the_same_days_of_a_whole_run(tmp_path, seed):
    random = np.random.default_rng(seed)
    temps, sign = weather(900, 3, 4, seed, missing=0.02), (-1 if seed % 3 == 0 else 1)
    for _ in range(2):  # events that are far longer than any margin
        start, (row, col) = random.integers(900), random.integers(3, size=2)
        temps[start : start + random.integers(400), row, col] += 5 * sign
    source = write_sst(tmp_path / "sst.nc", temps, (2003, 11, 1), skip=[200, 201], packed=seed & 1)
    seas = np.round(random.normal(10, 0.1, (366, 3, 4)), 2)
    flags = {
        "climatology": write_baseline(tmp_path / "base.nc", seas, seas + sign * 0.3, (3, 4)),
        "cold": sign < 0,
        "min_duration": int(random.integers(1, 8)),
        "max_gap": int(random.integers(6)),
        "max_pad": 3 if seed % 4 == 1 else 0,
        "categories": True,
        "area": True,
    }
    if seed % 4 == 2:
        flags.update(climatology=None, years=(2004, 2005))
    whole = sstclim.detect(source, yearly=True, **flags)
    for length in 1, 3, 40, 400:
        first = int(random.choice([0, 900 - length, *random.integers(202, 500, 4)]))
        days, backend = whole.time[first : first + length], "numpy" if length == 40 else "cpu"
        yearly = bool(random.integers(2))
        part = sstclim.detect(
            source, period=(days[0], days[-1]), yearly=yearly, backend=backend, **flags
        )
        inside = (whole.events["date_start"] <= days[-1]) & (whole.events["date_end"] >= days[0])
        assert_same(part.events, {name: each[inside] for name, each in whole.events.items()})
        assert_array_equal(part.time, days)
        assert_array_equal(part.categories, whole.categories[first : first + length])
        assert_same(part.area, {k: each[first : first + length] for k, each in whole.area.items()})
        years = np.isin(whole.year, days.astype("M8[Y]").astype(int) + 1970)
        assert_array_equal(part.year, whole.year[years])
        if yearly:
            assert_same(part.yearly, {name: each[years] for name, each in whole.yearly.items()})


def test_a_period_within_one_chunk_is_not_said_to_lack_memory(command):
    write_sst("sst.nc", weather(60, 2, 2), zlib=True, chunksizes=(60, 2, 2))
    assert "inflated" not in command("extract", "sst.nc", "--period", "2001-01-05").stdout


def test_shards_that_need_different_days_join_to_one_result(command):
    temps = weather(500, 3, 2, missing=0)
    temps[30:420, 0, 0] = 15
    write_sst("sst.nc", temps), write_baseline("base.nc", 10, 10.5, (3, 2))
    flags = "detect", "sst.nc", "--climatology", "base.nc", "--period", "2001-09"
    command(*flags, "-o", "one.nc", "--categories", "days.nc")
    command(*flags, "-o", "one.csv")
    for index in range(3):
        command(*flags, "-o", "joined.nc", "--categories", "maps.nc", "--shard", f"{index}/3")
    assert_same(read_variables("joined.nc"), read_variables("one.nc"))
    assert_same(read_variables("maps.nc"), read_variables("days.nc"))
    assert read_variables("maps.nc")["time"].tolist() == list(range(243, 273))
    longest = read_table("one.csv")[0]
    assert longest["date_start"] <= "2001-01-31"
    assert longest["date_end"] >= "2002-02-24"
