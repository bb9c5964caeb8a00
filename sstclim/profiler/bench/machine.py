"""The machine under a benchmark: its hardware, the room for the data, and the page cache."""

from __future__ import annotations

import contextlib
import ctypes
import math
import mmap
import os
import platform
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from sstclim.config.settings import Settings
from sstclim.core.errors import ResourceError, counted, show_bytes
from sstclim.core.files import absent_folders, remove_if_empty, writing
from sstclim.machine.limits import processor_name, read_text
from sstclim.machine.resources import discover
from sstclim.machine.threads import instruction_set
from sstclim.profiler.scratch import scratch_folder


def cores() -> int:
    """Counts those that a run would use, given the affinity mask, a cgroup and Slurm."""
    return discover(Settings()).threads


def gpus() -> list[str]:
    """Names the NVIDIA devices."""
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        return subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines()
    except (OSError, subprocess.CalledProcessError):
        return []


def hardware() -> dict[str, Any]:
    return {
        "cpu": processor_name(),
        "cores": cores(),
        "instruction_set": instruction_set(),
        "memory_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        "gpus": gpus(),
        "python": platform.python_version(),
    }


def describe_hardware(machine: dict[str, Any]) -> str:
    processor = f"{counted(machine['cores'], 'core')} of {machine['cpu']}"
    memory = f"{show_bytes(machine['memory_bytes'])} of memory"
    return ", ".join([f"{processor} ({machine['instruction_set']})", *machine["gpus"], memory])


@contextlib.contextmanager
def scratch_in(work: Path) -> Iterator[Path]:
    """Makes a new folder in `work`, so that nothing of the user's is ever emptied."""
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(remove_if_empty, absent_folders(str(work.absolute())))
        with writing(str(work)):
            if not work.exists():
                work.mkdir(parents=True, exist_ok=True)
        yield Path(cleanup.enter_context(scratch_folder("sstclim-bench", str(work))))


def file_system(folder: Path) -> str:
    """Gives the type, such as ext4; or nothing, if the system does not say."""
    real = folder.resolve()
    mounts = (line.split() for line in read_text("/proc/self/mounts").splitlines())
    types = {Path(words[1].replace("\\040", " ")): words[2] for words in mounts}
    return next((types[place] for place in (real, *real.parents) if place in types), "")


def is_in_memory(folder: Path) -> bool:
    return file_system(folder) in ("tmpfs", "ramfs", "devtmpfs")


def require_room(scratch: Path, file_bytes: int, process_bytes: int = 0) -> list[str]:
    """Refuses a suite that cannot fit. Gives a note if its files may not stay in the page cache."""
    (size, _, free), memory = shutil.disk_usage(scratch), discover(Settings()).memory
    if size and file_bytes > free:  # a tmpfs without a limit has no size
        raise ResourceError(
            f"This suite needs {show_bytes(file_bytes)} in {scratch.parent}, which has "
            f"{show_bytes(free)} free. Pass a smaller --grid, or another --work."
        )
    needed = process_bytes + file_bytes if is_in_memory(scratch) else process_bytes
    if needed > memory:
        raise ResourceError(
            f"This suite needs {show_bytes(needed)} of memory, and {show_bytes(memory)} can be "
            "had. Pass a smaller --grid."
        )
    if process_bytes + file_bytes > memory:
        return ["The files may not fit in memory, so these times may include the disk's."]
    return []


def evict(files: Sequence[Path], threads: int) -> float:
    """Pushes the files out of the page cache, and gives the share of their pages that stayed."""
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
            # If the call fails, every page counts as resident.
            pages = np.ones(math.ceil(len(view) / mmap.PAGESIZE), np.uint8)
            mincore(ctypes.addressof(ctypes.c_char.from_buffer(view)), len(view), pages.ctypes.data)
        resident += int(np.count_nonzero(pages & 1))
        total += pages.size
    return resident / total
