"""Measures a device's ceilings, and the speed of sstclim's kernel on it without any copies.

The ceilings come from hip/ceilings.hip, copies over the link, and the library's matrix multiply.
Only the parts of CuPy 12 that work on HIP are used.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from sstclim import _native
from sstclim.baseline.planning import Plan
from sstclim.core.errors import show_bytes
from sstclim.core.grid import TILE_CELLS
from sstclim.engines import kernel
from sstclim.engines.gpu import Slider
from sstclim.machine.device_session import TO_DEVICE, TO_HOST, Kernel, Session, with_includes
from sstclim.machine.devices import gist, open_device
from sstclim.machine.threads import Team
from sstclim.profiler.roofline.ceilings import (
    Ceilings,
    Clock,
    Rate,
    best_rate,
    ceilings_from,
    device_peak,
)
from sstclim.profiler.roofline.model import Work
from sstclim.profiler.roofline.work import kernel_work

_THREADS, _VALUES, _STEPS = 256, 16, 4  # as in hip/ceilings.hip
_BYTES_A_UNIT = 4 << 20  # of each array: several times a compute unit's share of any cache
_BLOCKS_A_UNIT = 32
_MOST_PINNED = 64 << 20
_MATRIX_SIDE = 4096
_CUDA_CLOCK_RATE = 13  # an attribute, since CUDA 13 dropped the property

_MOST_BYTES = 4 << 30
_MOST_PINNED_SAMPLES = 16 << 20


def measure_device(cupy: Any, ordinal: int, clock: Clock = time.perf_counter) -> Ceilings:
    """Takes about two seconds once the kernels are in CuPy's cache."""
    device = open_device(cupy, ordinal)
    with contextlib.closing(Session(cupy, device)) as session, session.active():
        properties = _properties(cupy.cuda.runtime, ordinal)
        probes = _Probes(session, properties.get("multiProcessorCount", 1), clock)
        add = f"STREAM Add on arrays of {show_bytes(probes.array_bytes)}"
        copies = f"copies of {show_bytes(probes.pinned_bytes)}, pinned"
        packed, fused = "packed minima and maxima in registers", "multiply-adds in registers"
        matrix = f"a matrix multiply of {_MATRIX_SIDE}, on matrix units where BLAS uses them"
        rates = {
            "memory_bytes_per_second": _attempt(add, probes.add),
            "int16_operations_per_second": _attempt(packed, probes.arithmetic, 16),
            "vector_flops.float32": _attempt(fused, probes.arithmetic, 32),
            "vector_flops.float64": _attempt(fused, probes.arithmetic, 64),
            "to_device_bytes_per_second": _attempt(copies, probes.copy, TO_DEVICE),
            "from_device_bytes_per_second": _attempt(copies, probes.copy, TO_HOST),
            "flops.float32": _attempt(matrix, _matrix_flops, cupy, "float32", clock),
            "flops.float64": _attempt(matrix, _matrix_flops, cupy, "float64", clock),
        }
    peak = device_peak(properties, cupy.cuda.runtime.is_hip)
    return ceilings_from(str(device), "device", peak, rates)


def _attempt(method: str, measure: Callable[..., float], *arguments: object) -> Rate:
    try:
        return measure(*arguments), method
    except Exception as error:  # a missing library or compiler raises all kinds
        return None, gist(error)


def source(ceiling: int) -> str:
    return f"#define SSTCLIM_CEILING {ceiling}\n" + with_includes("ceilings.hip")


def _properties(api: Any, ordinal: int) -> dict[str, Any]:
    properties = dict(api.getDeviceProperties(ordinal))
    if not api.is_hip and not properties.get("clockRate"):
        with contextlib.suppress(RuntimeError):
            properties["clockRate"] = api.deviceGetAttribute(_CUDA_CLOCK_RATE, ordinal)
    return properties


class _Probes:
    """Times kernels and copies, on three device arrays and a pinned one."""

    def __init__(self, session: Session, units: int, clock: Clock) -> None:
        self._session, self._stream, self._clock = session, session.stream(), clock
        self._units = max(min(units, session.device.room // (6 * _BYTES_A_UNIT)), 1)
        self.array_bytes = self._units * _BYTES_A_UNIT
        self.pinned_bytes = min(self.array_bytes, _MOST_PINNED)
        self._pinned = session.pinned(self.pinned_bytes)
        # Not zeros, on which a device draws less power and may run faster. As float64 these are
        # ordinary numbers too.
        host = np.frombuffer(self._pinned, np.float32)
        host[:] = 1 + np.random.default_rng(0).random(host.size, np.float32)
        self._arrays = [
            _filled(session, self._stream, self.array_bytes, self._pinned) for _ in range(3)
        ]

    def add(self) -> float:
        launch = self._kernel(0, self.array_bytes // 16 // _THREADS)
        return self._rate(lambda: launch(0), 3 * self.array_bytes)

    def arithmetic(self, bits: int) -> float:
        """A step is two operations on each value: on a pair's halves, or a multiply and an add."""
        blocks = self._units * _BLOCKS_A_UNIT
        launch = self._kernel(bits, blocks)

        def work(rounds: int) -> None:
            launch(rounds)
            self._stream.synchronize()

        return best_rate(work, blocks * _THREADS * _VALUES * _STEPS * 2, self._clock)

    def copy(self, direction: int) -> float:
        on_device, on_host = _native.address(self._arrays[2]), _native.address(self._pinned)
        to, source = (on_device, on_host) if direction == TO_DEVICE else (on_host, on_device)
        size = self.pinned_bytes
        return self._rate(
            partial(self._session.copy, to, source, size, direction, self._stream), size
        )

    def _kernel(self, ceiling: int, blocks: int) -> Callable[[int], None]:
        """Gives a function that launches it for some rounds. Here multiply-adds must be fused."""
        cupy = self._session.cupy
        options = ("-ffp-contract=fast", "-fuse-cuid=none") if cupy.cuda.runtime.is_hip else ()
        function = cupy.RawModule(code=source(ceiling), options=options).get_function("ceiling")
        return partial(Kernel(function).launch, blocks, _THREADS, self._stream, *self._arrays)

    def _rate(self, enqueue: Callable[[], object], amount: int) -> float:
        def work(repeats: int) -> None:
            for _ in range(repeats):
                enqueue()
            self._stream.synchronize()

        return best_rate(work, amount, self._clock)


def _matrix_flops(cupy: Any, dtype: str, clock: Clock) -> float:
    a = cupy.asarray(np.random.default_rng(0).random((_MATRIX_SIDE, _MATRIX_SIDE), np.dtype(dtype)))
    product = cupy.empty_like(a)

    def work(repeats: int) -> None:
        for _ in range(repeats):
            cupy.dot(a, a, out=product)
        cupy.cuda.runtime.deviceSynchronize()

    return best_rate(work, 2 * _MATRIX_SIDE**3, clock)


def time_kernel(plan: Plan, clock: Clock) -> tuple[Work, float]:
    """Times the kernel with its samples already on the device, since in a run the copies hide it.

    It does one batch of days over the whole grid, as far as that fits, on random samples with no
    land. The result is the work done and its seconds.
    """
    job, statistic, coding = plan.job, plan.job.statistic, plan.job.coding
    days = min(plan.schedule.batch_length, len(job.axis.centres(job.days)))
    rows = days + statistic.window - 1
    sizes = (
        rows * statistic.years * TILE_CELLS * coding.sample_bytes,
        days * statistic.fields * TILE_CELLS * 8,
        max(kernel.workspace_per_tile(t, coding.exact) for t in kernel.tails(statistic, coding)),
    )
    session = Session(plan.backend.cupy, plan.backend.devices[0])
    room = min(session.device.room // 2, _MOST_BYTES)
    tiles = max(min(-(-job.grid.cells // TILE_CELLS), room // sum(sizes)), 1)
    team = Team(1, plan.resources.tuning)
    with contextlib.closing(team), contextlib.closing(session), session.active():
        inflates = bool(plan.schedule.on_devices)
        slider = Slider(
            session, statistic, coding, team, is_resident=True, beside_inflater=inflates
        )
        stream = session.stream()
        slider.start()
        pinned = session.pinned(min(tiles * sizes[0], _MOST_PINNED_SAMPLES))
        samples = np.frombuffer(pinned, coding.dtype)
        samples[:] = np.random.default_rng(0).integers(-1000, 15000, samples.size, np.int16)
        pool = _filled(session, stream, tiles * sizes[0], pinned)
        results, workspace = (session.allocate(tiles * size) for size in sizes[1:])

        def slide(repeats: int) -> None:
            for _ in range(repeats):
                slider.launch(stream, tiles, rows, pool, results, workspace)
            stream.synchronize()

        seconds = 1 / best_rate(slide, 1, clock)
    return kernel_work(statistic, coding, rows, tiles * TILE_CELLS), seconds


def _filled(session: Session, stream: Any, size: int, pinned: memoryview) -> memoryview:
    """Gives `size` bytes on the device, filled with copies of pinned memory."""
    memory = session.allocate(size)
    for at in range(0, size, len(pinned)):
        session.upload(memory[at:], pinned[: size - at], stream)
    return memory
