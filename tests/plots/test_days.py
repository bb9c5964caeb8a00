"""The pictures of `anomaly` and `dhw` show the values of the day or the cell that is asked for."""

import numpy as np
import pytest
from heatwave_cases import write_baseline, write_sst

pytest.importorskip("matplotlib")


@pytest.fixture(autouse=True)
def results(command):
    """One cell is 3 °C above the others' 10 °C in the last 21 days, and one is land."""
    values = np.full((100, 2, 2), 10.0)
    values[-21:, 0, 0], values[:, 1, 1] = 13, np.nan
    write_sst("sst.nc", values), write_baseline("base.nc", shape=(2, 2))
    command("anomaly", "sst.nc", "--climatology", "base.nc", "-o", "a.nc")
    command("dhw", "sst.nc", "--mmm", 10, "-o", "d.nc", "--yearly", "y.nc")


def test_the_last_days_anomaly(plot, shown_at):
    figure = plot("a.nc", "--day", "last")
    assert "Anomaly on 2001-04-10" in figure.get_suptitle()
    assert shown_at(figure, -10, 140) == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize("line", ["d.nc --day last", "d.nc", "y.nc"])
def test_nine_degree_heating_weeks_are_alert_level_2(plot, shown_at, line):
    figure = plot(*line.split())
    assert 8 < shown_at(figure, -10, 140) < 12
    assert "8: level 2" in [each.get_text() for each in figure.axes[-1].get_yticklabels()]


def test_a_cells_series_is_the_same_from_maps_and_from_a_table(plot, command):
    command("dhw", "sst.nc", "--mmm", 10, "--point", -10, 140, "-o", "d.csv")
    for source in ("d.nc", "--point", -10, 140), ("d.csv",):
        upper, lower = plot(*source, "--period", "2001-04-09..2001-04-10").axes
        assert upper.lines[0].get_ydata().tolist() == [13, 13]
        assert lower.lines[0].get_ydata() == pytest.approx([60 / 7, 9])


def test_what_cannot_be_drawn_is_named(command):
    for line, cause in {
        "a.nc --field dhw": "Pass --field anomaly, excess, category",
        "a.nc --day 2002-01-01": "runs from 2001-01-01 to 2001-04-10",
        "d.nc --field mmm --day last": "--day has no meaning",
        "d.nc --point -9.75 140.25": "may be land",
    }.items():
        assert cause in command("plot", *line.split(), status=2).stderr
