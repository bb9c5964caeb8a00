"""Pictures of trends, of the area in events and of events as lollipops."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from archives import date_range, write_series
from heatwave_cases import write_baseline
from matplotlib.colors import to_hex

import sstclim
from sstclim.plots.canvas import LAND, WARM

pytestmark = pytest.mark.filterwarnings("ignore::sstclim.SstclimWarning")
STORED = Path(__file__).parents[1] / "formats" / "1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One cell's March heatwaves last 5, 7, 9 and 11 days. Another's runs into 2004."""
    folder, dates = tmp_path_factory.mktemp("ocean"), date_range((2001, 1, 1), 1461)
    values = np.full((len(dates), 2, 2), 10.0)
    is_hot = [date.month == 3 and date.day <= 5 + 2 * (date.year - 2001) for date in dates]
    values[is_hot, 0, 0], values[1090:1120, 0, 1], values[:, 1, 1] = 12.5, 14, np.nan
    write_series(folder / "sst.nc", values, dates, lat=(-40, -30), lon=(150, 160))
    places = {"lat": np.array([-40, -30]), "lon": np.array([150, 160])}
    baseline = write_baseline(folder / "b.nc", shape=(2, 2), **places)
    maps = {"yearly": folder / "y.nc", "area": folder / "a.csv"}
    for table in "e.csv", "e.nc":
        sstclim.detect(folder / "sst.nc", climatology=baseline, output=folder / table, **maps)
    return folder


def test_a_trend_is_shown_for_a_decade_and_dotted_where_significant(
    command, plot, folder, shown_at
):
    command("trend", folder / "y.nc")
    figure = plot("trend.nc")
    assert shown_at(figure, -43, 147) == pytest.approx(20, abs=0.7)
    assert shown_at(figure, -30, 160) == LAND
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[150, -40]]
    assert "count, days" in command("plot", "trend.nc", "--field", "seas", status=2).stderr


def test_a_year_in_an_earlier_event_is_not_called_calm(plot, folder, shown_at):
    figure = plot(folder / "y.nc", "--period", 2004, "--field", "intensity_max")
    keys = figure.legends[0]
    meanings = {to_hex(k.get_fc()): t.get_text() for k, t in zip(keys.get_patches(), keys.texts)}
    assert meanings[shown_at(figure, -40, 160)] == "in an event that began earlier"
    assert meanings[shown_at(figure, -30, 150)] == "no event"
    assert "heatwaves that start in" in figure.axes[-1].get_ylabel()


@pytest.mark.parametrize("table", ["e.csv", "e.nc"])
def test_lollipops_stand_at_the_peaks_of_the_nearest_cell(plot, folder, monkeypatch, table):
    monkeypatch.setattr("sstclim.plots.tables._ROWS_AT_ONCE", 3)
    flags = "--point", -40, 150, "--field", "duration", "--period", "2002-2004"
    heads = plot(folder / table, *flags).axes[0].collections[1]
    expected = [[2002.17, 7], [2003.17, 9], [2004.17, 11]]
    np.testing.assert_allclose(heads.get_offsets(), expected, atol=0.01)
    assert set(map(to_hex, heads.get_facecolor())) == {WARM[1]}


@pytest.mark.parametrize("table", ["events.csv", "events.nc"])
def test_a_table_of_the_first_release_is_drawn(plot, table):
    heads = plot(STORED / table).axes[0].collections[1]
    np.testing.assert_allclose(heads.get_offsets(), [[2003.51, 3.5]], atol=0.01)


def test_the_shares_are_stacked_with_the_highest_category_lowest(plot, folder):
    figure = plot(folder / "a.csv", "--period", "2004-01-01..2004-04-01")
    tops = {
        to_hex(each.get_facecolor()[0]): each.get_paths()[0].vertices
        for each in figure.axes[0].collections
    }
    south, north = np.diff(np.sin(np.radians([-45, -35, -25])))
    share = south / (2 * south + north)
    for colour, last_day in (WARM[1], 70), (WARM[3], 24):
        assert tops[colour][:, 1].max() == pytest.approx(share)
        assert tops[colour][tops[colour][:, 1] > 0, 0].max() == last_day + 0.5


def test_a_fixed_thresholds_events_are_shaded(plot, folder):
    figure = plot(folder / "sst.nc", "--threshold", 11, "--point", -40, 160)
    assert "Fixed threshold of 11" in figure.texts[0].get_text()
    assert figure.axes[0].collections[0].get_paths()[0].vertices[:, 1].max() == 14
    assert [line.get_label() for line in figure.axes[0].lines] == ["daily value", "threshold"]


def test_bad_tables_and_requests_are_refused(command, folder):
    for name in "e.csv", "a.csv":
        shutil.copy(folder / name, name)
    text = Path("e.csv").read_text()
    Path("none.csv").write_text(text.partition("\n")[0])
    Path("cut.csv").write_text(text[:-20])
    Path("dates.csv").write_text(Path("a.csv").read_text().replace("2001-01-02", "2/1/2001"))
    for arguments, said in {
        "e.csv": "several cells. Choose one with --point",
        "e.csv --point -40 150 --period 1990": "they run from 2001-03-01 to 2004-03-01",
        "e.csv --field seas": "intensity_max, intensity_mean",
        "none.csv": "has no events",
        "cut.csv --point -40 150": "a row does not have 15 columns",
        "dates.csv": "'2/1/2001' is not a date",
        "a.csv --point -40 150": "--point has no meaning",
    }.items():
        assert said in command("plot", *arguments.split(), status=2).stderr
