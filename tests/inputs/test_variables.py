"""The choice of the variable, its axes and its level."""

import numpy as np
import pytest
from archives import date_range, grid_axes, sample_field, time_axis, write_file, write_glorys
from numpy.testing import assert_allclose, assert_array_equal

from sstclim.core.errors import InputError
from sstclim.inputs.variables import is_marine, labelled

DATES = date_range((2000, 1, 1), 3)
VALUES = sample_field(3)


def test_the_variable_must_be_plain_or_named(write, read):
    more = {"analysed_sst": (("time", "lat", "lon"), np.full((1, 1, 1), 2.0), {"units": "degC"})}
    path = write(np.ones((1, 1, 1)), more=more)
    with pytest.raises(InputError, match=r"several .*: analysed_sst, sst\. .*--variable"):
        read(path)
    with pytest.raises(InputError, match="no variable tos; it has analysed_sst, sst"):
        read(path, variable="tos")
    assert read(path, variable="analysed_sst")[1].item() == 2


@pytest.mark.parametrize("level", [None, 3, -1])
def test_several_levels_need_a_choice(level, tmp_path, read):
    write_glorys(tmp_path, VALUES, DATES, depths=3)
    with pytest.raises(InputError, match=r"\(0: 0.5 m, 1: 1.5 m, 2: 2.5 m\).*--level"):
        read(tmp_path, level=level)
    assert_allclose(read(tmp_path, level=2)[1], VALUES - 2, atol=1e-12)


def test_a_level_of_a_surface_field_is_refused(write, read):
    with pytest.raises(InputError, match="only one level"):
        read(write(VALUES), level=1)


def test_scalar_coordinates_place_a_point(tmp_path, read):
    series = (("time",), [1.0, 2, 3], {"units": "degC", "coordinates": "lat lon"})
    time = time_axis(DATES, "days since 2000-01-01")
    write_file(tmp_path / "a.nc", {**time, "lat": ((), -40.0), "lon": ((), 150.0), "sst": series})
    archive, values = read(tmp_path)
    assert (list(archive.grid.lat), list(archive.grid.lon)) == ([-40], [150])
    assert values.tolist() == [[[1]], [[2]], [[3]]]


@pytest.mark.parametrize("dimensions", [(), ("time",)])
def test_a_lone_time_stamp_dates_a_map_whatever_its_name_says(dimensions, tmp_path, read):
    time = dimensions, np.full((1,) * len(dimensions), 3.0), {"units": "days since 2000-01-01"}
    variables = {**grid_axes(VALUES), "time": time, "sst": (("lat", "lon"), VALUES[0])}
    archive, values = read(write_file(tmp_path / "made_20240101.nc", variables))
    assert str(archive.calendar.date(archive.days[0])) == "2000-01-04"
    assert_array_equal(values, VALUES[:1])


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"sst": (("y", "x"), np.ones((2, 3)))}, "has no latitude"),
        ({name: (("node",), np.ones(3)) for name in ("sst", "lat", "lon")}, "no grid"),
        ({**grid_axes(VALUES), "sst": (("time", "lat", "lon"), VALUES)}, "no dates"),
    ],
)
def test_axes_are_never_guessed(variables, message, tmp_path, read):
    with pytest.raises(InputError, match=message):
        read(write_file(tmp_path / "20000101.nc", variables))


def test_only_the_temperatures_of_a_sea_are_marine():
    marine = ["sst", "thetao", "temp", "data", "WTMP", "Water temp"]
    others = ["t2m", "tasmax", "Air temp", "ATMP", "lake_temperature", "salinity", "tmax"]
    others += ["2m_temperature", "temperature_2m_max", "skin_temperature", "sea_ice_temperature"]
    assert [name for name in marine + others if is_marine(labelled(name))] == marine
