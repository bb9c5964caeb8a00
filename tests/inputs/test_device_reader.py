"""Whole runs in which devices inflate, decode and smooth, against the same on the host."""

import json
import os
import tempfile
import threading
import tracemalloc
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from archives import DEFLATED, FORMS, date_range, sample_field, seasons, write_series
from heatwave_cases import assert_same, read_variables, weather, write_baseline, write_sst
from oracle import assert_same_bits, stored

from sstclim import _native
from sstclim.baseline import stream
from sstclim.config.settings import Settings
from sstclim.core.errors import BadFileError
from sstclim.engines import kernel
from sstclim.inputs import device_plan, device_reader
from sstclim.inputs.selection import skipping_bad_files
from sstclim.machine import devices

DATES = seasons([1991, 1992], (6, 1), 6)
JOB = ("in", "--window", 3)
DAILY = {**DEFLATED, "chunksizes": (1, 12, 100)}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_archive_gives_the_same_bits(on_both, form):
    files = FORMS[form].write("in", sample_field(12, 9, 31), DATES)
    if len(files) == len(DATES):
        files[3].unlink()
    is_deflated = form not in ("contest", "era5_older", "glorys", "erddap")
    on_both(*JOB, "--days", "06-02..06-05", "--count", inflates=is_deflated)


@pytest.mark.parametrize("precision", ["int16", "exact"])
def test_smoothing_and_the_leap_day_give_the_same_bits(on_both, precision):
    write_sst("in/sst.nc", weather(731, 2, 70), (2003, 1, 1), skip=[40, 41], **DEFLATED)
    options = "--preset", "hobday", "--smooth", 7, "--days", "02-10..04-20", "--count"
    on_both(*JOB, *options, "--precision", precision)


@pytest.mark.parametrize(("storage", "is_beside"), [({}, False), (DEFLATED, True)])
def test_beside_the_inflater_the_window_leaves_it_the_shared_memory(
    command, gpu, monkeypatch, storage, is_beside
):
    write_sst("in/sst.nc", weather(731, 2, 70), (2003, 1, 1), **storage)
    compiled, source = [], kernel.source

    def watched(*given):
        compiled.append(source(*given))
        return compiled[-1]

    monkeypatch.setattr(kernel, "source", watched)
    command(*JOB, "--days", "06-01..06-03", "--backend", "gpu", "-o", "gpu.nc")
    assert {"#define SSTCLIM_INFLATING 1" in text for text in compiled} == {is_beside}


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs a tmpfs")
@pytest.mark.parametrize("batches_before", [0, 1])
def test_a_file_in_memory_takes_its_pages_while_a_device_is_awaited(
    command, gpu, monkeypatch, batches_before
):
    write_sst("in/sst.nc", weather(731, 12, 100), (2003, 1, 1), **DAILY)
    reserved, reserve, fill = [], _native.reserve_pages, device_reader.DeviceReader.fill
    has_reserved, filled, prepare = threading.Event(), [], stream._Writer._prepare

    def watched(descriptor, offset, size):
        reserved.append(reserve(descriptor, offset, size))
        if len(reserved) == 3:
            has_reserved.set()
        return reserved[-1]

    def late_fill(*given):
        assert len(filled) < batches_before or has_reserved.wait(60)
        filled.append(fill(*given))

    monkeypatch.setattr("sstclim.baseline.drafts._RESERVED_AT_ONCE", 100_000)
    monkeypatch.setattr(_native, "reserve_pages", watched)
    monkeypatch.setattr(device_reader.DeviceReader, "fill", late_fill)
    if batches_before:  # nothing is reserved until something has been written
        monkeypatch.setattr(
            stream._Writer, "_prepare", lambda self, after: after and prepare(self, after)
        )
    command(*JOB, "--backend", "cpu", "-o", "cpu.nc")
    assert not reserved
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        command(*JOB, "--backend", "gpu", "-o", f"{folder}/gpu.nc")
        assert_same_bits(stored(f"{folder}/gpu.nc"), stored("cpu.nc"))
        assert os.listdir(folder) == ["gpu.nc"]
    assert reserved[:3] == [True] * 3
    assert len(filled) > 1


def test_files_of_different_packings_and_chunks_are_read_together(on_both):
    values = sample_field(12, 9, 31)
    write_series("in/a.nc", values[:6].astype("f4"), DATES[:6], storage=DEFLATED)
    packed = np.nan_to_num(values[6:] * 100, nan=-999).astype("i2")
    attributes = {"scale_factor": 0.01, "_FillValue": np.int16(-999)}
    write_series("in/b.nc", packed, DATES[6:], attributes, {"zlib": True, "chunksizes": (4, 5, 16)})
    on_both(*JOB)


def test_a_launch_too_large_for_hip_gives_each_piece_fewer_blocks(command, gpu, monkeypatch):
    monkeypatch.setattr(device_reader, "_MOST_DECODE_BLOCKS", 1)
    launch, blocks = device_reader.Kernel.launch, []

    def counting(kernel, count, *arguments):
        blocks.append(count)
        launch(kernel, count, *arguments)

    monkeypatch.setattr(device_reader.Kernel, "launch", counting)
    storage = {**DEFLATED, "chunksizes": (1, 50, 100)}  # two blocks' worth
    write_series("sst.nc", sample_field(2, 50, 100).astype("f4"), DATES[:2], storage=storage)
    for backend in "gpu", "cpu":
        command("extract", "sst.nc", "--backend", backend, "-o", f"{backend}.nc")
    assert blocks == [1] * 4  # to inflate each day, and to decode it
    assert_same(read_variables("gpu.nc"), read_variables("cpu.nc"))


def test_memory_is_set_aside_for_the_pieces_of_chunks_of_many_days(command, gpu, monkeypatch):
    monkeypatch.setattr(device_plan, "_TABLE_BYTES", 100_000)
    tabulate, start, peaks, plans = device_reader.tabulate, device_reader.DeviceReader, [], []

    def measuring(*arguments):
        tracemalloc.start()
        table = tabulate(*arguments)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        return table

    monkeypatch.setattr(device_reader, "tabulate", measuring)
    monkeypatch.setattr(
        "sstclim.sweep.reading.DeviceReader", lambda *given: plans.append(given[3]) or start(*given)
    )
    write_sst("sst.nc", weather(60, 8, 8), packed=True, zlib=True, chunksizes=(60, 1, 1))
    command("extract", "sst.nc", "--backend", "gpu", "-o", "out.nc")
    assert 300_000 < max(peaks) < plans[0].table_bytes


@pytest.mark.parametrize(("count", "memory"), [(3, 16e9), (1, 5e5), (2, 5e5)])
def test_all_devices_work_within_their_memory(shim, on_both, monkeypatch, count, memory):
    monkeypatch.setenv("SHIM_DEVICES", str(count))
    monkeypatch.setenv("SHIM_MEMORY", str(memory))
    dates = seasons([1991, 1992], (6, 1), 12)
    write_series("in/sst.nc", sample_field(24, 36, 100).astype("f4"), dates, storage=DAILY)
    on_both(*JOB, "--smooth", 3)
    assert len(shim.launches) == count
    assert not shim.allocations


@pytest.mark.parametrize("failure", ["0:1", "0:3", "1:2", "1:4"])
def test_a_failing_device_ends_the_run_in_words(shim, command, monkeypatch, failure):
    monkeypatch.setenv("SHIM_DEVICES", "2")
    monkeypatch.setenv("SHIM_FAIL", failure)
    FORMS["oisst_ncei"].write("in", sample_field(12), DATES)
    said = command(*JOB, "--backend", "gpu", "-o", "out.nc", status=3).stderr
    assert f"(device {failure[0]}) failed" in said
    assert [each.name for each in Path().iterdir()] == ["in"]


def spoil_a_day(spoil):
    path = FORMS["oisst_ncei"].write("in", sample_field(12), DATES)[2]
    with h5py.File(path, "r+") as file:
        _, sound = file["sst"].id.read_direct_chunk((0, 0, 0, 0))
        file["sst"].id.write_direct_chunk((0, 0, 0, 0), spoil(sound))


@pytest.mark.parametrize("spoil", [lambda data: data[:-1] + b"?", lambda _: zlib.compress(b"few")])
def test_a_damaged_chunk_gives_the_same_error_and_the_same_skip(command, on_both, spoil):
    spoil_a_day(spoil)
    errors = [command(*JOB, "--backend", each, status=2).stderr for each in ("gpu", "cpu")]
    assert "19910603.nc has a damaged chunk at byte" in errors[0]
    assert errors[0].splitlines()[-1] == errors[1].splitlines()[-1]
    assert "Skipped" in on_both(*JOB, "--skip-bad-files")


def test_skipped_files_are_listed_by_name_whichever_is_met_first():
    def attempt(bad):
        if len(bad) < 2:
            raise BadFileError(("b.nc", "a.nc")[len(bad)], "has a damaged chunk")
        return [each.path for each in bad]

    assert skipping_bad_files(Settings(skip_bad_files=True), attempt) == ["a.nc", "b.nc"]


@pytest.mark.parametrize(("value", "cells"), [(1e30, 1), (np.inf, 1), (290, 35)])
@pytest.mark.parametrize("precision", ["int16", "exact"])
def test_an_unusual_value_is_judged_as_on_the_host(gpu, capsys, command, value, cells, precision):
    from sstclim.cli import main

    values = np.full((12, 35), 20, "f4")
    values[7, :cells] = value
    write_series("in/sst.nc", values.reshape(12, 5, 7), DATES, storage=DEFLATED)
    ends = []
    for backend in "gpu", "cpu":
        options = "--precision", precision, "--backend", backend, "-o", f"{backend}.nc"
        status = main([*map(str, JOB), *options])
        ends.append((status, status and capsys.readouterr().err.splitlines()[-1]))
    assert ends[0] == ends[1]
    if not status:
        assert_same_bits(stored("gpu.nc"), stored("cpu.nc"))


def test_plan_says_where_the_input_is_inflated(command, gpu, monkeypatch):
    write_series("in/sst.nc", sample_field(12, 36, 100), DATES, storage=DAILY)
    assert "on the devices" in command("plan", *JOB, "--backend", "gpu").stdout
    monkeypatch.setattr(device_plan, "_LARGEST_CHUNK", 9000)
    said = command("plan", *JOB, "--backend", "gpu").stdout
    assert "stays on the host, because 36 chunks of 9.6 kB would leave a device mostly idle" in said


def test_the_mean_of_a_compressed_input_is_not_said_to_have_nothing_to_inflate(command, gpu):
    write_series("in/sst.nc", sample_field(12), DATES, storage=DEFLATED)
    options = "--mean", "--backend", "gpu"
    assert "Inflating" not in command("plan", *JOB, *options).stdout
    said = command("extract", "in", *options, "-o", "mean.nc", "--verbose")
    assert "days; gpu" in said.stdout
    assert "stays on the host" not in said.stdout


def test_a_few_huge_chunks_do_not_suit_a_device():
    few, many = (
        device_plan.Inflation(10**9, 5 * 10**7),
        device_plan.Inflation(2 * 10**10, 2 * 10**6),
    )
    assert few.device_seconds > few.host_seconds(16)
    assert many.pays(16)
    assert not many.pays(256)


def test_a_device_does_not_pay_for_chunks_that_the_host_keeps_for_all_their_layers(monkeypatch):
    shared = device_plan.Inflation(2 * 10**10, 2 * 10**6, layers_a_chunk=10)
    monkeypatch.setattr("sstclim._native.room_for_chunks", lambda: 10**10)
    assert shared.pays(16)
    monkeypatch.setattr("sstclim._native.room_for_chunks", lambda: 2 * 10**10)
    assert not shared.pays(16)


def test_auto_takes_a_device_where_it_pays_and_says_if_it_cannot(shim, command, monkeypatch):
    FORMS["oisst_ncei"].write("in", sample_field(12), DATES)
    monkeypatch.setattr(devices, "has_driver", lambda: True)
    assert "; cpu" in command(*JOB, "--memory", "3GB").stdout
    monkeypatch.setattr(device_plan, "_START_SECONDS", -1)
    assert "; gpu" in command(*JOB, "--memory", "3GB").stdout
    monkeypatch.setenv("SHIM_DEVICES", "0")
    assert "Using the CPU, although" in command(*JOB, "--memory", "3GB").stderr


def detected(command, backend, *options):
    outputs = "-o", f"{backend}.nc", "--categories", f"{backend}-days.nc", "--report", "report.json"
    command("detect", "sst.nc", *outputs, "--backend", backend, *options)
    assert json.loads(Path("report.json").read_text())["backend"] == backend
    return {
        **read_variables(f"{backend}.nc"),
        "days": read_variables(f"{backend}-days.nc")["category"],
    }


@pytest.mark.parametrize(("count", "memory"), [(1, 16e9), (3, 6e5)])
def test_detect_finds_the_same_events(command, gpu, monkeypatch, count, memory):
    monkeypatch.setenv("SHIM_DEVICES", str(count))
    monkeypatch.setenv("SHIM_MEMORY", str(memory))
    write_sst("sst.nc", weather(70, 24, 100), skip=[30], packed=True, **DAILY)
    write_baseline("baseline.nc", shape=(24, 100))
    found = detected(command, "gpu", "--climatology", "baseline.nc")
    assert found["duration"].size > 100
    assert_same(found, detected(command, "cpu", "--climatology", "baseline.nc"))


@pytest.mark.parametrize("share", [0, 10], ids=["twice", "held"])
def test_detect_with_its_own_baseline_finds_the_same_events(command, gpu, monkeypatch, share):
    monkeypatch.setattr("sstclim.sweep.holding._DEVICE_SHARE", share)
    write_sst("sst.nc", weather(730, 2, 30), packed=True, **DEFLATED)
    options = "--years", "2001-2002", "--window", 3, "--percentile", 70
    found = detected(command, "gpu", *options)
    assert found["duration"].size > 100
    assert_same(found, detected(command, "cpu", *options))


def test_moving_baselines_share_a_device_with_loads_that_fill_it(command, shim, monkeypatch):
    monkeypatch.setenv("SHIM_MEMORY", "4e6")
    rooms = []

    def take_all(_, room, streams):  # as the loads of an archive that is larger than the device do
        rooms.append(room)
        return room

    monkeypatch.setattr(device_plan.Inflation, "load_bytes", take_all)
    write_sst("sst.nc", weather(730, 1, 8), packed=True, zlib=True, chunksizes=(365, 1, 8))
    options = "--moving", 2, "--window", 3, "--percentile", 70
    found = detected(command, "gpu", *options)
    assert found["duration"].size > 20
    assert rooms
    assert_same(found, detected(command, "cpu", *options))


def test_detect_with_a_saved_baseline_does_without_a_missing_device(command, shim, monkeypatch):
    monkeypatch.setenv("SHIM_DEVICES", "0")
    write_series("sst.nc", weather(20, 1, 1), date_range((2001, 1, 1), 20), storage=DEFLATED)
    options = "--climatology", write_baseline("baseline.nc"), "--backend", "gpu", "-o", "out.csv"
    assert "Using the CPU" in command("detect", "sst.nc", *options).stderr
