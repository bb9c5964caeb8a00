"""Baselines in which each year has its own base years: --moving, --centred and --leave-one-out."""

import json
from pathlib import Path

import numpy as np
import oracle
import pytest
from archives import date_range
from heatwave_cases import assert_same, read_table, read_variables, weather, write_sst

from sstclim.heatwaves.engines import events_of, judge_days
from sstclim.heatwaves.search import Rule

CALENDARS = ["standard", "noleap", "360_day", "all_leap", "julian"]
# The record runs from the autumn of 2000 to the spring of 2007.
FIRST, DAYS = (2000, 10, 1), 2400
# The first of the three base years that judge each year.
TRAILING = dict(enumerate([2001, 2001, 2001, 2001, 2001, 2002, 2003, 2004], 2000))
CENTRED = dict(enumerate([2001, 2001, 2001, 2002, 2003, 2004, 2004, 2004], 2000))


def record(seed=0, calendar="standard", cols=3, **storage):
    values = weather(DAYS, 1, cols, seed, missing=0.02) + np.arange(DAYS)[:, None, None] // 20 / 100
    values[:, 0, 0] = np.round(10 + np.sin(np.arange(DAYS) / 7), 2)  # never land
    write_sst("sst.nc", values, FIRST, calendar, **storage)
    return values, date_range(FIRST, DAYS, calendar)


def departures(command, *flags):
    command("anomaly", "sst.nc", *flags, "--fields", "anomaly", "excess", "-o", "a.nc")
    found = read_variables("a.nc")
    return np.stack([found["anomaly"], found["excess"]])


@pytest.mark.parametrize("seed", range(6))
def test_a_years_moving_baseline_is_that_of_its_years_bit_for_bit(command, seed):
    _, dates = record(seed, CALENDARS[seed % 5], packed=seed % 2 == 0)
    flags = [
        (),
        ("--precision", "exact"),
        ("--preset", "contest", "--max-pad", 2),
        ("--days", "11-20..03-10", "--window", 5),
        ("--cold", "--min-samples", 33),
        ("--preset", "contest", "--precision", "exact", "--smooth", 5),
    ][seed]
    firsts, centred = (CENTRED, ["--centred"]) if seed % 3 == 1 else (TRAILING, [])
    found = departures(command, "--moving", 3, *centred, *flags)
    for first in set(firsts.values()):
        judged = [firsts[date.year] == first for date in dates]
        expected = departures(command, "--years", f"{first}-{first + 2}", *flags)
        assert np.isfinite(expected[:, judged]).any()
        assert found[:, judged].tobytes() == expected[:, judged].tobytes()


def plain_baseline(values, dates, years):
    """Gives the mean and threshold on every date, from the windows of a list of years."""
    days = sorted({(date.month, date.day) for date in dates})
    steps = {(date.year, date.month, date.day): step for step, date in enumerate(dates)}
    windows = [[steps[(year, *day)] + at for year in years for at in range(-2, 3)] for day in days]
    fields = oracle.describe(values[np.transpose(windows)])[:2]
    return fields[:, [days.index((date.month, date.day)) for date in dates]]


@pytest.mark.parametrize("calendar", ["noleap", "360_day"])
def test_each_base_year_is_judged_by_the_others(command, calendar):
    values, dates = record(7, calendar)
    flags = "--years", "2002-2005", "--leave-one-out", "--preset", "contest", "--window", 5
    flags += "--precision", "exact"
    baseline = np.empty((2, *values.shape))
    for year in range(2000, 2008):
        judged = [date.year == year for date in dates]
        others = [each for each in range(2002, 2006) if each != year]
        baseline[:, judged] = plain_baseline(values, dates, others)[:, judged]
    oracle.assert_close(departures(command, *flags), values - baseline, 1e-9)

    command("detect", "sst.nc", *flags, "-o", "e.nc", "--report", "r.json")
    rule = Rule(1, 1e-9, 0, 5, 2)
    events, _ = events_of(judge_days(values[:, 0, 0], *baseline[:, :, 0, 0], rule), rule)
    found = read_variables("e.nc")
    assert len(events) > 3
    assert found["date_start"][found["lon"] == 140].tolist() == events["start"].tolist()
    made_with = json.loads(Path("r.json").read_text())["settings"]["baseline"]
    assert (made_with["years"], made_with["leave_one_out"]) == ([2002, 2005], True)


def search(command, *flags):
    outputs = "-o", "e.nc", "--yearly", "y.nc", "--categories", "c.nc", "--area", "area.csv"
    said = command("detect", "sst.nc", "--moving", 3, *outputs, *flags).stdout
    return said, [*map(read_variables, ("e.nc", "y.nc", "c.nc")), read_table("area.csv")]


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_pieces_and_engines_change_no_bit(command, monkeypatch, gpu, backend):
    record(1, cols=150, packed=True, zlib=True, chunksizes=(1, 1, 150))
    said, expected = search(command, "--days", "12-20..01-20", "--smooth", 3)
    assert "against P90 of the trailing 3-year moving baseline" in said
    monkeypatch.setattr("sstclim.sweep.schedule._PIECE_CELLS_A_THREAD", 1)
    _, found = search(command, "--days", "12-20..01-20", "--smooth", 3, "--backend", backend)
    assert len(found[0]["date_start"]) > 100
    for one, other in zip(found[:3], expected):
        assert_same(one, other)
    assert found[3] == expected[3]


def test_a_whole_years_rows_go_to_a_device_together_and_change_no_bit(command, gpu):
    record(1, cols=300, packed=True)
    expected = departures(command, "--moving", 3, "--backend", "cpu")
    assert departures(command, "--moving", 3, "--backend", "gpu").tobytes() == expected.tobytes()


def test_the_numpy_engines_agree_and_a_period_is_part_of_the_whole(command):
    record(2)
    flags = "--moving", 3, "--precision", "exact", "--days", "02-20..03-10", "--smooth", 3
    whole = departures(command, *flags)
    oracle.assert_close(departures(command, *flags, "--backend", "numpy"), whole, 1e-9)
    last = departures(command, *flags, "--period", "2007")
    assert np.isfinite(last).any()
    assert last.tobytes() == whole[:, -last.shape[1] :].tobytes()


def write_series(path, values, dates, is_kept, lacking=None):
    """The other days are absent, or else have the text `lacking`."""
    cells = [each if kept else lacking for each, kept in zip(values[:, 0, 0], is_kept)]
    rows = [f"{str(date)[:10]},{cell}\n" for date, cell in zip(dates, cells) if cell is not None]
    Path(path).write_text("".join(["t,temp\n", *rows]))


def excess(command, *flags):
    said = command("anomaly", "sst.csv", *flags, "--fields", "excess", "-o", "a.csv").stderr
    rows = [line.split(",") for line in Path("a.csv").read_text().splitlines()[1:]]
    return said, {date: value for date, value in rows if value not in ("", "NA")}


def of_year(found, year):
    return {date: value for date, value in found.items() if date.startswith(str(year))}


def test_a_gap_in_the_only_base_year_costs_the_next_year_the_days_around_it(command):
    values, dates = record()
    write_series("sst.csv", values, dates, [str(date)[:10] != "2003-07-21" for date in dates])
    said, found = excess(command, "--moving", 1)
    assert "Left out 41 days in 2004 for which" in said  # 5 for the window and 15 for smoothing
    assert "no threshold: 07-01..08-10" in said
    assert len(of_year(found, 2004)) == 366 - 41
    said, fixed = excess(command, "--years", "2003-2003")
    assert of_year(found, 2004) == of_year(fixed, 2004)
    assert "days for which" in said
    assert len(of_year(excess(command, "--moving", 1, "--max-pad", 1)[1], 2004)) == 366


@pytest.mark.parametrize("lacking", [None, "NA"])
def test_the_first_and_last_of_an_archive_of_summers_are_base_years(command, lacking):
    values, dates = record()
    write_series("sst.csv", values, dates, [5 <= date.month <= 9 for date in dates], lacking)
    for flags, year, years in [((), 2004, "2001-2003"), (("--centred",), 2005, "2004-2006")]:
        found = of_year(excess(command, "--moving", 3, *flags)[1], year)
        assert len(found) == 153 - 2 * 20
        assert found == of_year(excess(command, "--years", years)[1], year)
    assert "holds 6 whole years" in command("detect", "sst.csv", "--moving", 7, status=2).stderr


@pytest.mark.parametrize("lacking", [None, "NA"])
def test_a_first_year_whose_values_begin_late_is_no_base_year(command, lacking):
    values, dates = record()
    write_series("sst.csv", values, dates, [str(date) >= "2001-03" for date in dates], lacking)
    found = of_year(excess(command, "--moving", 2)[1], 2003)
    assert found == of_year(excess(command, "--years", "2002-2003")[1], 2003) != {}


def test_a_year_without_values_and_a_thin_baseline_are_told(command):
    values, dates = record(3)
    values[[date.year in (2003, 2004) for date in dates]] = np.nan
    write_sst("sst.nc", values, FIRST)
    said = command("detect", "sst.nc", "--moving", 3).stderr
    assert "no value in 2003, 2004, so some years' baselines rest on fewer years" in said
    assert "In the thinnest baseline, that of 2002-2004, 100% of the cells" in said
    assert "--years" not in said  # which --moving would refuse


@pytest.mark.parametrize("season", [(), ("--days", "06-01..08-31")])
@pytest.mark.parametrize(
    ("empty", "unjudged"), [((2003, 2004), [2005]), ((2001, 2002), [2000, 2001, 2002, 2003])]
)
def test_a_break_as_long_as_the_baseline_costs_only_the_years_that_it_judges(
    command, empty, unjudged, season
):
    values, dates = record(3)
    values[[date.year in empty for date in dates]] = np.nan
    write_sst("sst.nc", values, FIRST)
    said = command("detect", "sst.nc", "--moving", 2, *season).stderr
    assert f"No day of {', '.join(map(str, unjudged))} has a baseline" in said
    found = departures(command, "--moving", 2, *season)
    assert np.isnan(found[:, [date.year in unjudged for date in dates]]).all()
    judged = [date.year == 2006 for date in dates]
    expected = departures(command, "--years", "2004-2005", *season)[:, judged]
    assert np.isfinite(expected).any()
    assert found[:, judged].tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--moving 7", "holds 6 whole years, and --moving 7 needs 7. Add years, or lower"),
        ("--moving 7 --centred", "lower --moving to 5 or less"),
        ("--moving 4 --centred", "Pass --moving 5"),
        ("--years 2001-2003 --centred", "Add --moving"),
        ("--moving 3 --years 2001-2003", "--moving and --years each choose"),
        ("--moving 3 --leave-one-out", "--moving and --leave-one-out each choose"),
        ("--moving 3 --level all --depth 10", "--depth: --level chooses a level too"),
        ("--moving 3 --climatology b.nc", "a saved climatology is named too"),
        ("--moving 3 --threshold 20", "a fixed threshold is given too"),
        ("--leave-one-out", "needs two base years or more"),
        ("--leave-one-out --years 2002-2002", "needs two base years or more"),
        ("--leave-one-out --years 1990-2002", "has no day in"),
    ],
)
def test_settings_that_cannot_hold_are_refused(command, flags, cause):
    write_sst("sst.nc", np.full(DAYS, 10), FIRST)
    assert cause in command("detect", "sst.nc", *flags.split(), status=2).stderr
    assert not Path("events.nc").exists()


@pytest.mark.parametrize(
    ("saved", "flags", "used"),
    [
        ("years: 2001-2003\nmoving: 2", "", "trailing 2-year moving baseline"),
        ("moving: 3\ncentred: true", "--years 2001-2002", "the baseline of 2001-2002"),
        ("years: 2001-2003\nleave_one_out: true", "--moving 3 --centred", "centred 3-year"),
        ("years: 2001-2003", "--leave-one-out", "leave-one-out baseline of 2001-2003"),
    ],
)
def test_flags_override_the_baseline_of_a_configuration(command, saved, flags, used):
    write_sst("sst.nc", np.full(DAYS, 10), FIRST)
    Path("c.yaml").write_text(saved)
    assert used in command("detect", "sst.nc", "--config", "c.yaml", *flags.split()).stdout
