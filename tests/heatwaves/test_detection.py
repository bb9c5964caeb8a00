import dataclasses
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from archives import date_range, write_glorys, write_series
from heatwave_cases import read_table, read_variables, weather, write_baseline, write_sst

import sstclim
from sstclim.config.analyses import DetectSettings
from sstclim.config.layers import read_keywords
from sstclim.heatwaves.point import history

YEARS = ("--years", "2001-2002")
MAPS = ("--yearly", "y.nc", "--categories", "c.nc")


@pytest.fixture
def values(command):
    values = weather(740, 3, 4, seed=1)
    values[:, 0, 0] = np.nan
    values[:, 1, 2] = np.nan_to_num(values[:, 1, 2], nan=10)
    write_sst("sst.nc", values, packed=True)
    return values


def test_both_tables_hold_the_same_sorted_events(command, values):
    command("detect", "sst.nc", *YEARS, "-o", "e.csv", "--cold")
    command("detect", "sst.nc", *YEARS, "-o", "e.nc", "--cold")
    rows, columns = read_table("e.csv"), read_variables("e.nc")
    assert list(rows[0]) == list(columns)
    keys = [(float(row["lat"]), float(row["lon"]), row["date_start"]) for row in rows]
    assert keys == sorted(set(keys))
    for name, column in columns.items():
        printed = [row[name] for row in rows]
        if name.startswith("date"):
            assert printed == (np.datetime64("2001-01-01") + column).astype(str).tolist()
        else:
            np.testing.assert_allclose(np.array(printed, float), column, atol=1e-5)


def test_the_maps_agree_with_each_other_and_leave_out_land(command, values):
    command("detect", "sst.nc", *YEARS, *MAPS)
    with netCDF4.Dataset("y.nc") as yearly, netCDF4.Dataset("c.nc") as daily:
        assert (yearly.sstclim_product, daily.sstclim_product) == ("yearly", "categories")
        days, category = yearly["days"][:], daily["category"][:]
        assert yearly["count"][:].sum() == len(read_variables("events.nc")["lat"]) > 0
    land = np.isnan(values).all(axis=0)
    assert (days.mask == land).all()
    assert (category.mask == land).all()
    assert (days[1] == (category[365:730] > 0).sum(axis=0)).all()


def test_the_files_follow_cf(command, values):
    runner = pytest.importorskip("compliance_checker.runner")
    command("detect", "sst.nc", *YEARS, *MAPS)
    command("anomaly", "sst.nc", *YEARS)
    command("dhw", "sst.nc", *YEARS, "-o", "dhw.nc")
    runner.CheckSuite.load_all_available_checkers()
    for path in "events.nc", "y.nc", "c.nc", "anomaly.nc", "dhw.nc":
        check = runner.ComplianceChecker.run_checker
        passed, _ = check(path, ["cf:1.8"], 0, "lenient", output_filename="report.txt")
        assert passed, Path("report.txt").read_text()


def test_no_events_make_an_empty_table(command, values):
    for output in "e.nc", "e.csv":
        command("detect", "sst.nc", *YEARS, "--min-duration", 500, "-o", output, *MAPS)
    assert read_variables("e.nc")["duration"].shape == (0,)
    assert Path("e.csv").read_text().count("\n") == 1


def test_a_model_calendar_keeps_its_dates(command):
    write_sst("sst.nc", [12] * 5, (2001, 2, 26), "360_day")
    command("detect", "sst.nc", "--climatology", write_baseline("b.nc", length=360), "-o", "e.csv")
    assert read_table("e.csv")[0]["date_end"] == "2001-02-30"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "--climatology.*--years"),
        ("--climatology absent.nc", "absent.nc does not exist"),
        ("--climatology moved.nc", "moved.nc is on another grid"),
        ("--climatology winter.nc --min-duration 91", "at most 89 days in a row"),
        ("--climatology kelvin.nc", "kelvin.nc is in K"),
        ("--climatology unlabelled.nc", "near 283, as if in kelvin"),
        ("--climatology other.nc --cold", "lies above its mean"),
        ("--climatology b.nc --cold", "b.nc holds only 90"),
        ("--climatology b.nc --percentile 95", "no percentile 95"),
        ("--climatology b.nc --years 2001", "--years: it shapes a new baseline"),
        ("--climatology b.nc -o b.nc", "b.nc is an input, and would be lost"),
        ("--years 2001 --min-duration 741", "too short for an event of 741 days"),
        ("--years 2001 --percentile 10", "above 50"),
        ("--years 2001 --percentile 90 95", "Choose one"),
        ("--years 2001 -o b.nc", "b.nc .* would be lost"),
        ("--years 2001 -o sst.nc", "sst.nc is an input, and would be lost"),
        ("--years 2001 -o e.txt", "must end in .nc or .csv"),
        ("--years 2001 -o e.nc --yearly e.nc", "would replace the file of --output"),
        ("--years 2001 --report r.nc", "could replace a result"),
        ("--years 1990-2001", "no day in"),
    ],
)
def test_bad_usage_is_named_and_changes_nothing(command, values, arguments, message):
    command("sst.nc", "-o", "b.nc")
    write_baseline("other.nc", shape=(3, 4))
    write_baseline("moved.nc", shape=(3, 4), lon=150 + np.arange(4))
    write_baseline("winter.nc", shape=(3, 4), length=90)
    write_baseline("kelvin.nc", 283.0, 284.0, (3, 4), units="K")
    write_baseline("unlabelled.nc", 283.0, 284.0, (3, 4), units="")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert re.search(message, command("detect", "sst.nc", *arguments.split(), status=2).stderr)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_baseline_of_another_calendar_is_refused(command, values):
    command(write_sst("model.nc", values, calendar="noleap"), "-o", "b.nc")
    assert (
        "noleap calendar" in command("detect", "sst.nc", "--climatology", "b.nc", status=2).stderr
    )


def test_a_series_without_a_place_cannot_choose_a_cell_of_a_grid(command):
    Path("s.csv").write_text("t,temp\n2001-01-01,12\n2001-01-02,12\n")
    job = (
        "detect",
        "s.csv",
        "--min-duration",
        1,
        "--climatology",
        write_baseline("b.nc", shape=(2, 2)),
    )
    assert "does not say where it is" in command(*job, status=2).stderr


def test_only_a_baseline_unlike_hobdays_is_warned_of(command, values):
    command("sst.nc", "-o", "b.nc")
    assert "--preset hobday" in command("detect", "sst.nc", "--climatology", "b.nc").stderr
    command("sst.nc", "-o", "b.nc", "--preset", "hobday")
    assert not command("detect", "sst.nc", "--climatology", "b.nc").stderr


def test_cells_with_data_but_no_baseline_are_warned_of(command):
    write_sst("sst.nc", [[[12, np.nan]]] * 5 + [[[12, 12]]] * 4)
    write_baseline("b.nc", thresh=[11, np.nan], shape=(1, 2))
    assert "no values for 1 of" in command("detect", "sst.nc", "--climatology", "b.nc").stderr


def test_days_with_data_but_no_baseline_are_warned_of(command):
    write_sst("sst.nc", [12] * 9)
    write_baseline("b.nc", thresh=np.where(np.arange(366) < 5, 11, np.nan)[:, None, None])
    assert "no values for 1 of" in command("detect", "sst.nc", "--climatology", "b.nc").stderr


@pytest.mark.parametrize(("name", "is_other"), [("anom", True), ("analysed_sst", False)])
def test_a_baseline_of_another_quantity_is_warned_of(command, values, name, is_other):
    command("sst.nc", "-o", "b.nc", "--preset", "hobday")
    with netCDF4.Dataset("sst.nc", "a") as file:
        file.renameVariable("sst", name)
    said = command("detect", "sst.nc", "--climatology", "b.nc").stderr
    assert (f"b.nc is of sst, and the input's variable is {name}" in said) == is_other


def test_a_baseline_of_another_level_is_warned_of(command):
    write_glorys("deep", np.full((20, 1, 1), 12.0), date_range((2001, 1, 1), 20), depths=2)
    command("deep", "--level", 0, "--days", "all", "-o", "b.nc")
    for level in 0, 1:
        said = command("detect", "deep", "--level", level, "--climatology", "b.nc").stderr
        assert ("b.nc is of level 0" in said) == (level == 1)


def test_absent_days_give_one_warning_or_an_error(command, values):
    write_sst("sst.nc", values, skip=[100, 101])
    assert command("detect", "sst.nc", *YEARS).stderr.count("2 days are absent") == 1
    assert "2001-04-11" in command("detect", "sst.nc", *YEARS, "--strict", status=2).stderr


def test_a_file_that_proves_damaged_is_an_error_or_skipped(command):
    h5py = pytest.importorskip("h5py")
    for day in 1, 11, 21:
        write_sst(f"in/{day}.nc", [12] * 10, (2001, 1, day), zlib=True, chunksizes=(10, 1, 1))
    with h5py.File("in/11.nc") as file:
        offset = file["sst"].id.get_chunk_info(0).byte_offset
    with open("in/11.nc", "r+b") as file:
        file.seek(offset)
        file.write(bytes(8))
    job = "detect", "in", "--climatology", write_baseline("b.nc"), "-o", "e.csv"
    assert "11.nc" in command(*job, status=2).stderr
    assert "Skipped in/11.nc" in command(*job, "--skip-bad-files").stderr
    assert [row["date_start"] for row in read_table("e.csv")] == ["2001-01-01", "2001-01-21"]


def test_one_configuration_serves_both_commands(command, values):
    Path("sstclim.yaml").write_text(
        "input: sst.nc\noutput: b.nc\nclimatology: b.nc\npreset: hobday\nyears: 2001-2002\n"
        "percentile: [10, 90]\ncount: true\nmin_duration: 9\nreport: r.json\n"
    )
    command("run")
    baseline, report = Path("b.nc").read_bytes(), Path("r.json").read_bytes()
    assert "P10 of b.nc" in command("detect", "--cold").stdout
    assert read_variables("events.nc")["duration"].min() >= 9
    assert (Path("b.nc").read_bytes(), Path("r.json").read_bytes()) == (baseline, report)


def test_a_report_tells_what_was_searched_and_how(command, values):
    write_sst("sst.nc", values, skip=[100])
    command("detect", "sst.nc", *YEARS, "--preset", "contest", "-o", "e.csv", "--report", "r.json")
    report = json.loads(Path("r.json").read_text())
    assert report["events"] == len(read_table("e.csv")) > 0
    assert (report["files_read"], report["missing_days"]) == (1, ["2001-04-11"])
    assert report["bytes_read"] == 739 * 12 * 8
    baseline = report["settings"]["baseline"]
    assert (baseline["years"], baseline["method"], baseline["smooth"]) == ([2001, 2002], "hazen", 1)


def test_a_shard_without_cells_reports_with_the_same_keys(command):
    write_sst("sst.nc", [12] * 9)
    job = "detect", "sst.nc", "--climatology", write_baseline("b.nc"), "--report", "r.json"
    for shard in "0/2", "1/2":
        command(*job, "--shard", shard)
    idle, busy = (json.loads(Path(f"r.shard-{i}-of-2.json").read_text()) for i in (0, 1))
    assert (idle["events"], busy["events"]) == (0, 1)
    assert (idle.keys(), idle["seconds"].keys()) == (busy.keys(), busy["seconds"].keys())


@pytest.mark.parametrize("change", ["--precision exact", "--max-gap 0", "--cold", "new input"])
def test_the_part_of_another_job_is_never_joined(command, values, change):
    command("sst.nc", "-o", "b.nc", "--percentile", 10, 90)
    job = ["detect", "sst.nc", "--climatology", "b.nc"]
    if change == "new input":
        command(*job, "--shard", "0/2")
        write_sst("sst.nc", values + 1, packed=True)
    else:
        command(*job, *change.split(), "--shard", "0/2")
    assert "from other settings or inputs" in command(*job, "--shard", "1/2").stderr
    assert not Path("events.nc").exists()

    command(*job, "--shard", "0/2")
    command(*job, "-o", "whole.nc")
    assert Path("events.nc").read_bytes() == Path("whole.nc").read_bytes()
    assert "Kept events.nc" in command(*job, "--shard", "0/2").stdout


def test_a_full_disk_keeps_the_earlier_table(command, values, monkeypatch):
    command("detect", "sst.nc", *YEARS, "-o", "e.csv", "--cold")
    earlier = Path("e.csv").read_text()

    def full(*_):
        raise OSError(28, "")

    monkeypatch.setattr(os, "pwrite", full)
    assert "Cannot write" in command("detect", "sst.nc", *YEARS, "-o", "e.csv", status=3).stderr
    assert sorted(os.listdir()) == ["e.csv", "sst.nc"]
    assert Path("e.csv").read_text() == earlier


@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")
def test_more_events_than_memory_holds_are_written_within_it(command):
    values = np.empty((200, 100, 200))
    values[::2], values[1::2] = 12, 10
    write_sst("sst.nc", values, packed=True)
    write_baseline("b.nc", np.float32(10), np.float32(11), (100, 200))
    job = "detect sst.nc --climatology b.nc --min-duration 1 --max-gap 0 --memory 170MB"
    script = (
        f"from sstclim.cli import main; assert not main({job.split()}); "
        "print(open('/proc/self/status').read())"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    if "asan" not in os.environ.get("LD_PRELOAD", ""):
        assert int(re.search(r"VmHWM:\s*(\d+)", done.stdout)[1]) * 1024 <= 170e6
    with netCDF4.Dataset("events.nc") as file:
        assert (file["date_start"][:] == np.tile(np.arange(0, 200, 2), 20_000)).all()


def test_a_points_history_is_that_of_its_cell_in_the_grid(values):
    found = sstclim.detect("sst.nc", years="2001-2002", categories=True)
    settings = read_keywords(DetectSettings, {"input": "sst.nc", "years": "2001-2002"})
    point = history(dataclasses.replace(settings, point=(-9.7, 140.55 - 360)))
    assert (point.lat, point.lon, str(point.dates[-1])) == (-9.75, 140.5, "2003-01-10")
    np.testing.assert_allclose(point.temp, values[:, 1, 2])
    np.testing.assert_array_equal(point.category, found.categories[:, 1, 2])
    with pytest.raises(sstclim.InputError, match="land"):
        history(dataclasses.replace(settings, point=(-10, 140)))


def test_a_day_in_kelvin_among_unitless_days_is_refused_with_a_saved_baseline_too(command):
    dates = date_range((1991, 6, 1), 8)
    values = np.full((8, 2, 3), 20.0)
    write_series("base.nc", values, dates, {"units": "degC"})
    command("base.nc", "--window", 1, "--precision", "exact", "-o", "baseline.nc")
    values[5] += 273.15
    write_series("new.nc", values, dates, {"units": ""})
    refused = command("detect", "new.nc", "--climatology", "baseline.nc", "-o", "e.csv", status=2)
    assert "new.nc has a day that looks like kelvin" in refused.stderr
