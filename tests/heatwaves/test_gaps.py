"""Gaps, seasons and the record's ends. The mean is 10 and the threshold 11, unless computed."""

import shutil
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from heatwave_cases import read_table, read_variables, weather, write_baseline, write_sst

import sstclim

pytestmark = pytest.mark.filterwarnings("ignore::sstclim.SstclimWarning")


def days_from(first, last):
    return np.arange(first, np.datetime64(last) + 1, dtype="M8[D]")


def write_table(path, dates, values):
    cells = ("NA" if np.isnan(value) else value for value in values)
    Path(path).write_text("t,temp\n" + "".join(f"{d},{v}\n" for d, v in zip(dates, cells)))
    return path


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        (".#####.", [(0, 0)]),
        ("#####.", [(0, 1)]),
        (".#####", [(0, 2)]),
        ("#####", [(0, 3)]),
        (".?#####.?", [(0, 1)]),
        ("?.#####?.", [(0, 2)]),
        (".#####?.#####??#####.", [(3, 0)]),
        (".#####???#####.", [(0, 2), (0, 1)]),
        (".#####?##?.", [(0, 2)]),
        (".x#####x.", [(0, 3)]),
        (".#####x#####.", [(0, 0)]),
        ("." * 63 + "?#####.", [(0, 1)]),
    ],
)
def test_an_event_tells_its_missing_days_and_its_cut_ends(tmp_path, engine, days, expected):
    """On a day marked x the cell has a value but no threshold."""
    source = write_sst(tmp_path / "in.nc", [{".": 10, "?": np.nan}.get(day, 12) for day in days])
    thresh = np.full((366, 1, 1), 11.0)
    thresh[[at for at, day in enumerate(days) if day == "x"]] = np.nan
    saved = write_baseline(tmp_path / "b.nc", thresh=thresh)
    found = sstclim.detect(source, climatology=saved, backend=engine, yearly=True)
    assert list(zip(found.events["missing_days"], found.events["truncated"])) == expected
    assert found.yearly["valid_days"].item() == days.count(".") + days.count("#")


def test_an_event_cut_by_the_records_start_is_marked_in_the_last_column(command):
    write_table("part.csv", days_from("2011-02-20", "2011-03-01"), [13] * 6 + [10] * 4)
    command("detect", "part.csv", "--climatology", write_baseline("b.nc"), "-o", "e.csv")
    (event,) = read_table("e.csv")
    assert list(event.items())[-3:] == [
        ("category", "3"),
        ("missing_days", "0"),
        ("truncated", "1"),
    ]


def test_a_station_that_is_never_read_on_sundays_is_searched_on_all_days(command):
    dates = days_from("2001-01-01", "2004-12-31")
    values, is_read = (
        np.round(10 + np.sin(np.arange(len(dates)) / 9), 2),
        np.arange(len(dates)) % 7 < 6,
    )
    values[400:420] += 3
    write_table("na.csv", dates, np.where(is_read, values, np.nan))
    write_table("absent.csv", dates[is_read], values[is_read])
    assert "366 days" in command("absent.csv", "--preset", "hobday", "-o", "b.csv").stdout
    for name in "na", "absent":
        said = command("detect", f"{name}.csv", "--years", "2001-2004", "-o", f"{name}-events.csv")
        assert "Left out" not in said.stderr
        assert "14% of the searched cell-days lack a value (208 of 1,461)" in said.stderr
    assert read_table("absent-events.csv") == read_table("na-events.csv") != []
    padded = command("detect", "na.csv", "--years", "2001-2004", "--max-pad", 1)
    assert "lack a value" not in padded.stderr


def test_a_baseline_of_two_years_in_ten_is_told_and_empty_years_are_missing(command):
    dates = days_from("2001-01-01", "2010-12-31")
    values = np.where(dates >= np.datetime64("2009"), 10.0, np.nan)
    write_table("late.csv", dates, values)
    said = command("detect", "late.csv", "--years", "2001-2010", "--yearly", "y.nc").stderr
    assert "no value in 8 of the base years, from 2001 to 2008" in said
    assert "--min-samples 74" in said
    maps = {name: each.ravel() for name, each in read_variables("y.nc").items()}
    assert maps["valid_days"].tolist() == [0] * 8 + [365] * 2
    for name in "count", "days", "intensity_cumulative":
        np.testing.assert_array_equal(maps[name], [np.nan] * 8 + [0] * 2)


def test_a_summer_alone_is_searched_where_it_has_a_baseline(command, engine):
    dates = days_from("2001-06-01", "2006-08-31")
    is_summer = np.isin(dates.astype("M8[M]").astype(int) % 12, [5, 6, 7])
    is_hot = np.isin(dates, days_from("2006-07-10", "2006-07-20"))
    is_hot |= np.isin(dates, days_from("2006-08-05", "2006-08-25"))
    write_sst("in.nc", np.where(is_hot, 25.0, 20.0), (2001, 6, 1), skip=np.flatnonzero(~is_summer))
    outputs = "-o", "e.csv", "--yearly", "y.nc", "--categories", "c.nc", "--backend", engine
    said = command("detect", "in.nc", "--years", "2001-2005", *outputs).stderr
    assert f"Left out {len(dates) - 6 * 52:,} days" in said
    assert "01-01..06-20, 08-12..12-31" in said
    assert "lack a value" not in said
    events = [(e["date_start"], e["date_end"], e["truncated"]) for e in read_table("e.csv")]
    assert events == [("2006-07-10", "2006-07-20", "0"), ("2006-08-05", "2006-08-11", "2")]
    assert read_variables("y.nc")["valid_days"].ravel().tolist() == [52] * 6
    with netCDF4.Dataset("c.nc") as file:
        assert file["category"][:].count() == 6 * 52


def test_a_saved_season_leaves_out_the_other_days_or_is_refused(command):
    saved = write_baseline("winter.nc", length=90)
    said = command("detect", write_sst("in.nc", [12] * 100), "--climatology", saved).stderr
    assert "Left out 11 days for which winter.nc has no threshold: 03-31..04-10" in said
    assert read_variables("events.nc")["duration"].tolist() == [89]
    summer = write_sst("summer.nc", [12] * 100, (2001, 6, 1))
    refusal = command("detect", summer, "--climatology", saved, status=2).stderr
    assert "winter.nc has only 01-01..03-30" in refusal


def test_an_input_too_short_for_an_event_is_an_error(command):
    job = "detect", write_sst("in.nc", [12] * 4), "--climatology", write_baseline("b.nc")
    assert "too short for an event of 5 days" in command(*job, status=2).stderr
    assert not Path("events.nc").exists()
    assert "Wrote 1 heatwave" in command(*job, "--min-duration", 4).stdout


def test_a_computed_baseline_without_leap_day_searches_it_as_a_saved_one_does(tmp_path):
    source = write_sst(tmp_path / "in.nc", weather(731, 2, 3), (2003, 1, 1))
    sstclim.climatology(source, output=tmp_path / "b.nc")
    flags = {"categories": True, "min_duration": 1}
    saved = sstclim.detect(source, climatology=tmp_path / "b.nc", **flags)
    computed = sstclim.detect(source, years="2003-2004", preset="contest", **flags)
    np.testing.assert_array_equal(computed.categories, saved.categories)
    assert (computed.categories[365 + 59] >= 0).any()


@pytest.mark.parametrize(("missing", "is_told"), [(8, False), (9, True)])
def test_gaps_are_told_beyond_one_percent_of_the_searched_cell_days(
    command, engine, missing, is_told
):
    values = np.full((400, 1, 4), 10.0)
    values[:missing, 0, 0] = values[:, 0, 2] = np.nan
    saved = write_baseline("b.nc", thresh=[11, 11, np.nan, np.nan], shape=(1, 4))
    job = write_sst("in.nc", values), "--climatology", saved, "--backend", engine
    said = command("detect", *job).stderr
    assert ("1.1% of the searched cell-days lack a value (9 of 800)" in said) == is_told
    assert ("--max-pad" in said) == is_told


def test_valid_days_count_each_cells_values(tmp_path, engine):
    values = weather(1095, 3, 200, missing=0.3)
    values[365:730, 1] = np.nan
    land = np.isnan(values).all(axis=0)
    saved = write_baseline(tmp_path / "b.nc", thresh=np.where(land, np.nan, 11), shape=land.shape)
    source = write_sst(tmp_path / "in.nc", values)
    maps = sstclim.detect(source, climatology=saved, yearly=True, backend=engine).yearly
    expected = np.isfinite(values).reshape(3, 365, *land.shape).sum(axis=1)
    np.testing.assert_array_equal(maps["valid_days"], np.where(land, np.nan, expected))
    np.testing.assert_array_equal(np.isnan(maps["days"]), expected == 0)


def test_a_table_of_the_first_release_is_replaced_as_our_own(command):
    shutil.copyfile(Path(__file__).parents[1] / "formats/1/events.csv", "e.csv")
    job = write_sst("in.nc", [12] * 5), "--climatology", write_baseline("b.nc"), "-o", "e.csv"
    for _ in range(2):
        command("detect", *job)
    assert read_table("e.csv")[0]["truncated"] == "3"
