"""A check that cannot fail proves nothing, so these feed the checks wrong results."""

import importlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from stored_climatologies import fields, write_cf, write_contest


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "validation")
    return importlib.import_module


@pytest.mark.parametrize(("error", "passes"), [(5e-6, True), (2e-5, False), (np.nan, False)])
def test_one_wrong_cell_fails_against_a_thinned_grid(script, tmp_path, error, passes):
    result = fields()
    result.thresh[90][1, 2, 2] += error
    ours = write_cf(tmp_path / "result.nc", result)
    theirs = write_cf(tmp_path / "reference.nc", fields().take(rows=[0, 2], cols=[0, 2]))
    assert script("checking").check_grid("", ours, theirs, 1e-5) == passes


def test_a_shifted_grid_fails(script, tmp_path):
    ours = write_cf(tmp_path / "result.nc", replace(fields(), lon=fields().lon + 0.25))
    with pytest.raises(SystemExit, match="1"):
        script("checking").check_grid("", ours, write_cf(tmp_path / "other.nc", fields()), 1)


def test_to_compare_nothing_is_to_fail(script):
    land = np.full(3, np.nan)
    assert not script("checking").Difference().add(land, land).report("", max_error=1)


@pytest.mark.parametrize(
    ("mean_bias", "p90_bias", "one_cell", "passes"),
    [(4e-5, 4e-4, 0, True), (6e-5, 0, 0, False), (0, 6e-4, 0, False), (0, 0, 0.0015, False)],
)
def test_each_limit_against_float64_holds(script, tmp_path, mean_bias, p90_bias, one_cell, passes):
    result = fields()
    result.seas[:] += mean_bias
    result.thresh[90] += p90_bias
    result.thresh[90][2, 1, 1] += one_cell
    ours, theirs = write_contest(tmp_path / "a", result), write_contest(tmp_path / "b", fields())
    assert script("against_float64").check("", ours, theirs) == passes


def test_a_command_that_fails_is_no_verdict(script, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        script("checking").run_sstclim("false", tmp_path, tmp_path / "out")
    assert "nothing was checked" in capsys.readouterr().err
