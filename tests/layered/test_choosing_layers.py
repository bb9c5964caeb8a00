"""Which layer is taken, of an input or of a result, and what is said if it may be the wrong one."""

import numpy as np
import pytest
from layer_cases import SHORT, ocean, opened, rows, save_zarr

import sstclim

xr = pytest.importorskip("xarray")
pd = pytest.importorskip("pandas")

pytestmark = pytest.mark.filterwarnings("ignore::sstclim.SstclimWarning")
HOBDAY = "--preset", "hobday"


def members(labels):
    """Each is 5 degrees warmer than the one before, and all are at one depth."""
    sst = ocean(members=len(labels), depths=(0.5,)).isel(depth=0).assign_coords(member=labels)
    return sst.copy(data=sst.values + 5 * np.arange(len(labels), dtype="f4")[:, None, None])


@pytest.mark.parametrize("is_zarr", [False, True])
@pytest.mark.parametrize(
    "labels",
    [
        np.int64([2**53, 2**53 + 1]),
        np.int64([10**15 + 1, 10**15 + 2]),
        np.uint64([2**63 + 1, 2**63 + 2]),
        np.float32([2**24, 2**24 + 2]),
    ],
)
def test_long_numbers_tell_layers_apart(command, labels, is_zarr):
    sst, texts = members(labels), [str(int(each)) for each in labels]
    sst.to_netcdf("all.nc")
    sst[:, ::-1].to_netcdf("swapped.nc")
    source = save_zarr(sst, (400, 1, 2, 2)) if is_zarr else "all.nc"
    assert f"(0: {texts[0]}, 1: {texts[1]})" in command("extract", source, status=2).stderr
    command("run", source, "--level", "all", *HOBDAY, "-o", "b.nc")
    assert opened("b.nc").member.values.tolist() == labels.tolist()

    search = "--climatology", "b.nc", "--level", "all", *SHORT
    command("detect", source, *search, "-o", "e.csv")
    command("detect", "swapped.nc", *search, "-o", "swapped.csv")
    assert {row["member"] for row in rows("e.csv")} == set(texts)
    assert sorted(map(str, rows("e.csv"))) == sorted(map(str, rows("swapped.csv")))
    held = sstclim.anomaly(sst[:, 1], climatology=opened("b.nc"))
    assert abs(held.anomaly.mean()) < 2  # and not 5


def test_a_long_number_does_not_find_the_layer_of_its_neighbour(command):
    members(np.int64([7, 2**53])).to_netcdf("one.nc")
    other = members(np.int64([7, 2**53 + 1]))
    other.to_netcdf("other.nc")
    other.assign_coords(time=other.time + np.timedelta64(1095, "D")).to_netcdf("later.nc")
    command("run", "one.nc", "--level", "all", *HOBDAY, "-o", "b.nc")
    said = command("detect", "other.nc", "--level", 1, "--climatology", "b.nc", status=2).stderr
    assert f"not that of the input, which is of member {2**53 + 1}" in said
    said = command("extract", "one.nc", "later.nc", "--level", "all", status=2).stderr
    assert "different layers" in said


@pytest.mark.parametrize("form", ["obs.nc", "obs.csv"])
def test_stations_of_a_table_with_long_numbers_are_not_joined(command, form):
    time = pd.date_range("2001-01-01", periods=40)
    table = pd.DataFrame({"time": time.repeat(2), "station": [2**53, 2**53 + 1] * 40})
    table["temp"] = np.float32([10, 20] * 40)
    table.to_csv("obs.csv", index=False)
    dataset = table.rename_axis("row").to_xarray().drop_vars("row").assign(lat=1.0, lon=2.0)
    dataset.station.attrs["cf_role"], dataset.temp.attrs["units"] = "timeseries_id", "degC"
    dataset.set_coords(["time", "station", "lat", "lon"]).to_netcdf("obs.nc")
    assert str(2**53 + 1) in command("extract", form, status=2).stderr
    command("extract", form, "--level", "all", "-o", "x.csv")
    found = {(int(row["station"]), float(row["temp"])) for row in rows("x.csv")}
    assert found == {(2**53, 10), (2**53 + 1, 20)}
