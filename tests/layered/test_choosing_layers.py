"""Which layer is taken, of an input or of a result, and what is said if it may be the wrong one."""

import json
import os

import numpy as np
import pytest
from layer_cases import BASE, SHORT, ocean, opened, rows, save_zarr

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


@pytest.mark.parametrize(
    ("saved", "cells"), [("b.nc", ()), ("folder", ()), ("b.csv", ("--point", -40, 1))]
)
def test_a_baseline_of_another_member_at_the_same_depth_is_warned_of(command, saved, cells):
    ocean(members=2).to_netcdf("all.nc")
    command("run", "all.nc", "--level", 1, *HOBDAY, *cells, "-o", saved)
    search = "detect", "all.nc", "--climatology", saved, *cells, "--level"
    said = command(*search, 3).stderr
    assert f"{saved} is of member r1, and the input is read at member =r2." in said
    assert said.count(" is of ") == 1
    assert " is of " not in command(*search, 1).stderr
    assert command(*search, 2).stderr.count(" is of ") == 2  # the depth differs too
    # It is the member that counts, and not its number.
    ocean(members=2)[:, ::-1].to_netcdf("all.nc")
    assert " is of " not in command(*search, 3).stderr
    assert "Layer 1 (member =r2 and depth 10 m): " in command(*search, "all").stderr


def test_members_without_names_or_named_otherwise_go_by_their_numbers(command):
    sst = members([1, 2])
    sst.drop_vars("member").to_netcdf("bare.nc")
    sst.rename(member="realization").to_netcdf("renamed.nc")
    command("run", "bare.nc", "--level", 0, *HOBDAY, "-o", "b.nc")
    for source, told in ("bare.nc", "is of member 0"), ("renamed.nc", "is of level 0"):
        assert told in command("detect", source, "--climatology", "b.nc", "--level", 1).stderr
        assert (
            " is of " not in command("detect", source, "--climatology", "b.nc", "--level", 0).stderr
        )


def test_a_baseline_or_mmm_of_another_member_is_warned_of_in_every_form(command):
    sst = members(["a", "b"])
    sst.to_netcdf("all.nc")
    whole = sstclim.climatology(sst, level="all", preset="hobday")
    whole.sel(member="a").to_netcdf("selected.nc")
    told = "is of member a, and the input is read at member b"
    for baseline in (
        whole.sel(member="a"),
        "selected.nc",
        sstclim.climatology("all.nc", level=0, preset="hobday"),
        sstclim.climatology(sst.sel(member="a"), preset="hobday"),
    ):
        with pytest.warns(sstclim.SstclimWarning, match=told):
            sstclim.anomaly(sst.sel(member="b"), climatology=baseline)

    command("dhw", "all.nc", "--level", 0, "--years", "2001-2002", "-o", "d.nc")
    assert told in command("dhw", "all.nc", "--level", 1, "--mmm", "d.nc").stderr
    stress = sstclim.dhw(sst, level="all", years=(2001, 2002))
    with pytest.warns(sstclim.SstclimWarning, match=told):
        sstclim.dhw(sst, level=1, mmm=stress.mmm.sel(member="a"))


def test_validate_finds_the_member_of_a_reference(command):
    members(["a", "b"]).to_netcdf("all.nc")
    command("run", "all.nc", "--level", "all", "-o", "whole.nc")
    command("run", "all.nc", "--level", 1, "-o", "one.nc")
    assert "sstclim_labels" not in opened("whole.nc").attrs
    assert opened("one.nc").attrs["sstclim_labels"] == '{"member": "b"}'
    assert "Comparing layer 1 (member b)" in command("validate", "whole.nc", "one.nc").stdout
    opened("one.nc").assign_attrs(sstclim_labels="[1]").to_netcdf("bad.nc")
    assert "damaged attribute" in command("validate", "whole.nc", "bad.nc", status=2).stderr


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC", "zarr"])
@pytest.mark.parametrize("labels", [["r1", "r2"], np.int32([1, 2])])
@pytest.mark.parametrize("has_dimension", [False, True])
def test_files_of_one_member_each_are_told_apart(command, form, labels, has_dimension):
    sst, paths = members(labels), []
    for at in 0, 1:
        one = sst.isel(member=[at] if has_dimension else at)
        if form == "zarr":
            paths.append(f"{at}.zarr")
            os.rename(save_zarr(one, one.shape), paths[-1])
        else:
            paths.append(f"{at}.nc")
            one.to_netcdf(paths[-1], format=form)
    command("run", paths[0], *HOBDAY, "-o", "b.nc")
    assert " is of " not in command("detect", paths[0], "--climatology", "b.nc").stderr
    said = command("detect", paths[1], "--climatology", "b.nc").stderr
    assert f"is of member {labels[0]}, and the input is read at member {labels[1]}" in said

    sstclim.climatology(sst, level="all", preset="hobday").to_netcdf("whole.nc")
    assert abs(sstclim.anomaly(paths[1], climatology="whole.nc").anomaly.mean()) < 2


def searched(command, sst, *level):
    sst.to_netcdf("all.nc")
    outputs = "-o", "e.nc", "--yearly", "y.nc", "--categories", "c.nc"
    command("detect", "all.nc", *BASE, *SHORT, *(level or ("--level", "all")), *outputs)


OF_RESULTS = pytest.mark.parametrize(("job", "saved"), [("trend", "y.nc"), ("track", "c.nc")])


@OF_RESULTS
def test_depth_chooses_the_nearest_layer_of_a_result(command, job, saved):
    def values(result):
        dataset = result if isinstance(result, xr.Dataset) else result.to_xarray()
        return dataset.reset_coords(drop=True)

    searched(command, ocean(depths=(0.5, 10, 50), years=4))
    command(job, saved, "--level", 1, "-o", "level.nc")
    said = command(job, saved, "--depth", 12, "-o", "depth.nc")
    assert "The nearest level is at 10 m." in said.stdout
    found = opened("depth.nc")
    assert found.equals(opened("level.nc"))
    assert found.attrs["sstclim_depth"] == 10
    assert json.loads(found.attrs["sstclim_settings"])["depth"] == 12
    assert "no level near 900 m; it is read at 50 m" in command(job, saved, "--depth", 900).stderr
    assert "chooses a level too" in command(job, saved, "--depth", 1, "--level", 0, status=2).stderr

    function = getattr(sstclim, job)
    expected = values(function(saved, level=1))
    assert not expected.equals(values(function(saved, level=2)))
    for source in saved, opened(saved), opened(saved).sel(depth=10):
        assert values(function(source, depth=12)).equals(expected)

    # A file's depth served the temperatures.
    with open("job.yaml", "w") as file:
        file.write("depth: 12\n")
    command(job, saved, "--config", "job.yaml", "-o", "each.nc")
    assert len(set(opened("each.nc").depth.values)) == 3


@OF_RESULTS
def test_depth_is_held_against_a_result_that_it_cannot_choose_from(command, job, saved):
    def said(depth, status=0):
        return command(job, saved, "--depth", depth, status=status).stderr

    searched(command, ocean(members=2))
    assert "of which 2 are at 10 m. Choose one with --level" in said(10, 2)
    searched(command, members(["a", "b"]).drop_vars("depth"))
    assert "but not their depths" in said(0, 2)
    searched(command, ocean(), "--depth", 10)
    assert "no level near" not in said(11)
    assert "no level near 200 m; it is read at 10 m" in said(200)
    searched(command, ocean()[:, 0].drop_vars("depth"), "--level", 0)
    assert "does not say how deep it is" in said(10, 2)
    said(0)


def test_shards_of_a_trend_of_different_layers_are_not_joined(command):
    searched(command, ocean())
    command("trend", "y.nc", "--depth", 0, "--shard", "0/2")
    command("trend", "y.nc", "--depth", 10, "--shard", "1/2")
    assert not os.path.exists("trend.nc")


def test_validate_compares_the_layer_that_is_chosen(command):
    ocean().to_netcdf("all.nc")
    ocean()[:, 1].drop_vars("depth").to_netcdf("one.nc")
    command("run", "all.nc", "--level", "all", "-o", "whole.nc")
    command("run", "one.nc", "-o", "plain.nc")
    for pair in ("whole.nc", "plain.nc"), ("plain.nc", "whole.nc"), ("whole.nc", "whole.nc"):
        assert "layer 1 (depth 10 m)" in command("validate", *pair, "--depth", 9).stdout
    command("validate", "whole.nc", "plain.nc", "--level", 0, status=1)
    assert "no level near" in command("validate", "whole.nc", "plain.nc", "--depth", 90).stderr
    said = command("validate", "plain.nc", "plain.nc", "--depth", 9, status=2).stderr
    assert "does not say how deep" in said


def test_depth_chooses_the_layer_of_a_picture_of_objects(command):
    pytest.importorskip("matplotlib")
    searched(command, ocean())
    command("track", "c.nc", "--labels", "l.nc")
    command("plot", "l.nc", "--id", 1, "--depth", 9, "-o", "p.png")
    for source in "l.nc", sstclim.track("c.nc", labels=True):
        figure = sstclim.plot(source, id=1, depth=9)
        texts = figure.findobj(lambda each: hasattr(each, "get_text"))
        assert any("depth 10 m" in each.get_text() for each in texts)
