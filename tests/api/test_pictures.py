"""A result in memory gives the picture that its file does, and shows itself in a notebook."""

import pickle
from xml.etree import ElementTree

import numpy as np
import pandas
import pytest
import xarray
from matplotlib.figure import Figure

import sstclim

YEARS = {"years": (2001, 2001), "min_duration": 3}


@pytest.fixture
def sst(monkeypatch):
    monkeypatch.setattr(Figure, "draw_without_rendering", lambda _: None)  # most of the time
    values = 20 + np.random.default_rng(1).normal(size=(730, 2, 3))
    values[400:410, 1] += 9
    time = pandas.date_range("2001-01-01", periods=730)
    places = {"time": time, "lat": [-41.0, -40.0], "lon": [150.0, 151.0, 152.0]}
    return xarray.DataArray(values, places, name="sst", attrs={"units": "degC"})


def drawn(figure):
    axes = figure.axes[0]
    maps = [each.get_array() for each in (*axes.images, *axes.collections)]
    numbers = [np.ma.filled(each.astype(float), -1) for each in maps if each is not None]
    numbers += [each.get_offsets() for each in axes.collections]
    numbers += [path.vertices for each in axes.collections for path in each.get_paths()]
    numbers += [np.asarray(each.get_ydata(), float) for each in axes.lines]
    return np.concatenate([np.ravel(each) for each in numbers])


@pytest.mark.parametrize(
    ("function", "file", "keywords"),
    [
        (sstclim.detect, "output", {"point": (-40, 151)}),
        (sstclim.detect, "yearly", {"period": 2002, "field": "count"}),
        (sstclim.detect, "categories", {"day": "2002-02-08"}),
        (sstclim.detect, "area", {"period": ("2002-01", None)}),
        (sstclim.anomaly, "output", {"day": np.datetime64("2002-02-08")}),
    ],
)
def test_a_result_is_drawn_as_its_file_is(sst, tmp_path, function, file, keywords):
    path = tmp_path / ("it.csv" if file == "area" else "it.nc")
    result = function(sst, **YEARS, **{file: path}).load()
    ours, theirs = (sstclim.plot(each, **keywords) for each in (result, path))
    assert np.ptp(np.nan_to_num(drawn(theirs))) > 0
    np.testing.assert_allclose(drawn(ours), drawn(theirs), atol=1e-3)


def test_yearly_heat_stress_and_objects_are_drawn_as_their_files_are(sst, tmp_path):
    path = tmp_path / "it.nc"
    stress = sstclim.dhw(sst, mmm=21, yearly=path, year_start="07-01")
    ours, theirs = (sstclim.plot(each, field="dhw_max") for each in (stress, path))
    np.testing.assert_array_equal(drawn(ours), drawn(theirs))
    assert ours.get_suptitle() == theirs.get_suptitle()
    assert "on 2002-02-08" in sstclim.plot(stress.sel(time="2002-02-08")).get_suptitle()
    path.unlink()
    hot = xarray.concat([sst > 40, sst > 25], pandas.Index([0, 1], name="member"))
    sstclim.track(hot, labels=path)
    objects = sstclim.track(hot, labels=True, daily=True)
    ours, theirs = (sstclim.plot(each, id=1, level=1) for each in (objects, path))
    np.testing.assert_array_equal(drawn(ours), drawn(theirs))


def test_a_result_that_xarray_has_cut_keeps_its_days_and_its_whole_years(sst):
    season = {"days": "01-20..03-10", "year_start": "02-01"}
    found = sstclim.detect(sst, **YEARS, **season, yearly=True, categories=True, area=True)
    daily = sstclim.anomaly(sst, **YEARS)
    for whole, cut, keywords in [
        (found, found.sel(year=[2001, 2002]), {"period": 2001}),  # the others are parts
        (found, found.sel(year=2001), {"period": 2001}),
        (daily, daily.sel(time="2002-02-08"), {"day": "2002-02-08"}),
    ]:
        ours, theirs = sstclim.plot(cut), sstclim.plot(whole, **keywords)
        np.testing.assert_array_equal(drawn(ours), drawn(theirs))
        assert ours.get_suptitle() == theirs.get_suptitle()
    assert "Fixed baseline of 2001" in sstclim.plot(found, kind="area").get_suptitle()


def test_a_baseline_and_a_series_are_drawn_from_memory(sst):
    series = sst[:, 1, 1].to_series()
    baseline = sstclim.climatology(series, years=2001, preset="hobday")
    figure = baseline.plot(title="$mine$", size=(4, 3), dpi=40)
    assert (figure.texts[0].get_text(), *figure.get_size_inches()) == ("$mine$", 4, 3)
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_ydata(), baseline.seas.ravel())
    assert pickle.loads(pickle.dumps(figure))._repr_png_().startswith(b"\x89PNG")
    shown = drawn(sstclim.plot(series, climatology=baseline))
    assert np.isclose(shown, series.max(), atol=1e-3).any()


def test_errors_name_keywords_and_no_temporary_file(sst):
    found = sstclim.detect(sst, **YEARS, categories=True)
    with pytest.raises(sstclim.InputError, match=r"^The result has no 1999-01-01; .* as `day`"):
        sstclim.plot(found, day="1999-01-01")
    with pytest.raises(sstclim.InputError, match="Pass `yearly=True`"):
        sstclim.plot(found, kind="yearly")
    with pytest.raises(sstclim.InputError, match="Did you mean title"):
        sstclim.plot(found, titel="")
    with pytest.raises(sstclim.InputError, match="Did you mean limits"):
        sstclim.plot(found, vmax=3)
    with pytest.raises(sstclim.InputError, match="give the whole Dataset"):
        sstclim.plot(found["daily_category"], day="2002-02-08")


def test_html_keeps_a_users_text_as_text_and_layers_are_not_mixed(sst):
    parts = {"<b>north & co": sst[:, 1, 0].to_series(), "south": sst[:, 0, 0].to_series()}
    table = pandas.concat(parts, names=["station", "date"]).reset_index()
    found = sstclim.detect(table, **YEARS, level="all", yearly=True)
    largest = ElementTree.fromstring(found._repr_html_()).find(".//tbody/tr")
    assert largest[0].text == "<b>north & co"
    page = ElementTree.fromstring(sstclim.climatology(table, level="all")._repr_html_())
    assert "<b>north & co" in "".join(page.itertext())
    with pytest.raises(sstclim.InputError, match="several layers"):
        found.plot(kind="events", level=0)
