"""A grid without latitudes or longitudes is warned of, and refused where they are needed."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from layer_cases import BASE, ocean

import sstclim

BOX = {"type": "Polygon", "coordinates": [[[0, -50], [9, -50], [9, 9], [0, 9], [0, -50]]]}


def sea():
    return ocean(years=2).isel(depth=0, drop=True)


def without(name):
    sst = sea()
    return sst.assign_coords({name: np.nan * sst[name].values})


def curvilinear(sst):
    lon, lat = np.meshgrid(sst.lon, sst.lat)
    bare = sst.drop_vars(["lat", "lon"]).rename(lat="y", lon="x")
    return bare.assign_coords(lat=(("y", "x"), lat), lon=(("y", "x"), lon))


@pytest.mark.parametrize("shaped", [lambda sst: sst, curvilinear])
@pytest.mark.parametrize(("name", "words"), [("lat", "latitudes"), ("lon", "longitudes")])
def test_a_file_is_warned_of_or_refused(command, name, words, shaped):
    shaped(without(name)).to_netcdf("in.nc")
    for job in ["run"], ["extract"], ["detect", *BASE, "--categories", "c.nc"]:
        assert command(job[0], "in.nc", *job[1:]).stderr.count(f"lacks all its {words}") == 1
    Path("box.json").write_text(json.dumps(BOX))
    for flags, cause in [
        (("--region", 0, 9, -50, 9), "does not say where it is"),
        (("--mask", "box.json"), "does not say where it is"),
        (("--point", -40, 1), "has no latitudes and longitudes"),
        (("--mean",), f"it lacks all its {words}"),
        (("--area", "area.csv"), "needs the area of each cell"),
    ]:
        assert cause in command("detect", "in.nc", *BASE, *flags, status=2).stderr
    assert "does not say where its cells are" in command("track", "c.nc", status=2).stderr


@pytest.mark.parametrize("fill", [np.nan, 0.0])
def test_a_zarr_store_that_lacks_the_chunk_of_its_latitudes_is_warned_of(command, fill):
    pytest.importorskip("zarr", minversion="3")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sea().to_dataset().to_zarr("in.zarr", encoding={"lat": {"fill_value": fill}})
    shutil.rmtree("in.zarr/lat/c")
    assert "lacks all its latitudes" in command("extract", "in.zarr").stderr
    command("extract", "in.zarr", "--region", 0, 9, -50, 9, status=2)


def test_one_row_without_a_latitude_has_no_part_in_a_mean_unnoticed(command):
    sea()[:, [0, 1, 0, 1]].assign_coords(lat=[1, 2, 3, np.nan]).to_netcdf("in.nc")
    assert "lacks 1 of its 4 latitudes" in command("extract", "in.nc").stderr
    assert "lacks 1 of its 4" in command("extract", "in.nc", "--mean", status=2).stderr


def test_an_array_is_warned_of():
    with pytest.warns(sstclim.SstclimWarning, match="lacks all its latitudes"):
        sstclim.detect(without("lat"), years=(2001, 2002))


def test_what_needs_no_place_is_not_warned_of(command):
    sea()[:, 0, 0].to_series().rename("temp").to_csv("series.csv")
    assert "lacks" not in command("extract", "series.csv", "-o", "series.nc").stderr
    assert "lacks" not in command("extract", "series.nc", "--mean").stderr
    land = curvilinear(sea())
    land.lat[0, 0] = np.nan
    land.to_netcdf("land.nc")
    assert "lacks" not in command("extract", "land.nc").stderr
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        sstclim.detect(sea().drop_vars(["lat", "lon"]), years=(2001, 2002))
        sstclim.climatology(sea().drop_vars(["lat", "lon"]))
    assert not [each for each in heard if "lacks" in str(each.message)]
