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

__all__ = ["Archive", "scan"]
