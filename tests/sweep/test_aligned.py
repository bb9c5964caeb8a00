"""A daily product has its input's names, coordinates and time stamps, so xarray lines them up."""

import numpy as np
import pytest
import xarray
from archives import FORMS, date_range, grid_axes, sample_field, time_axis, write_file
from numpy.testing import assert_allclose, assert_array_equal

from sstclim.api.daily import daily_datasets, read_settings
from sstclim.cli.sweeping import run_command
from sstclim.config.analyses import SweepSettings
from sstclim.config.layers import read_keywords
from sstclim.results.labels import result_kind
from sstclim.results.product import Variable
from sstclim.results.saved import SavedResult
from sstclim.sweep.aligned import aligned
from sstclim.sweep.consumer import Consumer

pytestmark = pytest.mark.filterwarnings("ignore::sstclim.SstclimWarning")
VALUES, DATES = sample_field(4, 3, 4), date_range((2003, 12, 30), 4)


class Copying(Consumer):
    outputs = {"output": result_kind("a copy", "copy")}  # noqa: RUF012

    def open_products(self):
        fields = {"copied": Variable((), "f8", self.record.measured("the value"))}
        product = aligned(self.record, fields, self.attributes("copy", "A copy"))
        self.maps = self.sweep.results.open("output", product)

    def cell_bytes(self, batch_days, is_one_band):
        return 32 * batch_days

    def advance(self, batch):
        self.maps.put("copied", batch.days.start, batch.cells.start, batch.values())


def copy(source, shards=1, **keywords):
    for index in range(shards):
        given = {"input": source, "output": "copy.nc", "shard": (index, shards), **keywords}
        run_command(read_keywords(SweepSettings, given), lambda: Copying)
    return xarray.load_dataset("copy.nc")


def in_python(source, **keywords):
    settings = read_settings(Copying, SweepSettings, source, keywords)
    return daily_datasets(Copying, settings, source)["output"]


def write(path, times, values=VALUES, **others):
    sst = ("time", "lat", "lon"), values, {"units": "degC"}
    return write_file(path, {**times, **grid_axes(values), "sst": sst, **others})


@pytest.mark.parametrize("form", ["oisst_ncei", "era5_newer", "cmip"])
def test_it_lines_up_with_each_product(command, tmp_path, form):
    FORMS[form].write(tmp_path / "in", VALUES, DATES, lat=[-10.1, -10.2, -10.3])
    files = [xarray.load_dataset(path) for path in sorted((tmp_path / "in").rglob("*.nc*"))]
    name = next(key for key in ("sst", "analysed_sst", "thetao", "tos") if key in files[0])
    sst = xarray.concat([each[name] for each in files], files[0][name].dims[0]).squeeze()
    for result in copy("in", shards=2), in_python("in"), in_python(sst):
        assert result.copied.dims == sst.dims
        xarray.align(result, sst, join="exact")
        assert all(result[key].dtype == sst[key].dtype for key in result.coords)
        assert_allclose(result.copied, VALUES, atol=1e-4)


def test_an_absent_day_is_missing_at_its_neighbours_hour(command):
    kept = [0, 1, 3]
    times = time_axis([DATES[day] for day in kept], "hours since 1900-01-01", "i4", hours=(9,))
    result = copy(write("sst.nc", times, VALUES[kept]), period="2004..")
    assert_array_equal(result.time, np.array(["2004-01-01T09", "2004-01-02T09"], "M8[ns]"))
    assert_array_equal(result.copied, [np.full((3, 4), np.nan), VALUES[3]])


def test_files_with_their_own_epochs_keep_their_stamps(command):
    for day, date in enumerate(DATES):
        times = time_axis([date], f"minutes since {date}", hours=(7,))
        write(f"in/{day}.nc", times, VALUES[day : day + 1])
    assert_array_equal(copy("in").time, np.datetime64("2003-12-30T07") + 24 * np.arange(4))


def test_several_steps_a_day_line_up_with_daily_means(command):
    write("sst.nc", time_axis(DATES[:2], "hours since 2000-01-01", hours=(3, 15)))
    means = xarray.load_dataset("sst.nc").sst.resample(time="1D").mean()
    xarray.testing.assert_allclose(copy("sst.nc").copied, means)


def test_a_stamp_at_the_end_of_its_day_stays_and_is_dated_by_bounds(command):
    times = time_axis(DATES, "days since 2000-01-01", hours=(0,), bounds="time_bnds")
    ends = times["time"][1]
    write("sst.nc", times, time_bnds=(("time", "nv"), np.column_stack([ends - 1, ends])))
    assert_array_equal(copy("sst.nc", shards=2).time, xarray.load_dataset("sst.nc").time)
    with SavedResult("copy.nc") as saved:
        assert str(saved.dates(saved.time_name)[0]) == "2003-12-29"


def test_a_station_is_a_series(command, tmp_path):
    (tmp_path / "buoy.csv").write_text("t,temp\n2001-01-01,10\n2001-01-03,12\n")
    result = copy("buoy.csv")
    assert result.copied.dims == ("time",)
    assert_array_equal(result.copied, [10, np.nan, 12])
    assert str(result.time.values[1])[:13] == "2001-01-02T00"


@pytest.mark.parametrize("output", [None, "copy.nc"])
def test_an_array_keeps_every_dimension_and_coordinate(command, output):
    stamps = np.datetime64("2001-01-01T12", "ns") + np.arange(4) * np.timedelta64(1, "D")
    coords = {"when": stamps, "member": ["a", "b", "c"], "week": ("when", [1, 1, 1, 2])}
    sst = xarray.DataArray(VALUES, coords, ("when", "member", "site"), "sst", {"units": "degC"})
    result = in_python(sst, output=output, period="2001-01-02..")
    xarray.testing.assert_equal(result.copied, sst[1:])


def test_chosen_cells_line_up_and_a_mean_is_a_series(command):
    for day, date in enumerate(DATES):
        write(f"in/{day}.nc", time_axis([date], "hours since 2000-01-01"), VALUES[day : day + 1])
    sst = xarray.concat([xarray.load_dataset(f"in/{day}.nc").sst for day in range(4)], "time")
    means = sst.weighted(np.cos(np.radians(sst.lat))).mean(("lat", "lon"))
    cell = sst[:, 1:2, 2:3]
    for run, source in (copy, "in"), (in_python, sst):
        xarray.testing.assert_allclose(run(source, mean=True).copied.reset_coords(drop=True), means)
        point = cell.lat.item(), cell.lon.item()
        xarray.testing.assert_allclose(run(source, point=point).copied, cell)
