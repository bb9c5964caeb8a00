"""Paths in; out, an index from each day to its file, its bytes and their decoding.

This is the only part of sstclim that knows file conventions.

    listing    which paths may hold data
    names      what a file's name says
    files      headers, read natively or else through `library`, and checked against each other
    form       what a header means: by way of `variables`, `axes`, `decoding` and `units`
    series     a CSV file as a grid of one cell: by way of `columns`
    archive    which file holds which day: by way of `times`
"""

from sstclim.catalog.archive import Archive, scan
from sstclim.config import Settings
from sstclim.errors import InputError
from sstclim.resources import Resources, raise_open_file_limit

__all__ = ["Archive", "open_archive", "scan"]

_MOST_OPEN_INPUTS = 60_000
_OPEN_OUTPUTS = 400  # a draft for each day of the year


def open_archive(settings: Settings, resources: Resources) -> Archive:
    if not settings.input:
        raise InputError(
            "No input. Name SST files or their folder, or set `input` in sstclim.yaml. "
            "`sstclim demo` makes some."
        )
    return scan(
        settings.input,
        variable=settings.variable,
        level=settings.level,
        threads=resources.threads,
        memory=resources.memory,
        skip_bad_files=settings.skip_bad_files,
        keep_open=max(raise_open_file_limit(_MOST_OPEN_INPUTS) - _OPEN_OUTPUTS, 0),
    )
