"""Lists the chunks that hold some days of some cells, in the structures of hip/chunks.h."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sstclim.core.grid import Cutout
from sstclim.core.storage import DEFLATE, FLETCHER32, SHUFFLE, Chunked, Coding, DataFile, Source
from sstclim.inputs.decoding import item_bytes
from sstclim.inputs.device_plan import MOST_MISSING
from sstclim.inputs.reader import chunk_geometry, missing_numbers, to_samples
from sstclim.inputs.units import usual_values

CHUNK = np.dtype(
    [(name, "i8") for name in ("stored_at", "inflated_at")]
    + [(name, "i4") for name in ("stored_bytes", "inflated_bytes", "is_deflated")]
    + [(name, "i4") for name in ("sums_stored", "sums_inflated", "shuffled_width")]
)
DECODING = np.dtype(
    [(name, "f8") for name in ("scale", "offset", "valid_min", "valid_max")]
    + [("missing", "f8", MOST_MISSING), ("usual_min", "f8"), ("usual_max", "f8"), ("fill", "S8")]
    + [(name, "i4") for name in ("kind", "width", "is_big_endian", "is_exact")]
)
PIECE = np.dtype(
    [("first", "i8")]
    + [(name, "i4") for name in ("row_stride", "col_stride", "plane", "rows", "cols", "cell")]
    + [(name, "i4") for name in ("slot", "year", "source", "decoding")]
)
_FROM_CHUNK, _FROM_FILL, _FROM_NOTHING = range(3)
_CHECKSUM_BYTES = 4

Table = NDArray[Any]


class Request(NamedTuple):
    """Some cells of some rows of the pool. A row is a day in each of its years."""

    cutout: Cutout
    rows: Sequence[Sequence[int]]


class ChunkTable(NamedTuple):
    """Pieces are in the order of their chunks. An absent day has chunks of no bytes."""

    chunks: Table  # not yet placed in a load
    files: list[DataFile]
    origins: Table  # of each chunk: its file's place in that list, and its offset there
    pieces: Table  # whose `first` counts from their own chunk
    piece_chunks: Table
    decodings: Table


class _Day(NamedTuple):
    slot: int
    year: int
    run: int  # of a file's steps that share chunks, counted within the request
    step: int  # within that run


class _Form:
    """The days of a request whose files are stored alike."""

    def __init__(self, example: DataFile) -> None:
        assert isinstance(example.storage, Chunked)
        self.layout, self.storage = example.layout, example.storage
        self.geometry = chunk_geometry(example.layout, example.storage)
        self.days: list[_Day] = []
        self.runs: dict[tuple[str, int], int] = {}
        self.files: list[DataFile | None] = []  # by run; None for an absent day
        self.run_numbers: list[int] = []  # by run, within its file

    def add(self, slot: int, year: int, file: DataFile | None, step: int) -> None:
        number, within = divmod(step, self.geometry.box[0])
        run = self.runs.setdefault((file.path if file else "", number), len(self.runs))
        if run == len(self.files):
            self.files.append(file)
            self.run_numbers.append(number)
        self.days.append(_Day(slot, year, run, within))


def tabulate(request: Request, sources: Mapping[int, Source], coding: Coding) -> ChunkTable:
    forms: dict[object, _Form] = {}
    any_file = next(iter(sources.values())).file
    for slot, days in enumerate(request.rows):
        for year, day in enumerate(days):
            file, steps = sources.get(day) or (None, (0,))
            like = file or any_file
            assert isinstance(like.storage, Chunked)
            key = id(like.layout), like.storage[:3]
            if key not in forms:
                forms[key] = _Form(like)
            forms[key].add(slot, year, file, steps[0])

    files: list[DataFile] = []
    parts, chunk_count = [], 0
    for number, form in enumerate(forms.values()):
        chunks, origins, pieces, piece_chunks = _tables_of(form, request)
        origins[:, 0] += len(files)
        pieces["decoding"] = number
        parts.append((chunks, origins, pieces, piece_chunks + chunk_count))
        files += [file or any_file for file in form.files]
        chunk_count += len(chunks)
    chunks, origins, pieces, piece_chunks = map(np.concatenate, zip(*parts))
    decodings = np.array([_decoding(form, coding) for form in forms.values()], DECODING)
    return ChunkTable(chunks, files, origins, pieces, piece_chunks, decodings)


def _tables_of(form: _Form, request: Request) -> tuple[Table, Table, Table, Table]:
    geometry, width = form.geometry, item_bytes(form.layout.decoding.dtype)
    places, rectangles = _rectangles(form, request)
    entries = np.zeros((len(form.files), len(places), 3), np.int64)
    for run, (file, number) in enumerate(zip(form.files, form.run_numbers)):
        if file and isinstance(file.storage, Chunked):
            index = np.frombuffer(file.storage.index, np.int64).reshape(-1, 3)
            entries[run] = index[places + number * geometry.index_strides[0]]
    offsets, sizes, skipped = entries.reshape(-1, 3).T
    chunks = _chunks(form, sizes, skipped)
    runs = np.repeat(np.arange(len(form.files)), len(places))

    days = np.array(form.days)
    piece_chunks = (days[:, 2:3] * len(places) + rectangles["place"]).ravel()
    pieces: Table = np.zeros((len(days), len(rectangles)), PIECE)
    pieces["slot"], pieces["year"] = days[:, 0:1], days[:, 1:2]
    for name in "rows", "cols", "cell":
        pieces[name] = rectangles[name]
    pieces["first"] = days[:, 3:4] * geometry.strides[0] + rectangles["first"]
    pieces = pieces.ravel()

    # Shuffled, byte b of every number lies in plane b.
    own = chunks[piece_chunks]
    is_written, is_shuffled = own["stored_bytes"] > 0, own["shuffled_width"] > 1
    unit = np.where(is_shuffled, 1, width) * is_written
    pieces["first"] *= unit
    pieces["row_stride"] = geometry.strides[1] * unit
    pieces["col_stride"] = geometry.strides[2] * unit
    pieces["plane"] = np.where(is_shuffled & is_written, own["inflated_bytes"] // width, 1)
    is_absent = np.array([file is None for file in form.files])[runs[piece_chunks]]
    pieces["source"] = np.select([is_written, is_absent], [_FROM_CHUNK, _FROM_NOTHING], _FROM_FILL)
    order = np.argsort(piece_chunks, kind="stable")
    return chunks, np.column_stack([runs, offsets]), pieces[order], piece_chunks[order]


def _chunks(form: _Form, sizes: Table, skipped: Table) -> Table:
    """`skipped` has a bit for each filter that a chunk did without."""
    filters, chunk_bytes = form.storage.filters, form.geometry.chunk_bytes
    is_written = sizes > 0

    def has(name: int, among: range) -> Table:
        bits = sum(1 << at for at in among if filters[at] == name)
        return np.asarray(is_written & (~skipped & bits != 0))

    before, after = range(filters.index(DEFLATE)), range(filters.index(DEFLATE), len(filters))
    chunks = np.zeros(len(sizes), CHUNK)
    # No filter grows its input by more than this. One byte of a larger claim then fails as damage.
    is_plausible = sizes <= chunk_bytes + chunk_bytes // 8 + 1024
    chunks["stored_bytes"] = np.where(is_plausible, sizes, 1)
    chunks["is_deflated"] = has(DEFLATE, after)
    chunks["sums_stored"], chunks["sums_inflated"] = has(FLETCHER32, after), has(FLETCHER32, before)
    chunks["inflated_bytes"] = is_written * chunk_bytes + _CHECKSUM_BYTES * chunks["sums_inflated"]
    width = item_bytes(form.layout.decoding.dtype)
    chunks["shuffled_width"] = np.where(has(SHUFFLE, before), width, 1)
    return chunks


def _rectangles(form: _Form, request: Request) -> tuple[Table, Table]:
    """Returns the places in a file's index of the chunks that a map of the cutout meets, and the
    rectangles that it takes from those."""
    geometry, (top, bottom, spans) = form.geometry, request.cutout
    (_, height, breadth), (_, down, across) = geometry.box, geometry.index_strides
    places: dict[int, int] = {}
    rectangles, block_col = [], 0
    for left, right in spans:
        for x in [left, *range(left - left % breadth + breadth, right, breadth)]:
            cols = min(x - x % breadth + breadth, right) - x
            for y in [top, *range(top - top % height + height, bottom, height)]:
                rows = min(y - y % height + height, bottom) - y
                index = geometry.index_start + y // height * down + x // breadth * across
                first = y % height * geometry.strides[1] + x % breadth * geometry.strides[2]
                cell = (y - top) * request.cutout.cols + block_col + x - left
                place = places.setdefault(index, len(places))
                rectangles.append((place, geometry.start + first, rows, cols, cell))
        block_col += right - left
    fields = [(name, "i8") for name in ("place", "first", "rows", "cols", "cell")]
    return np.array(list(places)), np.array(rectangles, fields)


def _decoding(form: _Form, coding: Coding) -> tuple[object, ...]:
    decoding = form.layout.decoding
    missing = [*missing_numbers(decoding), *[math.nan] * MOST_MISSING][:MOST_MISSING]
    limit = 1e300 if coding.exact else 32767.5  # of what the pool can hold
    low, high = (
        (each - coding.offset) / coding.scale for each in usual_values(form.layout, coding)
    )
    return (
        *to_samples(decoding, coding),
        *(decoding.valid_min, decoding.valid_max, missing, max(low, -limit), min(high, limit)),
        *(form.storage.fill, ord(decoding.dtype[1]), item_bytes(decoding.dtype)),
        *(decoding.dtype[0] == ">", coding.exact),
    )
