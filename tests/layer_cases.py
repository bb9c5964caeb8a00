"""Inputs with depths and members."""

import csv
import warnings

import numpy as np
import pytest

xr = pytest.importorskip("xarray")
pd = pytest.importorskip("pandas")

DEPTH = {"units": "m", "positive": "down"}
BASE = "--years", "2001-2002", "--smooth", "1"
SHORT = "--min-duration", "2"


def ocean(seed=0, members=0, depths=(0.5, 10.0), years=3):
    """The last layer has gaps of its own, and begins later."""
    rng = np.random.default_rng(seed)
    time = pd.date_range("2001-01-01 12:00", periods=365 * years)
    coords = {"time": time, "member": ["r1", "=r2", "r3"][:members]}
    coords |= {"depth": ("depth", np.float32(depths), DEPTH), "lat": [-40.0, -39], "lon": [1.0, 2]}
    if not members:
        del coords["member"]
    shape = [len(each[1] if name == "depth" else each) for name, each in coords.items()]
    values = 15 + np.cumsum(rng.normal(0, 0.2, shape), 0).astype("f4")
    last = values.reshape(len(time), -1, 2, 2)[:, -1]
    last[:3] = last[rng.integers(len(time), size=20)] = np.nan
    return xr.DataArray(values, coords, list(coords), "sst", {"units": "degC"})


def opened(path):
    return xr.load_dataset(path, decode_timedelta=False)


def rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def save_zarr(sst, chunks, **encoding):
    zarr = pytest.importorskip("zarr")
    if "shards" in encoding and zarr.__version__.startswith("2."):
        pytest.skip("needs zarr 3")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sst.to_dataset().to_zarr("all.zarr", encoding={"sst": {"chunks": chunks, **encoding}})
    return "all.zarr"
