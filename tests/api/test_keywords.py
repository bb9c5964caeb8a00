"""The functions' signatures and help, against the settings' one definition."""

import argparse
import inspect
import io
import sys
import types
import typing

import pytest
from heatwave_cases import weather, write_sst

import sstclim
from sstclim.api import keywords
from sstclim.cli.plot import add_arguments
from sstclim.config import analyses, settings
from sstclim.machine import progress

COMMANDS_OWN = {"shard", "report"}
FUNCTIONS = {
    "climatology": (settings.Settings, {"resume"}),
    "detect": (analyses.DetectSettings, COMMANDS_OWN),
    "anomaly": (analyses.AnomalySettings, COMMANDS_OWN),
    "dhw": (analyses.DhwSettings, COMMANDS_OWN),
    "extract": (analyses.ExtractSettings, COMMANDS_OWN),
    "trend": (analyses.TrendSettings, COMMANDS_OWN),
    "track": (analyses.TrackSettings, {"report"}),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_setting_is_a_typed_and_documented_keyword(name):
    function, (kind, refused) = getattr(sstclim, name), FUNCTIONS[name]
    options = settings.options_of(kind)
    expected = {*options, "config"} - refused
    source, *named = inspect.signature(function).parameters.values()
    assert source.name == "source"
    assert {each.name for each in named} == expected
    assert set(getattr(keywords, f"{name.title()}Keywords").__annotations__) == expected
    assert "--" not in function.__doc__.partition("----------------")[2]
    for each in named:
        assert (each.kind, each.default) == (each.KEYWORD_ONLY, None)
        assert f"\n{each.name} : " in function.__doc__
        if each.annotation.startswith("Literal"):
            choices = eval(each.annotation.removesuffix(" | None"), vars(typing))
            defined = eval(declared(kind, each.name).removesuffix(" | None"), vars(typing))
            read = {options[each.name].read(choice) for choice in typing.get_args(choices)}
            assert read >= set(typing.get_args(defined)) - {"gpu"}
    for key in refused:
        with pytest.raises(sstclim.InputError, match="command"):
            function("in", **{key: {"shard": "0/2", "report": "r.json", "resume": True}[key]})


def test_plot_takes_each_flag_of_its_command():
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    flags = set(vars(parser.parse_args([]))) - {"picture", "setting_keys", "shard"}
    assert set(inspect.signature(sstclim.plot).parameters) == {"source", "kind", *flags}


def declared(kind, key):
    return kind.__dataclass_fields__[key].type


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "quiet", "shown"),
    [
        (Notebook, False, True),
        (Terminal, False, True),
        (Terminal, True, False),
        (io.StringIO, False, False),
    ],
)
def test_a_long_call_shows_progress_to_a_person(tmp_path, monkeypatch, stream, quiet, shown):
    source = write_sst(tmp_path / "sst.nc", weather(730, 2, 2))
    monkeypatch.setattr(progress, "_BAR_AFTER_SECONDS", -1)
    monkeypatch.delitem(sys.modules, "IPython.display", raising=False)
    for function in sstclim.climatology, sstclim.detect, sstclim.anomaly:
        monkeypatch.setattr(sys, "stderr", stream())
        function(source, years="2001-2002", quiet=quiet)
        assert ("% |" in sys.stderr.getvalue()) == shown


def test_jupyter_gets_a_bar_that_leaves_nothing_behind(tmp_path, monkeypatch):
    shown = []

    def display(bundle, **_):
        shown.append(bundle["text/plain"])
        return types.SimpleNamespace(update=display)

    source = write_sst(tmp_path / "sst.nc", weather(730, 2, 2))
    monkeypatch.setattr(progress, "_BAR_AFTER_SECONDS", -1)
    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=display))
    monkeypatch.setattr(sys, "stderr", Notebook())
    sstclim.climatology(source)
    assert any("% |" in line for line in shown)
    assert (shown[-1], sys.stderr.getvalue()) == ("", "")


def test_a_mistake_in_a_call_has_a_short_traceback(tmp_path):
    source = write_sst(tmp_path / "sst.nc", weather(730, 2, 2))
    with pytest.raises(sstclim.InputError, match="no day in 1990") as caught:
        sstclim.detect(source, years=1990)
    assert len(caught.traceback) <= 5
