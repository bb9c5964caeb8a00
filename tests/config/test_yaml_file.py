import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from sstclim.config.analyses import DetectSettings, DhwSettings, TrackSettings
from sstclim.config.layers import from_keywords, read_keywords
from sstclim.config.settings import Settings, options_of
from sstclim.core.calendars import MonthDay
from sstclim.core.errors import InputError
from sstclim.core.grid import Region

EXAMPLES = Path(__file__).parents[2] / "config"


@pytest.fixture(params=["libyaml", "python"])
def load(request, tmp_path, monkeypatch):
    if request.param == "python":
        monkeypatch.delattr(yaml, "CBaseLoader", raising=False)

    def read(content):
        path = tmp_path / "job.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return from_keywords(config=path)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_editors_encoding_and_line_ending_is_read(load, encoding, newline):
    text = newline.join(["input: données", "years: 1991–2020  # °C", "Min-Samples: 3", ""])
    expected = Settings(input=("données",), years=(1991, 2020), min_samples=3)
    assert load(text.encode(encoding)) == expected


def test_another_encoding_matters_only_outside_comments(load):
    assert load("window: 5  # °C".encode("cp1252")).window == 5
    with pytest.raises(InputError, match="Save the file as UTF-8"):
        load("input: données".encode("cp1252"))


@pytest.mark.parametrize(
    ("line", "key", "expected"),
    [
        ("min_samples: 010", "min_samples", 10),
        ("years: 1:30", "years", (1, 30)),
        ("years: [1991, 2020]", "years", (1991, 2020)),
        ("variable: no", "variable", "no"),
        ("variable: 'null'", "variable", "null"),
        ("output: 2020-01-01", "output", "2020-01-01"),
        ("output: 1.10", "output", "1.10"),
        ("input: [00010101, 1e3]", "input", ("00010101", "1e3")),
        ("memory: 2e9", "memory", 2_000_000_000),
        ("strict: 'false'", "strict", False),
        ("smooth: off", "smooth", 1),
        ("window:", "window", 11),
        ("input:\n\xa0\xa0-\xa0a\xa0b", "input", ("a\xa0b",)),
        ("version: 1\nwindow: 5", "window", 5),
        ("---\n--window: 5\n...\n", "window", 5),
    ],
)
def test_a_value_is_read_as_typed_not_as_yaml_guesses(load, line, key, expected):
    assert getattr(load(line), key) == expected


@pytest.mark.parametrize("content", ["", "# nothing yet\n", "---\n", "{}"])
def test_an_empty_file_gives_the_defaults(load, content):
    assert load(content) == Settings()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("input: a\nwindw: 5", "line 2, windw: no such setting. Did you mean window"),
        ("zzz: 5", "There are: input, variable"),
        ("input: a\nwindow: 4", "line 2, window: 4 is even"),
        ("min_samples: 1\nmin-samples: 2", "line 2, min-samples: it is also set on line 1"),
        ("version: 2\nnew: {a: 1}", "upgrade sstclim"),
        ("window: 1:30", "whole number"),
        ("window: 0x0b", "whole number"),
        ("window = 5", "key: value"),
        ("- window: 5", "key: value"),
        ("input: a\nwindow:5\nsmooth: 3", "line 2.*key: value"),
        ("run:\n  window: 5", "do not nest"),
        ("input: *.nc", "in quotes"),
        ("input:\n\t- a", "not tabs"),
        ('input: "C:\\data"', "single quotes"),
        ("input: “data”", "curly quotes"),
        ("input:\n  - a\n  -\n", "blank item"),
        ("window: 5\n---\nsmooth: 3", "second document"),
        ("window: !!python/object/apply:os.getpid []", "tags"),
        ("input: $SSTCLIM_UNSET/a", "SSTCLIM_UNSET is not set"),
        (b"\x89HDF\r\n\x1a\n\0\0", "plain UTF-8 text"),
        ("a: &a [x, x]\nb: &b [*a, *a]\nc: [*b, *b]", "aliases"),
        pytest.param("input: " + "[" * 1_000_000, "nest", id="deep"),
        pytest.param("# " + "x" * 4_000_000, "too large", id="large"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(load, content, words):
    with pytest.raises(InputError, match=rf"job\.yaml.*{words}"):
        load(content)


def test_paths_are_expanded_as_a_shell_would(load, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setenv("SCRATCH", "/scratch")
    found = load("input:\n- ~/a\n- $SCRATCH/b\n- ${SCRATCH}2/$$c\n- near")
    assert found.input == ("/home/me/a", "/scratch/b", "/scratch2/$c", "near")


@pytest.mark.parametrize("kind", [Settings, DetectSettings, DhwSettings, TrackSettings])
def test_every_key_that_names_a_file_is_expanded(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("SCRATCH", "/scratch")
    config, options = tmp_path / "job.yaml", options_of(kind)
    keys = {
        key for key, each in options.items() if "FILE" in each.metavar or each.metavar == "PATH"
    }
    if kind is not Settings:
        keys -= {"output", "report"}  # which in a file are those of `run`
    keys = {key for key in keys if not kind.ignores_in_file(key)}
    config.write_text("".join(f"{key}: $SCRATCH/{key}.nc\n" for key in keys))
    found = read_keywords(kind, {"config": config})
    assert len(keys) > 1
    assert {key: getattr(found, key) for key in keys} == {key: f"/scratch/{key}.nc" for key in keys}


def test_a_variable_may_hold_the_number_for_mmm(tmp_path, monkeypatch):
    monkeypatch.setenv("MMM", "28.5")
    (tmp_path / "job.yaml").write_text("mmm: $MMM")
    assert read_keywords(DhwSettings, {"config": tmp_path / "job.yaml"}).mmm == 28.5


def test_names_and_the_paths_of_other_commands_are_not_expanded(load, monkeypatch):
    monkeypatch.delenv("UNSET", raising=False)
    assert load("variable: $UNSET\nlabels: $UNSET/labels.nc").variable == "$UNSET"


def test_the_settings_in_a_report_are_a_configuration(load):
    original = from_keywords(input="a", days="12-01..02-28", shard="1/2", region=[1, 2, -3, 4])
    assert load(json.dumps(original.as_dict())) == original
    assert load(yaml.safe_dump(original.as_dict())) == original


EXPECTED = {
    "contest": {"years": (1991, 2020), "days": (MonthDay(6, 1), MonthDay(8, 31)), "window": 11},
    "hobday": {"method": "linear", "smooth": 31, "percentile": (90, 10), "compress": 1},
    "region": {"region": Region(147, -175, -48, -30), "memory": 2_000_000_000},
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_each_example_means_what_its_comments_say(path):
    found = from_keywords(config=path)
    assert {key: getattr(found, key) for key in EXPECTED[path.stem]} == EXPECTED[path.stem]


@pytest.mark.skipif(sys.platform == "darwin", reason="its file names are always UTF-8")
def test_a_path_that_the_locale_cannot_spell_is_refused_with_its_cause(tmp_path):
    (tmp_path / "sstclim.yaml").write_text("input: bou\u00e9e.csv", "utf-8")
    plain = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "sstclim", "run"]
    done = subprocess.run(command, cwd=tmp_path, env=plain, capture_output=True, text=True)
    assert done.returncode == 2
    assert "line 1, input" in done.stderr
    assert "LC_ALL=C.UTF-8" in done.stderr
