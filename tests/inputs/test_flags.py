"""Quality flags, ERA5's two versions and --daily-stat: all that has a say in a day's value."""

import json
import warnings

import numpy as np
import pytest
from archives import DEFLATED, date_range, grid_axes, sample_field, time_axis, write_file
from numpy.testing import assert_allclose, assert_array_equal
from oracle import result

import sstclim

xarray = pytest.importorskip("xarray")
pytestmark = [
    pytest.mark.usefixtures("one_trial_process"),
    pytest.mark.filterwarnings("ignore::sstclim.SstclimWarning"),
]

DATES = date_range((2001, 1, 1), 4)
ALL_DAYS = "01-01..01-04"  # the default days leave out one that has no value
MAP = ("time", "lat", "lon")
SCALE = {"flag_values": np.int8([1, 2, 4]), "flag_meanings": "good probably_good bad"}


def by_day(values, stat):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of days without a value
        return getattr(np, f"nan{stat}")(values.reshape(len(DATES), -1, *values.shape[1:]), axis=1)


def random_storage(rng, shape):
    kind = rng.choice(["contiguous", "chunks", "deflated", "library"], p=[0.3, 0.2, 0.4, 0.1])
    if kind == "contiguous":
        return {}
    chunks = {"chunksizes": [int(rng.integers(max(size // 8, 1), size + 1)) for size in shape]}
    return {
        **chunks,
        **{"chunks": {}, "deflated": DEFLATED, "library": {"compression": "zstd"}}[kind],
    }


def random_case(rng):
    """Gives values, the variables beside them, and a region with the columns that it holds."""
    hours = (0, 6, 12) if rng.random() < 0.5 else (12,)
    cols = int(rng.choice([9, 150, 5000]))
    values = sample_field(len(DATES) * len(hours), 5, cols, seed=rng.integers(1000))
    lon = np.arange(cols) * 360 / cols
    beside = {
        **time_axis(DATES, "hours since 2001-01-01", hours=hours),
        **grid_axes(values, lon=lon, dtype="f8"),
    }
    if rng.random() < 0.5:
        return values, beside, {}, np.s_[...]
    return (
        values,
        beside,
        {"region": (-50.01, 45.01, -9.8, 0)},
        np.s_[:, 1:, (lon < 45.01) | (lon > 309.99)],
    )


def stored(rng, values):
    if rng.random() < 0.5:
        return values, {"units": "degC", "_FillValue": np.nan}
    scale = rng.choice([0.01, -0.01])
    packed = np.where(np.isnan(values), -32768, np.rint(values / scale)).astype("i2")
    return packed, {"units": "degC", "scale_factor": scale, "_FillValue": np.int16(-32768)}


def sources_of(path, seed):
    """The file, and in turn each way in which xarray may hold it."""
    options = [{}, {"chunks": {"time": 2}}, {"mask_and_scale": False}][seed % 3]
    with xarray.open_dataset(path, **options) as dataset:
        yield from (path, dataset)


@pytest.mark.parametrize("seed", range(15))
def test_only_values_with_a_kept_flag_count(seed, tmp_path):
    rng = np.random.default_rng(seed)
    values, variables, job, cells = random_case(rng)
    field, attributes = stored(rng, values)
    names, kept = ["qc", "spike_qc"][: rng.integers(1, 3)], values.copy()
    for name in names:
        along = MAP if rng.random() < 0.85 else MAP[:1]
        flags = rng.choice(np.int8([1, 2, 4]), values.shape[: len(along)])
        variables[name] = along, flags, SCALE, random_storage(rng, flags.shape)
        kept[flags == 4] = np.nan
    attributes["ancillary_variables"] = " ".join(names)
    variables["sst"] = MAP, field, attributes, random_storage(rng, field.shape)
    stat = rng.choice(["mean", "max", "min"])
    for source in sources_of(write_file(tmp_path / "a.nc", variables), seed):
        flags = {"keep_flags": [2, 1], "daily_stat": stat, "days": ALL_DAYS}
        found = sstclim.climatology(source, window=1, precision="exact", **flags, **job)
        assert_allclose(found.seas, by_day(kept, stat)[cells], atol=1e-9)


@pytest.mark.parametrize("seed", range(9))
def test_era5s_final_values_are_taken_and_else_the_preliminary(seed, tmp_path):
    rng = np.random.default_rng(seed)
    values, variables, job, cells = random_case(rng)
    final, preliminary, change = values.copy(), values.copy(), rng.integers(1, len(values))
    final[change:], preliminary[: change - 1] = np.nan, np.nan
    preliminary[change - 1] += 1  # both have this step
    order = slice(None, None, rng.choice([1, -1]))
    field, attributes = stored(rng, np.stack([final, preliminary][order], axis=1))
    variables["expver"] = ("expver",), np.int32([1, 5])[order]
    variables["sst"] = (
        ("time", "expver", "lat", "lon"),
        field,
        attributes,
        random_storage(rng, field.shape),
    )
    stat = rng.choice(["mean", "max", "min"])
    for source in sources_of(write_file(tmp_path / "a.nc", variables), seed):
        found = sstclim.climatology(source, window=1, daily_stat=stat, **job)
        assert_allclose(found.seas, by_day(values, stat)[cells], atol=0.0011)


def write_flagged(flags, ancillary=None, storage=DEFLATED):
    """Each of the `flags` marks the second day as bad, where the value is 30."""
    values = np.float32([10, 30, 12, 13])[:, None, None] * np.ones((1, 2, 3), "f4")
    attributes = {"units": "degC", **({"ancillary_variables": ancillary} if ancillary else {})}
    variables = {**time_axis(DATES, "days since 2001-01-01"), **grid_axes(values)}
    variables["sea_surface_temperature"] = MAP, values, attributes, storage
    for name, (good, bad, its) in flags.items():
        variables[name] = MAP, np.where(values == 30, bad, good).astype("i1"), its, storage
    return write_file("a.nc", variables)


GHRSST = {
    "l2p_flags": (0, 0, {"flag_masks": np.int8([1, 2]), "flag_meanings": "land ice"}),
    "quality_level": (
        5,
        1,
        {"flag_values": np.int8([1, 5]), "flag_meanings": "bad_data best_quality"},
    ),
}


@pytest.mark.parametrize("ancillary", [None, "l2p_flags quality_level absent"])
def test_flags_are_named_until_some_are_kept(command, ancillary):
    write_flagged(GHRSST, ancillary)
    said = command("a.nc", "--window", 1, "-o", "b.nc").stderr
    assert "quality_level (1 bad_data, 5 best_quality)" in said
    assert "--keep-flags 5" in said
    assert_array_equal(result("b.nc")[1][0, :, 0, 0], [10, 30, 12, 13])
    job = "a.nc", "--window", 1, "--days", ALL_DAYS, "-o", "b.nc"
    assert "whatever" not in command("--keep-flags", 4, 5, *job).stderr
    assert_array_equal(result("b.nc")[1][0, :, 0, 0], [10, np.nan, 12, 13])
    with pytest.warns(sstclim.SstclimWarning, match="quality flags in quality_level"):
        sstclim.climatology(xarray.load_dataset("a.nc"), window=1)


def test_flags_that_cannot_be_kept_are_refused(command):
    write_flagged({"qc": (1, 4, SCALE)}, "qc")
    assert (
        "qc (1 good, 2 probably_good, 4 bad)" in command("a.nc", "--keep-flags", 9, status=2).stderr
    )
    with pytest.raises(sstclim.InputError, match="Pass the whole Dataset"):
        sstclim.climatology(xarray.load_dataset("a.nc").sea_surface_temperature, keep_flags=1)
    write_flagged({"qc": (1, 4, SCALE)})
    assert "no quality flags" in command("a.nc", "--keep-flags", 1, status=2).stderr


def test_detect_passes_over_flagged_values(command):
    path = write_flagged({"qc": (1, 4, SCALE)}, "qc")
    baseline = sstclim.climatology(path, window=3, days="all", percentile=51)
    for source in path, xarray.load_dataset(path):
        for keep, is_hot in (None, True), (1, False):
            events = sstclim.detect(
                source, climatology=baseline, min_duration=1, max_gap=0, keep_flags=keep
            )
            table = events if isinstance(events, xarray.Dataset) else events.to_xarray()
            assert (table.intensity_max > 10).any() == is_hot


def test_the_new_settings_enter_a_recipe_only_when_they_are_set(command):
    write_flagged({"qc": (1, 4, SCALE)}, "qc")

    def recipe(**settings):
        return json.loads(
            sstclim.climatology("a.nc", window=1, **settings).to_xarray().sstclim_settings
        )

    plain, chosen = recipe(), recipe(keep_flags="2,1", daily_stat="max", depth=0)
    assert {key: chosen[key] for key in chosen.keys() - plain.keys()} == {
        "keep_flags": [1, 2],
        "daily_stat": "max",
        "depth": 0,
    }
    job = ("a.nc", "--window", 1, "-o", "b.nc", "--resume")
    command(*job)
    assert "from other settings" in command(*job, "--keep-flags", 1).stderr


@pytest.mark.usefixtures("gpu")
def test_a_device_leaves_flagged_values_to_the_host(command):
    write_flagged({"qc": (1, 4, SCALE)}, "qc")
    job = ("a.nc", "--window", 1, "--keep-flags", 1, "--backend", "gpu", "-o", "b.nc")
    assert "a.nc is read by its flags" in command("plan", *job).stdout
    command(*job, "--days", ALL_DAYS)
    assert_array_equal(result("b.nc")[1][0, :, 0, 0], [10, np.nan, 12, 13])


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("t,temp,other,temp_qc", "temp_qc"),
        ("t,SURF_TEMP_C,BOT_FLAG,SURF_FLAG", "SURF_FLAG"),
        ("t,sst,other,Flag", "Flag"),
    ],
)
def test_a_table_has_its_flags_in_a_column(command, tmp_path, header, name):
    rows = ["2001-01-01,10,4,1", "2001-01-02,85,1,4", "2001-01-03,12,4,1"]
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    assert_array_equal(sstclim.climatology("a.csv", window=1, keep_flags=1).seas.ravel(), [10, 12])
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]).replace("85", "25"))
    assert f"quality flags in {name} (1, 4)" in command("plan", "a.csv", "--window", 1).stderr
