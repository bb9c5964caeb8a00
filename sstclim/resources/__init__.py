"""What this process may use: CPUs, memory, devices, and its part of the job."""

from sstclim.resources.allowance import Resources, discover
from sstclim.resources.process import peak_resident_bytes, raise_open_file_limit, resident_bytes

__all__ = [
    "Resources",
    "discover",
    "peak_resident_bytes",
    "raise_open_file_limit",
    "resident_bytes",
]
