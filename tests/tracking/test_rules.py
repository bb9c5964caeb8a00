"""The rules of `track`, on drawings whose objects can be counted by eye."""

import math

import numpy as np
import pytest
from archives import write_file
from object_cases import around_the_globe, drawn, write_categories

import sstclim
from sstclim.core.grid import Grid
from sstclim.tracking.geography import Seam, find_seam

pytestmark = pytest.mark.filterwarnings("ignore:.*has no object to report")
RADIUS = 6371


@pytest.fixture(params=["cpu", "numpy"])
def track(request, tmp_path):
    def track(categories, file=None, wraps=False, **settings):
        lon = {"lon": around_the_globe(categories.shape[-1])} if wraps else {}
        path = write_categories(tmp_path / "c.nc", categories, **lon, **(file or {}))
        return sstclim.track(path, backend=request.param, threads=2, **settings)

    return track


def test_objects_merge_split_and_are_numbered_by_their_first_cell(track):
    days = drawn("1..2..../.......1", ".11...../........", "3..1..1./........")
    found = track(days, labels=True, daily=True)
    ids = drawn("1..1..../.......2", ".11...../........", "1..1..3./........")
    np.testing.assert_array_equal(found.labels, ids)
    assert found.objects["cell_days"].tolist() == [6, 1, 1]
    assert found.objects["category"].tolist() == [3, 1, 1]
    assert found.objects["truncated"].tolist() == [3, 1, 2]
    assert str(found.objects["date_peak"][0]) == "2001-01-01"  # the first of three equal areas
    assert found.daily["id"].tolist() == [1, 1, 1, 2, 3]
    assert found.daily["category"].tolist() == [2, 1, 3, 1, 1]


@pytest.mark.parametrize(
    "days", [["1..../....1"], ["....1/1....", "...../....."], ["1..../.....", "...../....1"]]
)
def test_the_diagonals_of_the_seam_touch_only_on_a_global_grid(track, days):
    assert len(track(drawn(*days), wraps=True)) == 1
    assert len(track(drawn(*days))) == 2


def test_the_disc_fills_holes_drops_specks_and_spares_land(track):
    day = drawn("1111....1/1.#1...../1111...../.......11")
    np.testing.assert_array_equal(
        track(day, radius=2, labels=True).labels, drawn("1111...../11.1...../1111...../.........")
    )
    over_the_seam = drawn("11.....1/11.....1/11.....1")
    assert track(over_the_seam, radius=2, wraps=True).objects["cell_days"].tolist() == [9]
    assert len(track(over_the_seam, radius=2)) == 0


def test_small_patches_are_dropped_before_they_can_link_others(track):
    days = drawn("111..", "..1..", "..111")
    assert len(track(days, min_cells=1)) == 1
    assert track(days, min_cells=3).objects["duration"].tolist() == [1, 1]
    cell = track(days[1:2]).objects["area_max_km2"][0]
    assert len(track(days, min_area=1.001 * cell)) == 2
    assert len(track(days, min_area=0.999 * cell)) == 1


@pytest.mark.parametrize(("overlap", "objects"), [(None, 1), (0, 2), (0.5, 2), (0.51, 3)])
def test_overlap_is_a_share_of_the_smaller_patch(track, overlap, objects):
    assert len(track(drawn("11111...", "....11..", "......11"), overlap=overlap)) == objects


def test_areas_centroids_and_intensities_are_those_of_the_sphere(track):
    lat, anomaly = [-60, 0, 60], np.full((1, 3, 4), 9.0)
    anomaly[0, 1:, 0], anomaly[0, 1:, 3] = (1, 4), (1, np.nan)
    found = track(drawn("..../1..1/1..1"), {"lat": lat, "anomaly": anomaly}, wraps=True).objects
    assert found["area_max_km2"] == pytest.approx(1.5 * math.pi * RADIUS**2, rel=1e-12)
    # The cells of the equator are twice as large as those of 60°N, and all lie 45° from 0°E.
    north = math.atan2(math.sin(math.radians(60)), 2.5 * math.sqrt(0.5))
    assert (found["lat"], found["lon"]) == pytest.approx((math.degrees(north), 0))
    assert (found["intensity_max"], found["intensity_mean"]) == pytest.approx((4, 8 / 5))


def test_a_ring_around_the_globe_is_one_object_without_a_longitude(track):
    found = track(drawn("....../1.1.1./.1.1.1"), {"lat": [50, 60, 70]}, wraps=True).objects
    assert found["lat"].tolist() == [90]
    assert np.isnan(found["lon"]).all()


def test_a_cold_spell_peaks_at_its_lowest_anomaly(track):
    file = {"anomaly": [[[-1, -3]]], "sstclim_settings": '{"cold": true}'}
    found = track(drawn("11"), file).objects
    assert (found["intensity_max"], found["intensity_mean"]) == (-3, -2)


@pytest.mark.parametrize("skip", [[2], []])
def test_an_absent_or_empty_day_ends_every_object(track, skip):
    days = drawn("..", "1.", "##", "1.", "..")
    with pytest.warns(sstclim.SstclimWarning, match="1 gap in its days, 2001-01-03. A"):
        found = track(days, {"skip": skip}).objects
    assert found["truncated"].tolist() == [2, 1]
    assert found["date_start"].astype(str).tolist() == ["2001-01-02", "2001-01-04"]
    with pytest.raises(sstclim.InputError, match="1 gap"):
        track(days, {"skip": skip}, strict=True)


@pytest.mark.parametrize(
    ("lon", "seam"),
    [
        (np.arange(-180, 180, 10), Seam(wraps=True)),
        (np.roll(np.arange(350, -1, -10), 5), Seam(wraps=True)),
        (np.arange(0, 361, 10), Seam(wraps=True, repeats=True)),
        (np.arange(0, 350, 10), Seam()),
        ([170, 175, -180, -175], Seam()),
        ([0, 1, 357, 358, 359], Seam(turn=2)),
        ([0, 1, 2, 50, 51], Seam()),
        ([0, 0.1, 1.1], Seam()),
        ([10, 11], Seam()),
    ],
)
def test_only_a_grid_that_spans_the_globe_wraps(lon, seam):
    assert find_seam(Grid(2, len(lon), [0, 1], lon)) == seam
    lons, lats = np.meshgrid(lon, [-20, 0, 20])
    assert find_seam(Grid(3, len(lon), lats.ravel(), lons.ravel(), curvilinear=True)) == seam


def test_a_curvilinear_grid_keeps_the_areas_of_the_temperatures(command):
    lon, lat = np.meshgrid([10.0, 11, 12], [0.0, 1])
    sst = np.full((40, 2, 3), 10.0)
    sst[10:16, 0, :2] = 20
    described = {"units": "degC", "coordinates": "lat lon", "cell_measures": "area: size"}
    variables = {
        "time": (("time",), np.arange(40.0), {"units": "days since 2001-01-01"}),
        "lat": (("j", "i"), lat, {"units": "degrees_north"}),
        "lon": (("j", "i"), lon + lat / 4, {"units": "degrees_east"}),
        "size": (("j", "i"), [[1.0, 2, 4], [8, 16, 32]], {"units": "km2"}),
        "sst": (("time", "j", "i"), sst, described),
    }
    write_file("sst.nc", variables)
    baseline = "--years", 2001, "--preset", "contest", "--window", 21, "--percentile", 60
    for shard in "0/2", "1/2":
        command("detect", "sst.nc", *baseline, "--categories", "c.nc", "--shard", shard)
    found = sstclim.track("c.nc", period="2001-01-12")
    assert found.objects["area_max_km2"].tolist() == [3]
