"""Opening results of every kind, with the stored samples of format 1."""

import os
import shutil
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from archives import date_range, write_series
from numpy.testing import assert_array_equal

from sstclim.core.calendars import Calendar
from sstclim.core.errors import InputError
from sstclim.core.grid import Block
from sstclim.results.kinds import kind_of
from sstclim.results.labels import CATEGORIES, YEARLY
from sstclim.results.saved import SavedResult

STORED = Path(__file__).parents[1] / "formats" / "1"


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("days", "baseline"),
        ("baseline.nc", "baseline"),
        ("baseline.csv", "baseline"),
        ("events.nc", "events"),
        ("events.csv", "events"),
        ("yearly.nc", "yearly"),
        ("categories.nc", "categories"),
        ("resume/sst.nc", "data"),
        ("bench", "data"),
    ],
)
def test_each_file_is_known_by_its_content(name, kind):
    assert kind_of(str(STORED / name)) == kind


def test_yearly_maps_give_their_years_their_making_and_a_block():
    with SavedResult(str(STORED / "yearly.nc"), YEARLY) as result:
        assert result.whole_numbers("year", range(10_000)) == [2003]
        assert result.provenance.calendar is Calendar.STANDARD
        assert result.provenance.settings["cold"] is False
        assert (result.grid.rows, result.grid.cols) == (2, 3)
        days = result.field("days", "year").read(Block(0, 2, 1, 3), 0)
    assert_array_equal(days, [[5, 0], [0, np.nan]])


def test_categories_give_their_dates_and_lie_plainly_in_the_file():
    path = STORED / "categories.nc"
    with SavedResult(str(path), CATEGORIES) as result:
        assert result.dates("time") == [(2003, 7, day) for day in range(1, 8)]
        field = result.field("category", "time")
        assert_array_equal(field.read(Block(0, 2, 0, 3), 3), [[0, 3, 0], [0, 0, np.nan]])
        stored = np.fromfile(path, field.dtype, 7 * 6, offset=field.plain_offset())
    assert stored[1::6].tolist() == [0, 1, 2, 3, 2, 1, 0]


def test_a_result_of_another_kind_is_refused():
    with pytest.raises(InputError, match=r"yearly\.nc is no categories file"):
        SavedResult(str(STORED / "yearly.nc"), CATEGORIES)


def test_coordinates_are_found_by_their_standard_names(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        for name, standard_name, values in (("y", "latitude", [5]), ("x", "longitude", [1, 2])):
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", (name,))[:] = values
            file[name].standard_name = standard_name
    with SavedResult(str(tmp_path / "a.nc")) as result:
        assert (list(result.grid.lat), list(result.grid.lon)) == ([5], [1, 2])


@pytest.mark.parametrize(
    ("alter", "said"),
    [
        (lambda file: file.renameVariable("category", "c"), "c.nc has no maps"),
        (lambda file: file["time"].delncattr("units"), "its time does not hold dates"),
        (lambda file: file["time"].setncattr("calendar", "lunar"), "its time does not hold dates"),
        (lambda file: file.delncattr("sstclim_settings"), "whether its events are warm or cold"),
        (lambda file: file.setncattr("sstclim_format", 99), "is in format 99"),
    ],
)
def test_an_altered_result_is_refused_with_the_cause(command, alter, said):
    with netCDF4.Dataset(shutil.copy(STORED / "categories.nc", "c.nc"), "a") as file:
        alter(file)
    assert said in command("plot", "c.nc", status=2).stderr


def test_a_results_path_need_not_be_utf8(command, tmp_path):
    series = write_series("sst.nc", np.full((7, 2, 3), 15.0), date_range((2003, 7, 1), 7))
    folder = shutil.copytree(STORED, tmp_path / os.fsdecode(b"caf\xe9"))
    command("plot", folder / "yearly.nc", "-o", folder / "a.png", "-q")
    command("validate", folder / "baseline.nc", folder / "days", "--report-dir", folder, "-q")
    command("detect", series, "--climatology", folder / "baseline.nc", "-o", "events.csv", "-q")
    assert (folder / "a.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "RMSE_P90.txt").read_text() == "0.0000\n0.0000\n"
    assert Path("events.csv").read_text().count("2003-07-07") == 2  # the cells of 10 and 12 °C

    os.truncate(folder / "baseline.nc", 900)
    with pytest.raises(InputError, match=r"Cannot read .*baseline\.nc \(NetCDF"):
        SavedResult(str(folder / "baseline.nc"))
