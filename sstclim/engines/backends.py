"""Choosing an engine and starting it; and the vector engine, which is little but a native call."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from sstclim.config.settings import CommonSettings
from sstclim.core.errors import ResourceError
from sstclim.core.storage import Coding
from sstclim.engines import Engine, Run, Statistic, kernel
from sstclim.engines.kernel import tails
from sstclim.machine.devices import (
    Device,
    NoDeviceError,
    device_count,
    load,
    may_use_devices,
    open_device,
    warm_up,
)
from sstclim.machine.resources import Resources
from sstclim.machine.threads import Team, allocate, in_background, instruction_set

# Measured on the hardware of docs/performance.md.
_DEVICE_PAYS_SECONDS = 1.0  # starting and stopping take half of this, and compiling may take more
_GENERAL_KERNEL_OPERATIONS_A_SECOND = 2e11  # the kernel in registers hides behind its copies
_VECTOR_OPERATIONS_A_SECOND = 1.6e9  # of one thread, with all the work around them
COMPILER_BYTES = 300 << 20  # of a device
_VECTOR_BYTES = {"avx512": 64, "avx2": 32, "baseline": 16}


@dataclass(frozen=True)
class Backend:
    """An engine that is known to be able to run here."""

    name: str
    devices: tuple[Device, ...] = ()
    cupy: Any = None

    def __str__(self) -> str:
        if self.name == "gpu":
            return f"gpu: {', '.join(map(str, self.devices))}"
        return f"cpu: {instruction_set()}" if self.name == "cpu" else self.name

    def resident_bytes(self, statistic: Statistic, cells: int) -> int:
        """Gives the memory that its engine will take beyond the pool and the threads."""
        if self.name == "numpy":
            from sstclim.engines.reference import working_bytes

            return working_bytes(statistic, cells)
        return COMPILER_BYTES if self.name == "gpu" else 0

    def engine(self, statistic: Statistic, coding: Coding, team: Team) -> Engine:
        if self.name == "gpu":
            from sstclim.engines.gpu import GpuEngine

            return GpuEngine(statistic, coding, team, self.cupy, list(self.devices))
        if self.name == "numpy":
            from sstclim.engines.reference import NumpyEngine

            return NumpyEngine(statistic, coding, team)
        return CpuEngine(statistic, coding, team)


def start_backend(settings: CommonSettings, resources: Resources) -> Future[Backend]:
    """A device takes most of a second to start, which passes while the input is indexed."""
    name = "cpu" if settings.backend == "auto" else settings.backend
    return in_background(lambda: open_backend(name, resources, settings.gpus_per_node))


def on_host(settings: CommonSettings) -> Backend:
    return Backend("numpy" if settings.backend == "numpy" else "cpu")


def devices_or_else(
    backend: Backend, settings: CommonSettings, resources: Resources, warn: Callable[[str], None]
) -> Backend:
    """For work that devices would speed up, but that can do without them."""
    try:
        return open_backend("gpu", resources, settings.gpus_per_node)
    except ResourceError as error:
        warn(f"Using the CPU, although a device would be faster. {error}")
        return backend


def open_backend(name: str, resources: Resources, gpus_per_node: int | None = None) -> Backend:
    if name != "gpu":
        return Backend(name)

    def choose(visible: int) -> tuple[int, ...]:
        return resources.devices(visible, gpus_per_node)

    threading.Thread(target=warm_up, args=(choose,)).start()
    cupy = load()
    try:
        visible = device_count(cupy)
    except NoDeviceError as error:
        raise ResourceError(f"{error} {resources.no_device_hint(gpus_per_node)}".strip()) from None
    ordinals, tasks = choose(visible), resources.tasks_a_device(visible, gpus_per_node)
    return Backend(name, tuple(open_device(cupy, each, tasks) for each in ordinals), cupy)


def devices_would_pay(
    statistic: Statistic, coding: Coding, cell_days: int, resources: Resources
) -> bool:
    """Tells whether there seems to be a device that would save more time than its start takes."""
    comparisons = cell_days * sum(tail.comparisons for tail in tails(statistic, coding))
    lanes = _VECTOR_BYTES[instruction_set()] // coding.sample_bytes
    seconds = comparisons / (lanes * resources.threads * _VECTOR_OPERATIONS_A_SECOND)
    general = [t for t in tails(statistic, coding) if not kernel.in_registers(t, coding.exact)]
    operations = (
        cell_days * sum(tail.comparisons for tail in general) * (1 if coding.exact else 0.5)
    )
    return (
        seconds - operations / _GENERAL_KERNEL_OPERATIONS_A_SECOND > _DEVICE_PAYS_SECONDS
        and may_use_devices(resources)
    )


class CpuEngine:
    """Runs hip/window.h on the native threads."""

    def __init__(self, statistic: Statistic, coding: Coding, team: Team) -> None:
        self._tails = [tail.packed for tail in tails(statistic, coding)]
        self._exact = coding.exact
        self._team = team

    def allocate(self, size: int) -> memoryview:
        return allocate(size)

    def compute(self, tiles: int, runs: list[Run]) -> None:
        self._team.finish("compute", self._team.start.slide(self._exact, self._tails, tiles, runs))

    def close(self) -> None:
        pass
