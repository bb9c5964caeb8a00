"""Events that can be worked out on paper. The mean is 10 and the threshold 11, unless given."""

import warnings

import netCDF4
import numpy as np
import pytest
from heatwave_cases import write_baseline, write_sst

import sstclim

pytestmark = pytest.mark.filterwarnings("ignore::sstclim.SstclimWarning")


@pytest.fixture
def find(tmp_path, engine):
    def find(values, baseline=None, first=(2001, 1, 1), skip=(), **flags):
        source = write_sst(tmp_path / "sst.nc", values, first, skip=skip)
        saved = write_baseline(tmp_path / "baseline.nc", **(baseline or {}))
        maps = {"categories": True, "yearly": True}
        return sstclim.detect(source, climatology=saved, backend=engine, **maps, **flags)

    return find


def drawn(days):
    return [{"#": 11.5, ".": 10.5, "?": np.nan}[day] for day in days]


@pytest.mark.parametrize(
    ("days", "flags", "categories"),
    [
        (".####.", {}, "000000"),
        (".#####.", {}, "0111110"),
        ("#####..#####", {}, "111111111111"),
        ("#####...#####", {}, "1111100011111"),
        ("#####.####.#####", {}, "1111100000011111"),
        ("#####.###", {}, "111110000"),
        ("###?###", {}, "0000000"),
        ("#####??#####", {}, "111111111111"),
        ("##.#.##", {"min_duration": 2, "max_gap": 3}, "1111111"),
        ("#.#", {"min_duration": 1, "max_gap": 0}, "101"),
        ("." * 62 + "#" * 200 + ".", {}, "0" * 62 + "1" * 200 + "0"),
    ],
)
def test_long_runs_are_events_and_only_then_joined(find, days, flags, categories):
    found = find(drawn(days), **flags)
    assert "".join(map(str, found.categories.ravel())) == categories
    assert found.events["duration"].tolist() == [len(run) for run in categories.split("0") if run]


@pytest.mark.parametrize("sign", [1, -1])
def test_metrics_follow_from_the_anomalies(find, sign):
    anomalies = np.array([0, 0.5, 1.5, 3, 2, 3, 1.5, -0.5, 0])
    found = find(10 + sign * anomalies, {"thresh": 10.0 + sign}, cold=sign < 0)
    event = {name: column.item() for name, column in found.events.items()}
    dates = [str(event[f"date_{each}"]) for each in ("start", "peak", "end")]
    assert dates == ["2001-01-03", "2001-01-04", "2001-01-07"]
    assert event["intensity_max"] == sign * 3
    assert event["intensity_cumulative"] == sign * 11
    assert event["intensity_mean"] == sign * 2.2
    assert event["intensity_var"] == pytest.approx(np.std(anomalies[2:7]))
    assert event["rate_onset"] == pytest.approx((3 - 1) / 1.5)
    assert event["rate_decline"] == pytest.approx((3 - 0.5) / 3.5)
    assert event["category"] == 3
    assert found.categories.ravel().tolist() == [0, 0, 1, 3, 2, 3, 1, 0, 0]


def test_rates_stop_at_the_ends_of_the_record(find):
    events = find([12, 13, 16, 13, 13, 13]).events
    assert (events["rate_onset"], events["rate_decline"], events["category"]) == (2, 1, 4)
    events = find([16, 13, 13, 13, 12]).events
    assert (events["rate_onset"], events["rate_decline"]) == (0, 1)
    assert np.isnan(find([12, 13, 13, 13, 16]).events["rate_decline"]).tolist() == [True]


def test_a_tie_is_no_exceedance(find):
    assert len(find([11 + 5e-6] * 9)) == 0
    assert len(find([11 + 5e-6] * 9, precision="exact")) == 1
    assert len(find([11 + 5e-10] * 9, precision="exact")) == 0


def test_a_threshold_at_the_mean_gives_the_highest_category(find):
    assert find([10.01] * 5, {"thresh": 10.0}).events["category"].tolist() == [4]


def test_an_absent_day_counts_as_the_mean(find):
    with pytest.warns(sstclim.SstclimWarning, match="1 day is absent.*2001-01-06"):
        events = find([12] * 11, skip=[5]).events
    assert (events["duration"], events["intensity_cumulative"]) == (11, 20)


def test_a_baseline_without_leap_day_takes_the_mean_of_its_neighbours(find):
    seas = np.full((365, 1, 1), 10.0)
    seas[58], seas[59] = 8, 7
    events = find([12] * 5, {"seas": seas, "length": 365}, first=(2004, 2, 27)).events
    assert events["intensity_cumulative"] == 2 + 4 + 4.5 + 5 + 2


def test_an_event_belongs_to_its_first_year_and_its_days_to_their_own(find):
    found = find([13] * 5 + [10] * 3 + [12] * 371 + [10], first=(2001, 12, 22))
    assert found.year.tolist() == [2001, 2002, 2003]
    maps = {name: each.ravel() for name, each in found.yearly.items()}
    assert maps["count"].tolist() == [2, 0, 0]
    assert maps["days"].tolist() == [7, 365, 4]
    assert maps["intensity_cumulative"].tolist() == [15 + 742, 0, 0]
    np.testing.assert_array_equal(maps["intensity_max"], [3, np.nan, np.nan])


@pytest.mark.parametrize("cold", [False, True])
@pytest.mark.parametrize("precision", ["int16", "exact"])
@pytest.mark.parametrize("engine", ["numpy", "cpu"])
def test_constant_cells_have_no_events(tmp_path, engine, precision, cold):
    values = np.broadcast_to([-1.8, -1.7995, np.float32(-1.8), 0, 29.1237], (740, 1, 5))
    source, saved = write_sst(tmp_path / "sst.nc", values), tmp_path / "baseline.nc"
    job = {"years": "2001-2002", "precision": precision}
    sstclim.climatology(source, **job, preset="hobday", percentile=[10, 90], output=saved)
    for flags in job, {"climatology": saved}, {"climatology": saved, "precision": "exact"}:
        found = sstclim.detect(source, **flags, backend=engine, cold=cold, yearly=True)
        assert len(found) == 0
        assert not found.yearly["count"].any()


def write_ice(path, value, scale, first=(2001, 1, 1), days=730):
    source = write_sst(path, np.full(days, value / scale / 100), first, packed=True)
    with netCDF4.Dataset(source, "a") as file:
        file["sst"].scale_factor = scale
    return source


def assert_no_events(source, baseline):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*under sea ice")
        for cold in False, True:
            assert len(sstclim.detect(source, climatology=baseline, cold=cold)) == 0


ICE = -1.7893  # 0.0007 from the nearest multiple of 0.002
BOTH_SIDES = {"years": "2001-2002", "preset": "hobday", "percentile": [10, 90]}


@pytest.mark.parametrize("name", ["baseline.nc", "baseline.csv", "days"])
def test_ice_from_mixed_packings_is_rounded_in_one_packed_file_too(tmp_path, name):
    old = [
        write_ice(tmp_path / "1.nc", ICE, 0.0001, days=31),
        write_sst(tmp_path / "2.nc", np.full(699, ICE), (2001, 2, 1)),
    ]
    days = "01-10..01-20" if name == "days" else "all"
    held = sstclim.climatology(old, **BOTH_SIDES, days=days, output=tmp_path / name)
    new = write_ice(tmp_path / "new.nc", ICE, 0.0001, (2005, 1, 10), days=11)
    assert_no_events(new, tmp_path / name)
    assert_no_events(new, held)


@pytest.mark.parametrize("name", ["baseline.nc", "baseline.csv"])
def test_ice_that_passed_through_is_not_rounded_in_a_file_of_floats(tmp_path, name):
    old = write_ice(tmp_path / "old.nc", ICE, 0.0001)
    sstclim.climatology(old, **BOTH_SIDES, output=tmp_path / name)
    assert_no_events(write_sst(tmp_path / "new.nc", np.full(9, ICE)), tmp_path / name)


@pytest.mark.parametrize(
    ("old_step", "new_step", "precision", "cold", "shift"),
    [
        (0.0001, 0.0007, "int16", False, 0.0001),  # -1.7892 is the nearest that it can hold
        (0.0001, 0.01, "int16", True, -0.0007),
        (None, 0.0045, "int16", True, -0.002),  # the baseline has -1.790, and -1.791 rounds down
        (0.0001, None, "exact", False, float(np.float32(ICE)) - ICE),
    ],
)
def test_ice_that_another_packing_shifts_is_warned_of(
    tmp_path, engine, old_step, new_step, precision, cold, shift
):
    def write(name, step, days):
        if step:
            return write_ice(tmp_path / name, ICE, step, days=days)
        return write_sst(tmp_path / name, np.full(days, ICE, "f4"))

    baseline = sstclim.climatology(
        write("old.nc", old_step, 730), **BOTH_SIDES, precision=precision
    )
    with pytest.warns(sstclim.SstclimWarning, match="2001-01-01, the value under sea ice differs"):
        found = sstclim.detect(
            write("new.nc", new_step, 40), climatology=baseline, cold=cold, backend=engine
        )
    assert found.events["intensity_max"] == pytest.approx([shift], rel=1e-3)


def test_shifted_ice_is_found_in_any_season_and_a_true_thaw_is_no_shift(tmp_path):
    day = np.arange(12 * 365)
    frozen = (day % 365 > 200) & (day % 365 < 300)
    old = np.round(np.where(frozen, -1.8, 3 + np.sin(day)), 2)[:, None, None].repeat(3, axis=2)
    source = write_sst(tmp_path / "old.nc", old, calendar="noleap", packed=True)
    baseline = sstclim.climatology(source, preset="hobday")
    for change, is_shift in ([3e-4] * 3, True), ([0.01] * 3, False), ([0, 0, 3e-4], False):
        new = write_sst(tmp_path / "new.nc", old + change, calendar="noleap")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            sstclim.detect(new, climatology=baseline)
        assert ["under sea ice" in str(each.message) for each in caught] == [True] * is_shift


@pytest.mark.parametrize("decoded", [False, True])
def test_the_baseline_of_an_array_says_whether_it_was_rounded(tmp_path, decoded):
    source = write_ice(tmp_path / "old.nc", ICE, 0.0001)
    array = pytest.importorskip("xarray").load_dataset(source, mask_and_scale=decoded).sst
    baseline = sstclim.climatology(array, **BOTH_SIDES)
    assert baseline.attrs["sstclim_rounded"] == decoded
    assert_no_events(source, baseline)


def test_missing_days_exceed_a_threshold_that_is_below_the_mean(find):
    events = find([9] * 3 + [np.nan] * 5 + [9], {"thresh": [[[11.0]]] + [[[9.0]]] * 365}).events
    assert (events["duration"], events["intensity_max"], events["category"]) == (5, 0, 4)
