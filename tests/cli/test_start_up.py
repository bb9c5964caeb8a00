"""Imports hold the interpreter's lock, so the large ones must wait until reading has begun."""

import subprocess
import sys

import pytest
from archives import FORMS, sample_field, seasons

LARGE = (
    "numpy",
    "h5py",
    "netCDF4",
    "cftime",
    "charset_normalizer",
    "tqdm",
    "sstclim.config.analyses",
)
PROGRAM = f"""
import os, sys
from sstclim.cli import main
from sstclim.inputs.reader import Reader

def start(*_):
    print("at the first read:", *set({LARGE}) & set(sys.modules), flush=True)
    os._exit(0)

Reader.start = start
main(sys.argv[1:])
"""


@pytest.mark.parametrize("form", ["contest", "oisst_ncei"])
@pytest.mark.parametrize(
    "options",
    ["-o days", "-o one.nc --report r.json", "-o one.nc --shard 0/2", "-o one.nc --compress"],
)
def test_no_large_library_is_imported_before_the_first_read(tmp_path, form, options):
    FORMS[form].write(tmp_path / "in", sample_field(6), seasons([1991, 1992], (6, 1), 3))
    command = [sys.executable, "-c", PROGRAM, "in", "--window", "1", "-q", *options.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "at the first read:\n", done.stderr
