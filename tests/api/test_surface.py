"""All that is public. A release may add to it, and may neither remove nor rename anything."""

import inspect
import re

import pytest
from heatwave_cases import weather, write_sst

import sstclim

SHARED_KEYWORDS = """
    backend gpus_per_node input level memory method min_samples output percentile precision preset
    quiet region report shard skip_bad_files smooth strict threads variable verbose window years
    daily_stat depth keep_flags max_pad mask mean point"""
SURFACE = {
    "sstclim": """Climatology Heatwaves InputError ResourceError SstclimError SstclimWarning
        Objects anomaly(source=None,*) climatology(source=None,*) detect(source=None,*)
        dhw(source=None,*) extract(source=None,*) plot(source=None,*)
        track(source=None,*) trend(source=None,*)""",
    "climatology keywords": f"""{SHARED_KEYWORDS} compress count days resume split
        detrend trend_years
        batch_days block_size pool_size read_size streams""",
    "detect keywords": f"""{SHARED_KEYWORDS} categories climatology cold max_gap min_duration yearly
        compress period area days metrics threshold year_start moving centred leave_one_out
        detrend trend_years""",
    "trend keywords": """backend input memory method min_coverage output period point quiet region
        shard threads verbose mask report level depth""",
    "extract keywords": """backend compress daily_stat depth gpus_per_node input keep_flags
        level mask max_pad mean memory output period point quiet region report shard
        skip_bad_files strict threads variable verbose""",
    "anomaly keywords": f"""{SHARED_KEYWORDS} climatology cold compress fields max_gap min_duration
        period days threshold moving centred leave_one_out detrend trend_years""",
    "dhw keywords": """backend compress daily_stat depth fields gpus_per_node input keep_flags level
        mask max_pad mean memory mmm output period point quiet region report shard skip_bad_files
        strict threads variable verbose year_start yearly years""",
    "Climatology": """count day doy lat layers lon month percentile seas thresh trend units years
        plot(*) to_xarray() write(path,*,compress=None)""",
    "Heatwaves": """area categories events lat lon time units year yearly
        plot(*) to_pandas() to_xarray()""",
    "Heatwaves.events": """cell category date_end date_peak date_start duration lat lon rate_decline
        rate_onset intensity_cumulative intensity_max intensity_mean intensity_var missing_days
        truncated""",
    "Heatwaves.yearly": """count days intensity_cumulative intensity_max valid_days duration
        intensity_mean intensity_max_mean moderate_days strong_days severe_days extreme_days
        anomaly_max anomaly_sum""",
    "track keywords": """backend compress daily input labels mask memory min_area min_cells output
        depth level overlap period quiet radius region report strict threads verbose""",
    "Objects": "daily labels lat lon objects time plot(*) to_pandas() to_xarray()",
    "picture keywords": """kind day period point region field percentile id level depth title limits
        cmap size dpi projection coastline category_lines""",
    "SstclimError": "Exception exit_status",
    "InputError": "SstclimError ValueError exit_status",
    "ResourceError": "SstclimError RuntimeError exit_status",
    "SstclimWarning": "UserWarning",
}


def members(owner, inherited=()):
    for name in set(dir(owner)).difference(inherited):
        if not name.startswith("_"):
            yield name + parameters(getattr(owner, name))


def parameters(member):
    if not inspect.isroutine(member):
        return ""
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(member).parameters.values()]
    text = str(inspect.Signature(bare)).replace(" ", "")
    return re.sub(r"\*,.*\blevel=.*", "*)", text)  # settings are pinned by themselves


def keywords(function):
    with pytest.raises(sstclim.InputError, match="There are: ") as caught:
        function(xxxxxx=1)
    return str(caught.value).partition("There are: ")[2].rstrip(".").split(", ")


@pytest.fixture
def source(tmp_path):
    return write_sst(tmp_path / "sst.nc", weather(730, 2, 2))


def test_the_public_surface_is_as_promised(source):
    events = sstclim.detect(source, years="2001-2002", yearly=True, categories=True)
    found = {
        "sstclim": members(sstclim),
        "climatology keywords": keywords(sstclim.climatology),
        "trend keywords": keywords(sstclim.trend),
        "detect keywords": keywords(sstclim.detect),
        "extract keywords": keywords(sstclim.extract),
        "anomaly keywords": keywords(sstclim.anomaly),
        "dhw keywords": keywords(sstclim.dhw),
        "Climatology": members(sstclim.climatology(source)),
        "Heatwaves": members(events),
        "Heatwaves.events": events.events,
        "Heatwaves.yearly": events.yearly,
        "track keywords": keywords(sstclim.track),
        "picture keywords": inspect.signature(events.plot).parameters,
        "Objects": members(sstclim.track(events)),
    }
    for name in "SstclimError", "InputError", "ResourceError", "SstclimWarning":
        kind = getattr(sstclim, name)
        found[name] = [*(base.__name__ for base in kind.__bases__), *members(kind, dir(Exception))]
    assert {key: sorted(names) for key, names in found.items()} == {
        key: sorted(names.split()) for key, names in SURFACE.items()
    }
    assert sorted(sstclim.__all__) == dir(sstclim)
    assert "__version__" in sstclim.__all__


def test_callers_neither_make_nor_alter_results(source):
    for result in sstclim.climatology(source), sstclim.detect(source, years="2001-2002"):
        with pytest.raises(TypeError, match="is a result"):
            type(result)()
        with pytest.raises(AttributeError, match="Cannot change units"):
            result.units = "K"
        with pytest.raises(AttributeError, match="Cannot change lat"):
            del result.lat


@pytest.mark.parametrize("function", [sstclim.climatology, sstclim.detect])
def test_an_error_is_of_a_public_class_and_no_subclass(source, function):
    source.write_bytes(source.read_bytes()[:5000])
    with pytest.raises(sstclim.InputError, match=r"sst\.nc .* Download it again") as caught:
        function(source, years="2001-2002")
    assert (caught.type, vars(caught.value)) == (sstclim.InputError, {})
