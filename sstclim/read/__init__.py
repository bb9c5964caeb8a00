"""From the catalog's byte ranges to samples in the pool."""

from sstclim.read.chunking import survey
from sstclim.read.reader import Reader

__all__ = ["Reader", "survey"]
