import datetime as dt
import importlib
import json
import shutil
import sys
from argparse import Namespace
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from stored_climatologies import fields, write_cf, write_contest


@pytest.fixture(scope="module")
def script():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        yield importlib.import_module


@pytest.fixture(scope="module")
def archive(script, tmp_path_factory):
    return script("oisst_archive").archive_in(tmp_path_factory.mktemp("work"), 6, 12, (2000, 2000))


def python(script, name, code, folder):
    return script("timing").Contender(name, (sys.executable, "-c", code), folder)


def test_runs_take_turns_in_an_empty_folder_and_may_cache_bytecode(script, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    code = (
        "import os, sys; assert not os.listdir() and not sys.dont_write_bytecode;"
        "open('left', 'w').close(); print(end='{}', file=open('../log', 'a'))"
    )
    contenders = [python(script, name, code.format(name), tmp_path / "out") for name in "ab"]
    timings = script("timing").interleave(contenders, 2)
    assert (tmp_path / "log").read_text() == "abab"
    assert [len(timing.seconds) for timing in timings.values()] == [2, 2]


def test_peak_memory_is_the_commands_and_not_its_parents(script, tmp_path):
    held = b"x" * 200_000_000
    run = script("timing").run_once(python(script, "", "b'x' * 80_000_000", tmp_path / "out"))
    assert 80e6 < run.peak_bytes < len(held)


def test_a_command_that_fails_gives_its_message_and_no_time(script, tmp_path, capsys):
    with pytest.raises(SystemExit, match="3"):
        script("timing").run_once(python(script, "", "exit('no ' + 'device')", tmp_path / "out"))
    assert "no device" in capsys.readouterr().err


def test_the_report_holds_medians_and_ratios(script, tmp_path, capsys):
    timing = script("timing")
    timings = {"ours": timing.Timing([9.0, 1.0, 2.0], 5_000_000)}
    timing.report("job", timings, {"half": lambda seconds: seconds / 2}, tmp_path / "a.json")
    row = " ".join(capsys.readouterr().out.splitlines()[-1].split())
    assert row == "ours 2.000 s 1.000-9.000 s 3 5 MB 1.00x"
    assert json.loads((tmp_path / "a.json").read_text())["results"]["ours"]["ratios"] == {"half": 1}


@pytest.mark.parametrize("error", [0.004, 0.01, np.nan])
def test_a_wrong_contest_result_is_not_timed(script, tmp_path, monkeypatch, error):
    contest, data = script("contest"), fields([(6, 1)])
    monkeypatch.setattr(contest, "DAYS", ["0601"])
    np.stack([data.seas, data.thresh[90]]).tofile(tmp_path / "0.f64")
    data.thresh[90][0, 1, 1] += error
    ours = script("timing").Contender("ours", (), write_contest(tmp_path / "out", data))
    if error < 0.005:
        assert contest.check(ours, {"0601": tmp_path / "0.f64"}) == pytest.approx(error)
    else:
        with pytest.raises(SystemExit, match="1"):
            contest.check(ours, {"0601": tmp_path / "0.f64"})


def test_a_wrong_hobday_result_is_not_timed(script, archive, tmp_path):
    wrong = write_cf(tmp_path / "wrong.nc", fields([(1, 1)] * 366, rows=18))
    job = script("timing").Contender("ours", ("cp", wrong, "climatology.nc"), tmp_path / "out")
    with pytest.raises(SystemExit, match="1"):
        script("hobday_job").warm_up_and_check(job, archive, (2000, 2000))


def test_the_archive_is_laid_out_as_oisst(archive):
    assert len(list(archive.glob("2000??/*.nc"))) == 366
    with netCDF4.Dataset(archive / "200002" / "oisst-avhrr-v02r01.20000229.nc") as file:
        sst, time = file["sst"], file["time"]
        assert str(netCDF4.num2date(time[0], time.units)) == "2000-02-29 12:00:00"
        assert file.time_coverage_end == "2000-02-29T23:59:59Z"
        assert (sst.dtype, sst.chunking()) == (np.int16, [1, 1, 6, 12])
        assert sst.filters()["shuffle"]
        assert sst[:].count() == 48
        assert -1.81 < sst[:].min() < 5 < 25 < sst[:].max() < 35


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_the_floor_inflates_every_chunk_and_writes_every_byte(script, archive, tmp_path, capsys):
    copy = shutil.copytree(archive, tmp_path / "a copy")
    args = Namespace(rows=6, cols=12, years=(2000, 2000))
    _, inflate, write = script("oisst").floor_parts(copy, args, 5_000_001, tmp_path)
    run_once = script("timing").run_once
    run_once(inflate)
    run_once(write)
    assert (write.folder / "bytes").read_bytes() == b"\1" * 5_000_001

    last = script("oisst_archive").path_of(copy, dt.date(2000, 12, 31))
    last.write_bytes(bytes(last.stat().st_size))
    with pytest.raises(SystemExit):
        run_once(inflate)
    assert "20001231.nc is damaged" in capsys.readouterr().err


def test_the_peers_get_the_archives_values(script, archive, tmp_path):
    whole, bands = script("peer_inputs").write_whole_and_bands(archive, (2000, 2000), 4, tmp_path)

    def last_day(path):
        with netCDF4.Dataset(path) as file:
            return file["sst"][-1].filled(np.nan).reshape(-1, 12)

    expected = last_day(archive / "200012" / "oisst-avhrr-v02r01.20001231.nc")
    np.testing.assert_allclose(last_day(whole), expected, atol=1e-5)
    np.testing.assert_allclose(last_day(bands[1]), expected[[1, 5]], atol=1e-5)


def test_a_peer_that_is_not_installed_is_left_out(script, tmp_path):
    assert script("peers").find_peer("cdo", str(tmp_path / "cdo")) is None
    assert script("peers").find_peer("no_such_module", sys.executable) is None
