"""What a person at a terminal sees of a run."""

from sstclim.progress.terminal import Terminal
from sstclim.progress.words import describe

__all__ = ["Terminal", "describe"]
