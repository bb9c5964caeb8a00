"""From an index, the settings and the resources to the work to do. It reads and writes nothing."""

from sstclim.plan.axis import Row
from sstclim.plan.batches import Batch, make_batches, most_days_alive
from sstclim.plan.budget import CONVERTED_AT_ONCE, Budget, Schedule, fit
from sstclim.plan.job import Index, Job, make_job, share

__all__ = [
    "CONVERTED_AT_ONCE",
    "Batch",
    "Budget",
    "Index",
    "Job",
    "Row",
    "Schedule",
    "fit",
    "make_batches",
    "make_job",
    "most_days_alive",
    "share",
]
