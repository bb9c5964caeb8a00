"""How a call from Python differs from a command: it shares its process with the caller."""

from __future__ import annotations

import dataclasses
import os
import sys
import warnings

from sstclim.config import Settings, Shard
from sstclim.errors import SstclimWarning
from sstclim.pipeline import Observer
from sstclim.resources import Resources, discover, resident_bytes

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def resources_for(settings: Settings) -> Resources:
    """`memory` caps what the call adds, and Slurm does not decide which days come back."""
    resources = discover(settings)
    memory = resources.memory + (resident_bytes() if settings.memory else 0)
    return dataclasses.replace(resources, memory=memory, shard=settings.shard or Shard(0, 1))


class Warner(Observer):
    """Raises a run's warnings when it is over, each once, as from the caller's line."""

    def __init__(self) -> None:
        self._messages: dict[str, None] = {}

    def warned(self, message: str) -> None:
        self._messages[message] = None

    def __enter__(self) -> Warner:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        level, frame = 1, sys._getframe()
        while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
            level, frame = level + 1, frame.f_back
        for message in () if error_type else self._messages:
            warnings.warn(message, SstclimWarning, stacklevel=level)
