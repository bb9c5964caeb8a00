"""Calibrates the single factor, which turns a count of instructions into an estimate of FLOPS.

The factor is the operations for each instruction in a kernel whose operations are known.
`python -m sstclim.profiler.calibration [ORDINAL ...]` runs that kernel, for a profiler to record.
"""

from __future__ import annotations

import importlib.util
import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from sstclim.core.errors import InputError, SstclimError
from sstclim.machine.device_session import with_includes
from sstclim.profiler.counters.gpu_profilers import record
from sstclim.profiler.counters.metrics import Dispatch, count_instructions
from sstclim.profiler.counters.selection import CounterSelection, divide

KERNEL = "sstclim_known_count"
VALUES, STEPS = 1 << 21, 4096
OPERATIONS = 2 * VALUES * STEPS  # of one calibrating launch

_THREADS, _VALUES_A_THREAD = 256, 8  # as in hip/known_count.hip


class Factor(NamedTuple):
    value: float
    source: str
    device: str | None = None  # None means any device
    model: str = ""


VEGA_20 = Factor(125.0388, "published for Vega 20, which is gfx906")


def parse_factor(text: str) -> Factor:
    if text == "gfx906":
        return VEGA_20
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < 1e6:
        raise InputError(
            f"--factor is {text!r}. Give the operations for each instruction, such as 125.04, "
            "or gfx906 for that design's published factor."
        )
    return Factor(value, "given with --factor")


def is_calibrating(dispatch: Dispatch) -> bool:
    return dispatch.kernel.partition("(")[0] == KERNEL


def factors_in(dispatches: Sequence[Dispatch]) -> list[Factor]:
    """Gives a factor for each device on which the calibrating kernel was counted."""
    return [
        Factor(OPERATIONS / count, "calibrated on a kernel of known count", each.device, each.model)
        for each in dispatches
        if is_calibrating(each) and (count := count_instructions(each))
    ]


def factor_for(factors: Sequence[Factor], dispatch: Dispatch) -> Factor | None:
    """Gives the factor of the launch's own device, or else that of a device of the same model."""
    alike = [each for each in factors if each.device is None or each.model == dispatch.model]
    own = [each for each in alike if each.device == dispatch.device]
    return next(iter(own or alike), None)


def calibrate(
    profiler: str, architecture: str, ordinals: Sequence[int]
) -> tuple[list[Factor], str]:
    """Gives the factors, or the reason why there are none.

    Without `ordinals`, it calibrates this task's share of the devices.
    """
    factors: list[Factor] = []
    reason = "calibrating needs CuPy"
    if "cupy" in sys.modules or importlib.util.find_spec("cupy"):
        selection = CounterSelection(profiler, architecture, divide(profiler, ["instructions"]), {})
        command = [sys.executable, "-m", "sstclim.profiler.calibration", *map(str, ordinals)]
        recording = record(selection, command)
        factors = factors_in(recording.dispatches)
        reason = f"calibrating failed: {recording.failure or 'no instructions were counted'}"
    if not factors and architecture == "gfx906":
        factors = [VEGA_20]
    return factors, "" if factors else f"{reason}; pass --factor"


def launch(cupy: Any, name: str, values: Any, steps: int) -> None:
    """Does 2 × `steps` operations on each of `values`, whose size must be a multiple of 2048."""

    real = "float" if values.itemsize == 4 else "double"
    macros = (
        f"#define SSTCLIM_NAME {name}\n#define SSTCLIM_REAL {real}\n#define SSTCLIM_STEPS {steps}\n"
    )
    module = cupy.RawModule(code=macros + with_includes("known_count.hip"))
    blocks = values.size // (_THREADS * _VALUES_A_THREAD)
    module.get_function(name)((blocks,), (_THREADS,), (values, values.dtype.type(0.125)))
    cupy.cuda.runtime.deviceSynchronize()


def _main(ordinals: Sequence[int]) -> None:
    from sstclim.config.layers import from_keywords
    from sstclim.machine.devices import device_count, device_errors, load
    from sstclim.machine.resources import discover

    cupy = load()
    for ordinal in ordinals or discover(from_keywords()).devices(device_count(cupy), None):
        with device_errors(f"Device {ordinal}"), cupy.cuda.Device(ordinal):
            launch(cupy, KERNEL, cupy.zeros(VALUES, "float32"), STEPS)


if __name__ == "__main__":
    try:
        _main([int(each) for each in sys.argv[1:]])
    except SstclimError as error:
        sys.exit(f"error: {error}")
