"""A slow and obvious reader that trusts the archive's index and nothing else."""

import itertools
import zlib
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from archives import grid_axes, write_file

from sstclim.core.storage import DEFLATE, SHUFFLE, Chunked, Contiguous
from sstclim.inputs.archive import scan
from sstclim.inputs.netcdf_trials import stop_trials


def _whole_from_chunks(content, layout, storage):
    dtype = np.dtype(layout.decoding.dtype)
    counts = [-(-size // side) for size, side in zip(layout.shape, storage.shape)]
    whole = np.empty(np.multiply(counts, storage.shape), dtype)
    index = np.frombuffer(storage.index, np.uint64).reshape(-1, 3).tolist()
    assert len(index) == np.prod(counts)
    for place, (offset, size, mask) in zip(itertools.product(*map(range, counts)), index):
        assert offset + size <= len(content)
        data = content[offset : offset + size] if size else storage.fill * np.prod(storage.shape)
        for at, kind in reversed(list(enumerate(storage.filters))):
            if not size or mask >> at & 1:
                continue
            if kind == DEFLATE:
                data = zlib.decompress(data)
            elif kind == SHUFFLE:
                data = np.frombuffer(data, "u1").reshape(dtype.itemsize, -1).T.tobytes()
            else:
                data = data[:-4]
        box = tuple(slice(i * side, (i + 1) * side) for i, side in zip(place, storage.shape))
        whole[box] = np.frombuffer(data, dtype).reshape(storage.shape)
    return whole[tuple(map(slice, layout.shape))]


def _stored(file):
    """A file's values as stored: (step, cell)."""
    layout, storage = file.layout, file.storage
    dtype, sizes = layout.decoding.dtype, dict(zip(layout.axes, layout.shape))
    steps, cells = sizes.get("t", 1), sizes.get("y", 1) * sizes.get("x", 1)
    content = Path(file.path).read_bytes()
    if isinstance(storage, Contiguous):
        starts = [storage.offset + step * storage.step_bytes for step in range(steps)]
        return np.array([np.frombuffer(content, dtype, cells, start) for start in starts])
    if isinstance(storage, Chunked):
        whole = _whole_from_chunks(content, layout, storage)
    else:
        with netCDF4.Dataset(file.path) as dataset:
            dataset.set_auto_maskandscale(False)
            whole = np.asarray(dataset[layout.variable][...]).astype(dtype)
    places = zip(layout.level_places, layout.axes)
    whole = whole[tuple(at if axis == "z" else slice(None) for at, axis in places)]
    kept = layout.axes.replace("z", "")
    return whole.transpose([kept.index(a) for a in "tyx" if a in kept]).reshape(steps, cells)


def _decoded(file):
    decoding, raw = file.layout.decoding, _stored(file).astype(float)
    valid = (raw >= decoding.valid_min) & (raw <= decoding.valid_max)
    valid &= ~np.isin(raw, decoding.missing)
    return np.where(valid, raw * decoding.scale + decoding.offset, np.nan)


@pytest.fixture(scope="session")
def read():
    """Scans, and gives the closed archive and its values: (day, row, column)."""

    def read(*inputs, **options):
        with scan([str(path) for path in inputs], **options) as archive:
            sources = archive.locate(archive.days).values()
        files = {source.file.path: source.file for source in sources}
        decoded = {path: _decoded(file) for path, file in files.items()}
        days = [decoded[file.path][list(steps)].mean(axis=0) for file, steps in sources]
        return archive, np.reshape(days, (-1, archive.grid.rows, archive.grid.cols))

    return read


@pytest.fixture
def write(tmp_path):
    """Writes `sst(time, lat, lon)`; `more` adds variables or replaces the coordinates."""

    def write(values, attributes=None, *, name="sst.nc", times=None, time=(), more=(), **options):
        values = np.asarray(values)
        times = np.arange(len(values)) if times is None else times
        file = {key: options.pop(key) for key in ("format", "unlimited") if key in options}
        attributes = {"units": "degC"} if attributes is None else attributes
        time = {"units": "days since 2000-01-01", **dict(time)}
        variables = {
            "time": (("time",), np.asarray(times, "f8"), time),
            **grid_axes(values),
            "sst": (("time", "lat", "lon"), values, attributes, options),
            **dict(more),
        }
        return write_file(tmp_path / name, variables, **file)

    return write


@pytest.fixture(scope="session")
def samples(outside_data):
    return outside_data / "samples"


@pytest.fixture(scope="module")
def one_trial_process():
    """Keeps the process that tries files alive between archives: each start takes half a second."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sstclim.inputs.netcdf_files.stop_trials", lambda: None)
        yield
    stop_trials()
