"""How fast a processor or a device can move bytes and do arithmetic."""

from sstclim.profiler.ceilings_cpu import measure_cpu
from sstclim.profiler.ceilings_device import measure_device
from sstclim.profiler.rates import Ceilings

__all__ = ["Ceilings", "measure_cpu", "measure_device"]
