"""What `run` and `plan` say, and what they refuse."""

import contextlib
import json
import os
import pty
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from archives import FORMS, date_range, sample_field, write_contest, write_series
from oracle import SSTCLIM, assert_close, baseline, contents, month_days, stored

from sstclim.cli import main
from sstclim.cli.parsing import COMMANDS

DATES = date_range((1991, 6, 1), 13)
VALUES = sample_field(13)


@pytest.fixture
def files(command):
    return write_contest("in", VALUES, DATES)


def test_without_flags_a_folder_of_days_is_written(command, files):
    done = command("in")
    assert not done.stderr
    assert "Base period 1991-1991, 3 days (06-06..06-08)" in done.stdout
    assert sorted(os.listdir("climatology")) == ["0606.nc", "0607.nc", "0608.nc"]
    mean, high, _ = baseline(VALUES, DATES, (1991, 1991), month_days((6, 7), 1))[:, 0]
    found = stored("climatology/0607.nc")
    assert list(found["dayofyear"]) == [158]
    assert_close([found["Climmean"], found["P90_sst"]], [mean, high], 1e-9)
    with netCDF4.Dataset("climatology/0607.nc") as dataset:
        assert dataset["Climmean"].dimensions == ("Lat", "Lon")
        assert json.loads(dataset.sstclim_settings)["years"] == [1991, 1991]


def test_quiet_says_nothing_and_verbose_gives_the_stages(command, files):
    assert command("in", "-q").stdout == ""
    assert "Over all threads" in command("in", "-v").stdout


def test_plan_tells_what_is_missing_and_writes_nothing(command, files):
    files[0].unlink()
    said = command("plan", "in", "--days", "06-06..06-08", "--years", "1991-1991").stdout
    assert "12 files, 1991-06-02 to 1991-06-13" in said
    assert "1 day is absent from the input: 1991-06-01" in said
    assert "3.4 kB of values" in said
    assert os.listdir() == ["in"]


def _regrid(path):
    write_contest("in", sample_field(1, 5, 8), DATES[4:5])


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda path: os.truncate(path, 3000), "19910605 is truncated"),
        (lambda path: path.write_bytes(b""), "19910605 is empty"),
        (lambda path: path.write_text("<html>404</html>"), "19910605 is an HTML page"),
        (_regrid, "19910605 have different grids"),
        (lambda path: write_contest("in/again", VALUES[3:4], DATES[4:5]), "both hold 1991-06-05"),
        (
            lambda path: write_contest("in", VALUES[4:5] + 70, DATES[4:5]),
            "19910605 holds the value",
        ),
        (lambda path: shutil.rmtree("in") or os.mkdir("in"), "no NetCDF input in in"),
    ],
)
@pytest.mark.parametrize("output", ["days", "one.nc"])
def test_bad_input_is_named_and_leaves_nothing(command, files, spoil, said, output):
    spoil(files[4])
    (error,) = command("in", "-o", output, "--report", "r.json", status=2).stderr.splitlines()
    assert said in error
    assert os.listdir() == ["in"]


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ((), 2, "No input"),
        ((), 2, "`sstclim --help` lists the commands"),
        (("nowhere",), 2, "nowhere does not exist"),
        (("in", "--window", 10), 2, "odd"),
        (("in", "--windw", 9), 2, "Did you mean --window?"),
        (("in", "-o", "in/19910601"), 2, "in/19910601 is not a folder"),
        (("in", "-o", "in/19910601/out.nc"), 3, "Not a directory"),
        (("in", "--report", "in/19910601"), 2, "did not write as a report"),
        (("in", "--report", "in"), 2, "is a folder"),
        (("in", "--report", "out.nc", "-o", "out.nc"), 2, "could replace a result"),
        (("in", "--report", "climatology"), 2, "could replace a result"),
    ],
)
def test_bad_usage_is_refused_before_any_work(command, files, arguments, status, said):
    before = contents("in")
    assert said in command(*arguments, status=status).stderr
    assert os.listdir() == ["in"]
    assert contents("in") == before


def test_an_input_is_never_the_output(command):
    before = contents(write_series("sst.nc", VALUES, DATES))
    assert "would be lost" in command("sst.nc", "-o", "./sst.nc", status=2).stderr
    assert contents("sst.nc") == before


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC", "csv"])
def test_another_programs_data_is_never_replaced(command, form):
    write_series("sst.nc", np.full((13, 1, 1), 20.0), DATES)
    other = Path("other.csv" if form == "csv" else "other.nc")
    if form == "csv":
        other.write_text("date,sst\n1991-01-01,20\n")
    else:
        netCDF4.Dataset(other, "w", format=form).close()
    before = other.read_bytes()
    assert f"{other} holds data that" in command("sst.nc", "-o", other, status=2).stderr
    assert other.read_bytes() == before
    other.write_bytes(b"")
    for _ in "over an empty file", "over its own":
        command("sst.nc", "-o", other)


def test_a_folder_named_like_a_file_gets_a_warning(command, files):
    assert "out.nc4 will be a folder" in command("in", "-o", "out.nc4").stderr


def test_help_is_a_command_too(capsys):
    with pytest.raises(SystemExit):
        main(["help", "detect"])
    assert "--min-duration" in capsys.readouterr().out


def test_results_among_the_input_are_not_read_back(command, files):
    command("in", "-o", "in/days")
    command("in", "-o", "in/one.nc", "--report", "in/report.json")
    assert "13 files" in command("plan", "in").stdout


def test_a_skipped_file_is_a_missing_day_in_the_result_and_the_report(command, files):
    os.truncate(files[4], 3000)
    done = command("in", "--skip-bad-files", "--report", "r.json")
    assert "Skipped in/19910605, which is truncated" in done.stderr
    rest = [day for day in range(13) if day != 4]
    mean = baseline(VALUES[rest], [DATES[day] for day in rest], (1991, 1991), [(6, 6)])[0, 0]
    assert_close(stored("climatology/0606.nc")["Climmean"], mean, 1e-9)
    report = json.loads(Path("r.json").read_text())
    assert report["files_skipped"] == ["in/19910605"]
    assert report["missing_days"] == ["1991-06-05"]
    assert (report["files_read"], report["bytes_read"]) == (12, 12 * 35 * 8)
    assert (report["backend"], report["settings"]["years"]) == ("cpu", [1991, 1991])
    assert set(report["seconds"]) >= {"total", "catalog", "plan", "stream"}
    assert "1991-06-05" in command("in", "--skip-bad-files", "--strict", status=2).stderr


@pytest.mark.parametrize("arguments", [["--help"], ["plan", "--help"], ["demo", "--help"]])
def test_help_imports_no_numpy(arguments):
    timed = [sys.executable, "-X", "importtime", *SSTCLIM[1:], *arguments]
    done = subprocess.run(timed, capture_output=True, text=True, check=True)
    assert "usage: sstclim" in done.stdout
    assert "sstclim.cli" in done.stderr
    assert "numpy" not in done.stderr


@pytest.mark.parametrize("form", ["contest", "oisst_ncei"])
def test_an_input_file_is_opened_once_and_asked_for_its_size_once(tmp_path, form):
    tracing = ["strace", "-f", "-y", "-o", tmp_path / "trace", "-e", "trace=%file,%stat,%fstat"]
    if not shutil.which("strace") or subprocess.run([*tracing, "true"]).returncode:
        pytest.skip("strace cannot run here")
    names = [path.name for path in FORMS[form].write(tmp_path / "in", VALUES, DATES)]
    subprocess.run([*tracing, *SSTCLIM, "in", "-q"], cwd=tmp_path, check=True)
    calls = re.findall(r"^\d+ +(\w+)\((.*)", (tmp_path / "trace").read_text(), re.M)
    for name in names:
        kinds = Counter(
            "open" if "open" in call else "stat" for call, rest in calls if name in rest
        )
        assert kinds == {"open": 1, "stat": 1}, name


@pytest.mark.parametrize(("options", "shown"), [((), True), (("-q",), False)])
def test_a_terminal_gets_a_progress_bar(command, files, options, shown):
    ours, theirs = pty.openpty()  # of no size, as under `srun --pty` or in a container
    at_once = "from sstclim.machine import progress; progress._BAR_AFTER_SECONDS = 0"
    code = f"{at_once}; from sstclim.cli import console; console()"
    subprocess.run([sys.executable, "-c", code, "in", *options], stderr=theirs, check=True)
    os.close(theirs)
    seen = b""
    with open(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        while some := screen.read(4096):
            seen += some
    assert (b"% |" in seen) == shown


def in_shell(line):
    """`sstclim` and this line, in a process of its own."""
    script = f'exec "$@" {line}'
    return subprocess.run(["sh", "-c", script, "sh", *SSTCLIM], capture_output=True, text=True)


@pytest.mark.parametrize("closed", ["2>&-", "<&- >&- 2>&-"])
def test_a_run_needs_no_standard_stream(command, files, closed):
    done = in_shell(f"in --compress {closed}")  # which has no effect, and gives a warning
    assert done.returncode == 0
    assert "warning" not in done.stdout
    command("in", "-o", "expected")
    assert contents("climatology") == contents("expected")


@pytest.mark.parametrize("lost", ["2>&-", "2</dev/null"])
def test_an_error_that_cannot_be_told_keeps_its_status(command, lost):
    done = in_shell(f"nowhere {lost}")
    assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.parametrize(
    ("line", "module", "fault", "package"),
    [
        ("in", "h5py", "raise ValueError('built for another NumPy')", "h5py"),
        ("in -o one.nc", "numpy", "raise ImportError('Advice.\\nbuilt for another CPU')", "numpy"),
        ("in --config /dev/null", "yaml", "import built_for_another", "PyYAML"),
        ("doctor", "h5py", "raise ImportError('built for another HDF5')", "h5py"),
    ],
)
def test_a_broken_library_is_named_and_leaves_nothing(
    files, monkeypatch, line, module, fault, package
):
    os.mkdir("broken")
    Path("broken", f"{module}.py").write_text(fault)
    monkeypatch.setenv("PYTHONPATH", "broken", prepend=os.pathsep)
    done = in_shell(line)
    (error,) = done.stderr.splitlines()
    assert re.search(rf"Cannot load {package} \(.*built.for.*--force-reinstall {package}`", error)
    assert done.returncode == 3
    assert sorted(os.listdir()) == ["broken", "in"]


def test_the_first_help_fits_a_screen_and_names_every_command(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert [line.split()[0] for line in lines if line.startswith("  ")][:-2] == list(COMMANDS)
