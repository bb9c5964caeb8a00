"""Pushing a benchmark's own files out of the page cache, and seeing whether they left."""

from __future__ import annotations

import ctypes
import mmap
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np


def evict(files: Sequence[Path], threads: int) -> float:
    """Gives the share of their pages that the system still reports in memory."""
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(_evict, files))
    return resident_share(files)


def _evict(path: Path) -> None:
    with open(path, "rb", buffering=0) as file:
        os.fsync(file.fileno())  # a page that is not yet on disk would stay
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def resident_share(files: Sequence[Path]) -> float:
    mincore = ctypes.CDLL(None).mincore
    mincore.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p
    resident = total = 0
    for path in files:
        # ctypes gives the address only of a writable map. A private one never changes the file.
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as view:
            pages = np.ones(-(-len(view) // mmap.PAGESIZE), np.uint8)  # resident, if it fails
            mincore(ctypes.addressof(ctypes.c_char.from_buffer(view)), len(view), pages.ctypes.data)
        resident += int(np.count_nonzero(pages & 1))
        total += pages.size
    return resident / total
