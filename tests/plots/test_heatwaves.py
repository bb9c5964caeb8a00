"""Pictures of events, in an ocean where they were planted."""

from pathlib import Path

import netCDF4
import numpy as np
import pytest
from archives import date_range, write_series
from matplotlib.colors import to_hex

from sstclim.plots.canvas import COLD, LAND, WARM

LAT, LON = (-43, -38, -33), (150, 155, 160)


def ocean(first, days):
    """Days alternate between 14 and 16 °C, so the threshold is 16 and no run of days passes it."""
    dates = date_range(first, days)
    values = np.tile(14 + 2.0 * (np.arange(days) % 2)[:, None, None], (1, 3, 3))
    values[:, 2, 2] = np.nan
    return dates, values, {str(date)[:10]: at for at, date in enumerate(dates)}


@pytest.fixture
def planted(command):
    """Two base years, then a heatwave and a cold spell of category 2, and part of a year."""
    dates, values, step = ocean((2001, 1, 1), 3 * 365 + 40)
    values[step["2003-03-01"] : step["2003-03-11"], 0, 0] = 17.5
    values[step["2003-09-01"] : step["2003-09-07"], 0, 0] = 12.5
    write_series("sst.nc", values, dates, lat=LAT, lon=LON)
    rows = (f"{str(date)[:10]},{value}\n" for date, value in zip(dates, values[:, 0, 0]))
    Path("series.csv").write_text("t,temp\n" + "".join(rows))
    return step


@pytest.mark.parametrize(
    ("flags", "colours", "first", "last"),
    [((), WARM, "2003-03-01", "2003-03-10"), (("--cold",), COLD, "2003-09-01", "2003-09-06")],
)
def test_an_events_days_are_shaded_up_to_its_category(plot, planted, flags, colours, first, last):
    detail = plot("series.csv", "--years", "2001-2002", *flags).axes[0]
    shaded = {
        to_hex(each.get_facecolor()[0]): np.concatenate(
            [path.vertices for path in each.get_paths()]
        )
        for each in detail.collections
        if each.get_paths()
    }
    assert list(shaded) == list(colours[:2])
    days = shaded[colours[0]][:, 0]
    assert planted[first] - 1 <= days.min() <= planted[first]
    assert planted[last] <= days.max() <= planted[last] + 1
    assert detail.get_xlim()[0] < days.min() < detail.get_xlim()[1]


def test_events_in_air_temperature_are_not_called_marine(command, plot, planted):
    with netCDF4.Dataset("sst.nc", "a") as dataset:
        dataset.renameVariable("sst", "t2m")
        dataset["t2m"].standard_name = "air_temperature"
    search = "sst.nc", "--years", "2001-2002", "--cold"
    run = command("detect", *search, "-o", "e.nc", "--yearly", "y.nc", "--categories", "c.nc")
    assert "cold spell" in run.stdout + run.stderr
    assert "marine" not in (run.stdout + run.stderr).lower()
    command("extract", "sst.nc", "-o", "part.nc")
    command("detect", "part.nc", *search[1:], "-o", "of-part.nc")
    for path in "e.nc", "y.nc", "c.nc", "of-part.nc":
        assert b"marine cold" not in Path(path).read_bytes()
    for arguments in ("y.nc",), (*search, "--point", -43, 150):
        assert plot(*arguments).texts[0].get_text().startswith("Cold spells")


def test_yearly_maps_average_whole_years_and_tell_calm_sea_from_land(
    command, plot, planted, shown_at
):
    command("detect", "sst.nc", "--years", "2001-2002", "--cold", "--yearly", "y.nc")
    figure = plot("y.nc")
    assert figure.texts[0].get_text().startswith("Marine cold spells in 2001-2003")
    assert shown_at(figure, -43, 150) == pytest.approx(6 / 3, abs=0.05)
    figure = plot("y.nc", "--field", "intensity_max", "--period", "2003-2004")
    assert "only from 2001-01-01 to 2004-02-09" in figure.texts[0].get_text().replace("\n", " ")
    seen = [shown_at(figure, *place) for place in zip(LAT, LON)]
    assert seen == [pytest.approx(-2.5, abs=0.05), "#ffffff", LAND]


def test_years_without_data_are_left_out_of_means_and_marked_among_bars(command, plot, shown_at):
    dates, values, step = ocean((2001, 1, 1), 4 * 365 + 1)
    values[step["2003-03-01"] : step["2003-03-13"], 0, 0] = 17.5
    values[step["2004-01-01"] :, 0, 0] = values[step["2003-06-01"] : step["2003-09-01"], 0] = np.nan
    write_series("sst.nc", values, dates, lat=LAT, lon=LON)
    command("detect", "sst.nc", "--years", "2001-2002", "--yearly", "y.nc")

    figure = plot("y.nc")
    assert shown_at(figure, -43, 150) == pytest.approx(12 / 3, abs=0.05)
    assert "3.1% of the cells' years have no data" in figure.texts[0].get_text()
    assert "9.4% of the cells' years have over 10% gaps" in figure.texts[0].get_text()
    figure = plot("y.nc", "--period", 2004, "--field", "intensity_max")
    assert [shown_at(figure, -43, lon) for lon in (150, 155)] == [LAND, "#ffffff"]
    figure = plot("y.nc", "--point", -43, 150)
    keys = [text.get_text() for text in figure.legends[0].get_texts()]
    assert keys == ["no data", "over 10% of the days lack a value"]
    assert [bool(each.get_hatch()) for each in figure.axes[0].patches[4:]] == [True, False]


def test_the_first_and_last_year_of_a_season_are_whole(command, plot):
    dates, values, _ = ocean((2001, 6, 1), 2 * 365 + 92)
    values[[date.month not in (6, 7, 8) for date in dates]] = np.nan
    write_series("sst.nc", values, dates, lat=LAT, lon=LON)
    command("detect", "sst.nc", "--years", "2001-2003", "--yearly", "y.nc")
    title, caption = plot("y.nc").get_suptitle().split("\n")
    assert title == "Marine heatwaves in 2001-2003"
    assert caption == "Fixed baseline of 2001-2003; only 52 days a year were searched"


def test_a_period_may_be_open_or_name_months_as_in_other_commands(command, plot, planted):
    command("detect", "sst.nc", "--years", "2001-2002", "--yearly", "y.nc")
    assert "in 2002-2003" in plot("y.nc", "--period", "2002..").get_suptitle()  # 2004 is a part
    assert "in 2001-2002" in plot("y.nc", "--period", "..2002").get_suptitle()
    detail = plot("series.csv", "--years", "2001-2002", "--period", "2003-03").axes[0]
    assert detail.get_xlim() == (planted["2003-03-01"] - 0.5, planted["2003-03-31"] + 0.5)


@pytest.mark.parametrize("calendar", ["noleap", "360_day"])
def test_a_period_may_begin_in_the_year_0_of_a_model(command, plot, calendar):
    values = ocean((2001, 1, 1), 4 * 365)[1]
    write_series("sst.nc", values, date_range((0, 7, 1), len(values), calendar), lat=LAT, lon=LON)
    command("detect", "sst.nc", "--years", "1-2", "--yearly", "y.nc")
    for period in "0000-0002", "0000..0002", "0000-01-01..0002-12-31":
        assert "in 0-2" in plot("y.nc", "--period", period).get_suptitle()
    assert "in 1-2" in plot("y.nc", "--period", "..0002").get_suptitle()  # the year 0 is a part
    plot("sst.nc", "--years", "1-2", "--point", LAT[0], LON[0], "--period", "0000")

    command("extract", "sst.nc", "--period", "0000", "-o", "first.nc")
    with netCDF4.Dataset("first.nc") as first:
        assert len(first["time"]) == (184 if calendar == "noleap" else 180)


def test_a_low_picture_has_no_strip(plot, planted):
    assert len(plot("series.csv", "--years", "2001-2002", "--size", 3.5, 3).axes) == 1


def test_cold_spells_in_a_table_of_anomalies_have_cold_colours(command, plot, planted):
    command("anomaly", "series.csv", "--years", "2001-2002", "--cold", "-o", "a.csv")
    shaded = plot("a.csv").axes[0].collections[2]
    days = np.concatenate([path.vertices[:, 0] for path in shaded.get_paths()])
    assert to_hex(shaded.get_facecolor()[0]) == COLD[1]
    assert (days.min(), days.max()) == (planted["2003-09-01"] - 0.5, planted["2003-09-06"] + 0.5)


def test_bad_requests_are_refused(command, planted):
    command("detect", "sst.nc", "--years", "2001-2002", "--yearly", "y.nc", "--categories", "c.nc")
    for arguments, said in {
        "events.nc --day 03-01": "--day has no meaning",
        "y.nc --period 2000-2002": "it has 2001 to 2004",
        "y.nc --period 2003-01-05..2003-02-01": "whole years",
        "y.nc --period 2003-2001": "runs backward",
        "y.nc --period last": "pass --day last",
        "y.nc --period 2005..": "lacks some of 2005..; it has",
        "series.csv --years 2001-2002 --period 2003-02-31..": "no calendar has",
        "y.nc --field seas": "days, count",
        "y.nc --point -33 160": "may be land",
        "c.nc --day 03-01": "with its year",
        "sst.nc --years 2001-2002": "--point",
        "sst.nc --years 2001-2002 --day 03-01": "--day has no meaning",
        "series.csv --years 2001-2002 --period 1990": "no day in 1990",
    }.items():
        assert said in command("plot", *arguments.split(), status=2).stderr
    assert not Path("plot.png").exists()
