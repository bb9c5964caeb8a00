"""The bounded memory that rows and results pass through."""

from __future__ import annotations

import contextlib
import mmap

from sstclim import _native
from sstclim.errors import ResourceError, show_bytes

HUGE_PAGE = 2 << 20


def allocate(size: int) -> memoryview:
    """Untouched memory, in huge pages where the system has them: they fault in far faster."""
    try:
        memory = mmap.mmap(-1, size + HUGE_PAGE, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except (OSError, MemoryError):
        raise ResourceError(
            f"Cannot allocate {show_bytes(size)}. Pass a smaller --memory."
        ) from None
    view = memoryview(memory)
    start = -_native.address(view) % HUGE_PAGE
    with contextlib.suppress(OSError, AttributeError):
        memory.madvise(mmap.MADV_HUGEPAGE, start, size)
    return view[start : start + size]


class Slots:
    """Equal pieces of one allocation."""

    def __init__(self, memory: memoryview, count: int) -> None:
        size = len(memory) // max(count, 1)
        self._free = [memory[i * size : (i + 1) * size] for i in reversed(range(count))]

    def __len__(self) -> int:
        """How many are free."""
        return len(self._free)

    def take(self) -> memoryview:
        return self._free.pop()

    def give(self, slots: list[memoryview]) -> None:
        self._free += reversed(slots)
