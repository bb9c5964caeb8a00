import itertools
import os
import shlex
import signal
import sys
from pathlib import Path

import faults
import pytest

from sstclim.cli import demo


@pytest.fixture
def small(monkeypatch):
    for name, value in {"_ROWS": 4, "_COLS": 6, "_YEARS": (1991, 1991)}.items():
        monkeypatch.setattr(demo, name, value)


def test_the_demo_passes_twice_beside_the_users_files_and_its_hints_work(command):
    Path("notes.txt").write_text("mine")
    Path("sstclim.yaml").write_text("window: 5\n")
    command("demo", ".")
    done = command("demo", ".")
    assert not done.stderr
    assert len(os.listdir("climatology")) == 15
    assert Path("notes.txt").read_text() == "mine"
    hints = [shlex.split(line)[1:] for line in done.stdout.partition("try:\n")[2].splitlines()]
    for hint in hints[:4]:
        command(*hint)
    assert Path("extremes.nc").exists()
    assert "The largest, by cumulative intensity" in done.stdout
    for picture in "climatology.png", "heatwave.png":
        assert Path(picture).read_bytes().startswith(b"\x89PNG")


def test_the_demo_spares_a_users_file_in_its_own_archive(command):
    Path("ABOUT.txt").write_bytes(demo._ABOUT)
    Path("archive").mkdir()
    Path("archive/19910627").write_text("mine")
    assert "19910627 holds data" in command("demo", ".", status=2).stderr
    assert Path("archive/19910627").read_text() == "mine"


@pytest.mark.usefixtures("small")
def test_after_a_kill_the_demo_finishes_and_leaves_no_hidden_file(command, monkeypatch):
    monkeypatch.setattr(demo, "_draw", lambda picture, *_: picture.write(b""))  # drawing is slow
    for step in itertools.count(2, 11):
        status = faults.in_a_child(["demo", f"at {step}"], killed_before=step)
        if status == 0:
            break
        assert status == -signal.SIGKILL
        assert "PASS" in command("demo", f"at {step}").stdout
        assert not list(Path(f"at {step}").rglob(".*"))
    assert step > 40


@pytest.mark.usefixtures("small")
def test_without_matplotlib_the_demo_says_so_and_passes(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "Pictures need matplotlib" in command("demo", ".").stdout
    assert not Path("climatology.png").exists()
    assert "pip install" in command("plot", "climatology", status=3).stderr


@pytest.mark.parametrize("name", ["ABOUT.txt", *demo._BASELINE_NAMES, *demo._HEATWAVE_NAMES])
def test_the_demo_overwrites_nothing_of_the_users(command, name):
    Path(name).write_text("mine")
    assert f"error: ./{name} " in command("demo", ".", status=2).stderr
    assert os.listdir() == [name]
    assert Path(name).read_text() == "mine"
