"""How far a climatology is from a reference."""

from sstclim.compare.comparison import DEFAULT_MAX_RMSE, Comparison, FieldErrors
from sstclim.compare.measure import compare
from sstclim.compare.reports import write_reports

__all__ = ["DEFAULT_MAX_RMSE", "Comparison", "FieldErrors", "compare", "write_reports"]
