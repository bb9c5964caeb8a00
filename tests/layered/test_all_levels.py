"""`--level all`. A layer's own run is that of an input which holds nothing but that layer."""

import collections
import itertools
import json
import os
import re
import warnings

import numpy as np
import pytest
from layer_cases import BASE, DEPTH, SHORT, ocean, opened, rows, save_zarr

import sstclim
from sstclim import _native
from sstclim.inputs.zarr_objects import Folder
from sstclim.layered import stacking
from sstclim.layered.run import run_layers
from sstclim.machine.limits import resident_bytes
from sstclim.sweep.extraction import Extraction

xr = pytest.importorskip("xarray")
pd = pytest.importorskip("pandas")

pytestmark = pytest.mark.filterwarnings("ignore::sstclim.SstclimWarning")


def assert_is_layer(whole, own, **layer):
    found = whole.sel(layer)
    assert own.data_vars
    for name, expected in own.data_vars.items():
        assert whole[name].dims[: len(layer)] == tuple(layer)
        steps = {dim: own[dim] for dim in ("doy", "year") if dim in expected.dims}
        values = found[name].sel(steps).values
        assert values.dtype == expected.dtype, name
        np.testing.assert_array_equal(values.squeeze(), expected.values.squeeze(), name)


def hidden():
    return [name for name in os.listdir() if name.startswith(".")]


JOBS = [
    ["run", "--percentile", "90", "10", "--count", "--compress"],
    ["run", "--mean", "--detrend", "--precision", "exact"],
    ["anomaly", "--moving", "1", "--smooth", "1", "--max-pad", "1"],
    ["anomaly", *BASE, "--mask", "mask.nc", "--compress"],
    ["extract", "--period", "2002"],
    ["dhw", "--years", "2001-2002"],
]


@pytest.mark.parametrize("seed", range(len(JOBS)))
def test_each_layer_equals_its_own_run(command, seed):
    rng, (name, *flags) = np.random.default_rng(seed), JOBS[seed]
    sst = ocean(seed, members=2 * (seed % 2))
    layers = [dim for dim in sst.dims if dim in ("member", "depth")]
    chunks = [int(rng.integers(1, size + 1)) for size in sst.shape[1:]]
    sst.to_netcdf("all.nc", encoding={"sst": {"zlib": True, "chunksizes": (400, *chunks)}})
    xr.DataArray([[1, 0], [1, 1]], {"lat": sst.lat, "lon": sst.lon}, name="m").to_netcdf("mask.nc")
    shards = 1 if "--mean" in flags else 2
    for shard in rng.permutation(shards):
        assert not os.path.exists("out.nc")
        command(
            name, "all.nc", *flags, "--level", "all", "-o", "out.nc", "--shard", f"{shard}/{shards}"
        )
    assert not hidden()
    for at in 0, -1:
        layer = {dim: sst[dim].values[at] for dim in layers}
        sst.sel(layer).to_netcdf("one.nc")
        command(name, "one.nc", *flags, "-o", "own.nc")
        assert_is_layer(opened("out.nc"), opened("own.nc"), **layer)


def test_a_layered_baseline_serves_by_coordinates_and_the_chain_goes_on(command):
    sst = ocean(depths=(0.5, 10, 20))
    sst.to_netcdf("all.nc")
    sst.isel(depth=[2, 1]).to_netcdf("turned.nc")
    sst.isel(depth=2).to_netcdf("one.nc")
    command("run", "all.nc", "--level", "all", "-o", "base.nc")
    command("run", "one.nc", "-o", "own-base.nc")
    assert opened("base.nc").attrs["sstclim_format"] > 1  # which the first release refuses

    def detect(source, base, name, *flags):
        maps = "--yearly", f"{name}-y.nc", "--categories", f"{name}-c.nc", "--area", f"{name}.csv"
        command("detect", source, "--climatology", base, *SHORT, "-o", f"{name}.nc", *maps, *flags)
        command("trend", f"{name}-y.nc", "--min-coverage", "0.5", "-o", f"{name}-t.nc")
        command("track", f"{name}-c.nc", "-o", f"{name}-o.csv")

    detect("turned.nc", "base.nc", "out", "--level", "all")
    detect("one.nc", "own-base.nc", "own")
    for ending in "-y.nc", "-c.nc", "-t.nc":
        assert_is_layer(opened(f"out{ending}"), opened(f"own{ending}"), depth=20)
    for ending in ".csv", "-o.csv":
        deep = [row for row in rows(f"out{ending}") if float(row.pop("depth")) == 20]
        assert deep == rows(f"own{ending}") != []
    events, own = opened("out.nc"), opened("own.nc")
    assert events.isel(event=events.depth == 20).drop_vars("depth").equals(own)
    command("detect", "one.nc", "--climatology", "base.nc", *SHORT, "-o", "single.nc")
    assert opened("single.nc").equals(own)

    assert "layer 2 (depth 20 m)" in command("validate", "base.nc", "own-base.nc").stdout
    assert command("validate", "base.nc", "base.nc").stdout.count("Layer ") == 3
    sst.isel(depth=0).assign_coords(depth=((), 5.0, DEPTH)).to_netcdf("other.nc")
    said = command("detect", "other.nc", "--climatology", "base.nc", status=2).stderr
    assert "but not that of the input, which is of depth 5 m" in said


def test_trends_and_objects_keep_the_names_of_members(command):
    ocean(members=2, depths=(0.5,)).to_netcdf("all.nc")
    for name, level in ("out", "all"), ("own", 1):
        maps = "--yearly", f"{name}-y.nc", "--categories", f"{name}-c.nc"
        command("detect", "all.nc", "--level", level, *BASE, *SHORT, *maps)
        command("trend", f"{name}-y.nc", "--min-coverage", "0.5", "-o", f"{name}-t.nc")
        files = "-o", f"{name}.nc", "--daily", f"{name}.csv", "--labels", f"{name}-l.nc"
        command("track", f"{name}-c.nc", *files)
    for ending in "-t.nc", "-l.nc":
        assert_is_layer(opened(f"out{ending}"), opened(f"own{ending}"), member="=r2")
    objects, own = opened("out.nc"), opened("own.nc")
    assert objects.isel(object=objects.member == "=r2").drop_vars("member").equals(own)
    assert [row for row in rows("out.csv") if row.pop("member") == "'=r2"] == rows("own.csv") != []
    assert set(sstclim.track("out-c.nc").objects["member"]) == {"r1", "=r2"}
    command("track", "out-c.nc", "--level", "1", "-o", "one.nc", "--labels", "one-l.nc")
    assert opened("one.nc").equals(own)
    assert opened("one-l.nc").equals(opened("own-l.nc"))


def write_stations(path, names=("007", "=Bay, north"), start=0):
    """The second station begins a year later. Gives each one's lines."""
    series, lines = ocean(5).isel(lat=0, lon=0), {}
    for at, name in enumerate(names):
        own = series.isel(depth=at % 2, time=slice(start + 365 * at, None)).dropna("time")
        days, values = own.time.dt.strftime("%Y-%m-%d").values, own.values
        lines[name] = [f'{t},"{name}",{at - 30},115,{v:.2f}\n' for t, v in zip(days, values)]
    with open(path, "w") as file:
        file.writelines(["date,site,lat,lon,temp\n", *itertools.chain(*lines.values())])
    return lines


def test_stations_keep_their_names_places_and_years(command):
    lines = write_stations("all.csv")
    with open("one.csv", "w") as file:
        file.writelines(["date,site,lat,lon,temp\n", *lines["=Bay, north"]])
    for source, name, flags in ("all.csv", "out", ["--level", "all"]), ("one.csv", "own", []):
        for ending in "nc", "csv":
            base = f"{name}-base.{ending}"
            command("run", source, *flags, "-o", base)
            command(
                "detect", source, *flags, "--climatology", base, *SHORT, "-o", f"{name}.{ending}"
            )
        command("extract", source, *flags, "-o", f"{name}-days.nc")
    base, events, days = opened("out-base.nc"), opened("out.nc"), opened("out-days.nc")
    assert (base.site.values.tolist(), base.lat.values.tolist()) == (list(lines), [-30, -29])
    assert_is_layer(base, opened("own-base.nc"), site="=Bay, north")
    later = events.isel(event=events.site == "=Bay, north").drop_vars("site")
    assert later.equals(opened("own.nc"))
    own = opened("own-days.nc").sst.squeeze()
    np.testing.assert_array_equal(days.sst[1, -own.size :], own)
    assert days.sst[1, : -own.size].isnull().all()
    maps = "--yearly", "y.nc", "--categories", "c.nc"
    command("detect", "all.csv", "--level", "all", "--climatology", "out-base.nc", *maps)
    assert "holds stations" in command("track", "c.nc", status=2).stderr
    assert "Layer 1 (site =Bay, north): " in command("trend", "y.nc").stderr  # it has two years
    for trends in opened("trend.nc"), sstclim.trend("y.nc"):
        assert trends.days_trend.notnull().values.tolist() == [True, False]
        np.testing.assert_array_equal(trends.lat, [-30, np.nan])  # and not the first one's place
    table = rows("out.csv")
    assert {row["site"] for row in table} == {"007", "'=Bay, north"}
    assert [row for row in table if row.pop("site") != "007"] == rows("own.csv")

    command("detect", "one.csv", "--climatology", "out-base.csv", *SHORT, "-o", "single.csv")
    assert rows("single.csv") == rows("own.csv")
    command("run", "all.csv", "--level", "all", "-o", "out-base.csv")  # it knows its own table
    command("run", "out-days.nc", "--level", "all", "-o", "again.nc")
    assert opened("again.nc").thresh.variable.equals(base.thresh.variable)


@pytest.mark.filterwarnings("ignore")
def test_a_zarr_store_has_named_layers_too(command):
    pytest.importorskip("zarr")
    sst = ocean(members=2, years=1)[3:9].fillna(15)
    sst.to_dataset().to_zarr("all.zarr")
    command("extract", "all.zarr", "--level", "all")
    assert opened("extract.nc").sst.transpose(*sst.dims).equals(sst)


def test_layers_that_differ_between_files_are_refused(command):
    sst = ocean(members=2, years=1)
    sst[:100].to_netcdf("a.nc")
    for other, cause in (
        (sst[100:].assign_coords(depth=("depth", [0.5, 12], DEPTH)), "depth 10 m against"),
        (sst[100:].assign_coords(member=["r1", "r9"]), "against member r9"),
        (sst[100:, :1], "against 2 layers along depth"),
    ):
        other.to_netcdf("b.nc")
        said = command("run", "a.nc", "b.nc", "--level", "all", "-o", "out.nc", status=2).stderr
        assert "a.nc and b.nc have different layers" in said
        assert cause in said
    assert "no folder of days" in command("run", "a.nc", "--level", "all", status=2).stderr
    assert sorted(os.listdir()) == ["a.nc", "b.nc"]


def test_a_layer_below_the_sea_floor_is_missing_and_warnings_name_their_layers(command):
    sst = ocean(depths=(0.5, 5000, 10), years=1)
    sst[:, 1] = np.nan
    sst.to_netcdf("all.nc")
    flags = "--level", "all", "-o", "out.nc", "--point", "-40", "1", "--report", "report.json"
    said = command("run", "all.nc", *flags).stderr
    assert "Layer 1 (depth 5000 m): The input has no value there" in said
    assert "Layer 2 (depth 10 m): " in said
    assert "Layer 0" not in said
    assert opened("out.nc").seas.notnull().any(["doy", "lat", "lon"]).values.tolist() == [1, 0, 1]
    with open("report.json") as file:
        first, _, last = json.load(file)["layers"]
    assert (first["missing_days"], last["layer"]) == ([], "depth 10 m")
    assert last["missing_days"]
    assert "3 layers along depth" in command("plan", "all.nc", *flags[:4]).stdout


def test_resume_keeps_finished_layers_and_then_the_whole(command, monkeypatch):
    ocean(years=1).to_netcdf("all.nc")
    job = "run", "all.nc", "--level", "all", "-o"
    command(*job, "whole.nc")

    def fail(*_):
        raise sstclim.ResourceError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(stacking, "stack_files", fail)
        command(*job, "out.nc", status=3)
    command(*job, "out.nc", "--resume", "--report", "report.json")
    with open("report.json") as file:
        assert [each["bytes_read"] for each in json.load(file)["layers"]] == [0, 0]
    assert opened("out.nc").identical(opened("whole.nc"))
    assert "Kept out.nc" in command(*job, "out.nc", "--resume").stdout
    assert not hidden()


def test_a_chunk_of_several_layers_is_read_and_inflated_once(command):
    sst = ocean(members=2, years=1)
    sst.to_netcdf("all.nc", encoding={"sst": {"zlib": True, "chunksizes": (2, 2, 1, 2, 2)}})
    command("extract", "all.nc", "--level", "all", "--report", "report.json")
    with open("report.json") as file:
        read = [each["bytes_read"] > 0 for each in json.load(file)["layers"]]
    assert read == [True, True, False, False]  # the second member lies in the first one's chunks
    assert _native.kept_chunks() == (0, 0)
    np.testing.assert_array_equal(opened("extract.nc").sst.transpose(*sst.dims), sst)


@pytest.fixture
def fetched(monkeypatch):
    """Counts the requests for each of the variable's chunks, once the layers have been listed."""

    def counted_run(*arguments):
        counts.clear()
        return run_layers(*arguments)

    def get(self, key, start=0, end=None):
        if re.match(r"sst/(c/)?\d", key) and start >= 0:  # and not a shard's index
            counts[key, start] += 1
        return real(self, key, start, end)

    counts, real = collections.Counter(), Folder.get
    monkeypatch.setattr(Folder, "get", get)
    monkeypatch.setattr("sstclim.cli.layered.run_layers", counted_run)
    return counts


@pytest.mark.parametrize("encoding", [{}, {"shards": (200, 2, 2, 2, 2)}])
def test_a_zarr_chunk_of_several_layers_is_fetched_once(command, fetched, encoding):
    sst = ocean(members=3, depths=(0.5, 10, 20), years=1)
    store = save_zarr(sst, (100, 2, 2, 1, 2), **encoding)
    command("extract", store, "--level", "all", "--threads", 1)
    assert list(fetched.values()) == [1] * (4 * 2 * 2 * 2)
    assert _native.kept_chunks() == (0, 0)
    np.testing.assert_array_equal(opened("extract.nc").sst.transpose(*sst.dims), sst)


def test_zarr_chunks_that_find_no_room_are_fetched_for_each_layer(command, fetched, monkeypatch):
    real, sst = _native.keep_chunks, ocean(years=1)
    monkeypatch.setattr(_native, "keep_chunks", lambda room: real(min(room, 8000)))  # for two
    said = command("extract", save_zarr(sst, (100, 2, 2, 2)), "--level", "all").stdout
    assert "those not kept were inflated for each layer" in said
    assert min(fetched.values()) == 1 < max(fetched.values())
    np.testing.assert_array_equal(opened("extract.nc").sst.transpose(*sst.dims), sst)


def test_every_layer_learns_that_a_kept_zarr_chunk_is_absent(command, fetched):
    pytest.importorskip("zarr", minversion="3")
    sst = ocean(years=1)
    sst[100:200] = 0
    store = save_zarr(sst, (100, 2, 2, 2), fill_value=0.0)
    said = command("extract", store, "--level", "all").stderr
    assert "warning: all.zarr has chunks of sst that are absent" in said  # and names no layer
    assert fetched["sst/c/1/0/0/0", 0] == 1
    np.testing.assert_array_equal(opened("extract.nc").sst.transpose(*sst.dims), sst)


@pytest.mark.parametrize("is_zarr", [False, True])
@pytest.mark.parametrize("needed", [700_000_000, 2_000_000_000])
def test_kept_chunks_give_way_to_a_layer_that_needs_their_memory(
    command, monkeypatch, needed, is_zarr
):
    def open_products(self):
        self.sweep.resources.require(needed)
        real(self)

    real, sst = Extraction.open_products, ocean(years=1)
    monkeypatch.setattr(Extraction, "open_products", open_products)
    sst.to_netcdf("all.nc", encoding={"sst": {"zlib": True, "chunksizes": (9, 2, 2, 2)}})
    memory = resident_bytes() + 1_000_000_000
    path = save_zarr(sst, (90, 2, 2, 2)) if is_zarr else "all.nc"
    job = "extract", path, "--level", "all", "--memory", f"{memory // 10**6}MB"
    if needed < 1_000_000_000:
        assert "Memory could keep none of them" in command(*job).stdout
        np.testing.assert_array_equal(opened("extract.nc").sst.transpose(*sst.dims), sst)
    else:
        assert f"--memory allows {memory // 10**6 / 1000:.1f} GB" in command(*job, status=3).stderr
    assert _native.kept_chunks() == (0, 0)
    assert not hidden()


@pytest.mark.parametrize("job", ["run", "detect"])
def test_the_first_layer_says_which_baseline_it_rests_on(command, job):
    ocean().to_netcdf("all.nc")
    said = command(job, "all.nc", "--level", "all", *BASE, "--detrend", "-o", "out.nc").stdout
    assert said.count("2001-2002, detrended over 2001-2003") == 1


def test_a_table_with_every_member_at_every_depth_has_a_dimension_for_each(command):
    sst = ocean(members=3, years=1).isel(member=[0, 2], lat=[0], lon=[0])
    sst.to_netcdf("all.nc")
    command("extract", "all.nc", "--level", "all", "-o", "table.csv")
    command("extract", "table.csv", "--level", "all", "-o", "back.nc")
    found = opened("back.nc").sst.squeeze().transpose("time", "member", "depth")
    np.testing.assert_allclose(found, sst.squeeze(), atol=1e-5)


def test_lead_times_keep_their_coordinate():
    leads = np.array([36, 48], "m8[h]").astype("m8[ns]")
    sst = ocean(years=1).rename(depth="lead").assign_coords(lead=leads)
    found = sstclim.extract(sst, level="all").lead
    assert (found.values.tolist(), found.units) == ([1.5, 2], "days")


@pytest.mark.parametrize("as_file", [False, True])
def test_the_functions_take_all_layers(tmp_path, as_file):
    sst = ocean(members=2)
    layer = {"member": "=r2", "depth": 10}
    whole, one = sst, sst.sel(layer)
    if as_file:
        whole, one = tmp_path / "all.nc", tmp_path / "one.nc"
        sst.to_netcdf(whole)
        sst.sel(layer).to_netcdf(one)

    def dataset(result):
        return result.to_xarray() if as_file else result

    base, own_base = sstclim.climatology(whole, level="all"), sstclim.climatology(one)
    assert_is_layer(dataset(base), dataset(own_base), **layer)
    assert base.seas.shape == (2, 2, 365, 2, 2)
    output = {"output": tmp_path / "out.nc"} if as_file else {}
    with sstclim.anomaly(whole, level="all", climatology=base, **output) as found:
        assert_is_layer(found, sstclim.anomaly(one, climatology=own_base), **layer)
    asked = {"yearly": True, "categories": True, "area": True, "min_duration": 2}
    found = sstclim.detect(whole, level="all", climatology=base, **asked)
    own = sstclim.detect(one, climatology=own_base, **asked)
    assert dataset(sstclim.detect(whole, level=3, climatology=base, **asked)).equals(dataset(own))
    maps, events = dataset(own).drop_dims("event"), dataset(found)
    assert_is_layer(events, maps, **layer)
    is_its = (events.layer_member == "=r2") & (events.layer_depth == 10)
    np.testing.assert_array_equal(events.intensity_max[is_its], dataset(own).intensity_max)
    trends = [sstclim.trend(each, min_coverage=0.5) for each in (found, own)]
    assert_is_layer(*trends, **layer)
    if as_file:
        base.write(tmp_path / "base.nc")
        assert_is_layer(
            opened(tmp_path / "base.nc").astype("f8"),
            dataset(own_base).astype("f4").astype("f8"),
            **layer,
        )


def test_a_python_warning_names_its_layer():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sstclim.extract(ocean(years=1), level="all")
    (message,) = [str(each.message) for each in caught if each.category is sstclim.SstclimWarning]
    assert message.startswith("Layer 1 (depth 10 m): ")


def test_a_picture_is_of_one_layer_and_says_which(command):
    pytest.importorskip("matplotlib")
    ocean(years=1).to_netcdf("all.nc")
    command("run", "all.nc", "--level", "all", "-o", "base.nc")
    said = command("plot", "base.nc", "--day", "07-15", status=2).stderr
    assert "0: depth 0.5 m, 1: depth 10 m" in said
    said = command("plot", "base.nc", "--day", "07-15", "--depth", "9").stdout
    assert "Drawing layer 1 (depth 10 m) of base.nc" in said
