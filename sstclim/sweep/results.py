"""Where a sweep's products go: to files, to a shard's parts of them, to memory, or to several."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sstclim.config.values import Shard
from sstclim.core.errors import InputError, ResourceError, show_bytes
from sstclim.core.files import writing
from sstclim.core.grid import Grid
from sstclim.core.outputs import Draft, Output, publish
from sstclim.machine.limits import resident_bytes
from sstclim.machine.progress import Observer
from sstclim.machine.resources import Resources
from sstclim.machine.threads import MOST_WRITERS, Team
from sstclim.results.labels import (
    OWN_LAYERS,
    Fingerprint,
    holds_result,
    label_attributes,
    label_line,
    read_label,
    stamp,
)
from sstclim.results.parts import OpenParts, Parts, stale_part, uneven_skip
from sstclim.results.product import Product
from sstclim.results.stores import ArrayStore, FileStore, Labels, SeriesStore, Store, Stores

if TYPE_CHECKING:
    from sstclim.results.compression import CompressedStore

_COPY_BYTES = 8 << 20
_COMPRESSING_SHARE = 0.2  # of the free memory

Sums = NDArray[np.int64]


class TextFile:
    """A CSV file that is written from its start to its end."""

    def __init__(self, draft: Draft) -> None:
        self._draft, self._end = draft, 0

    def append(self, lines: bytes) -> None:
        self._draft.write(lines, self._end)
        self._end += len(lines)


class Results:
    """Each product is known by the key of the setting that names its file.

    A shard's part of a product is that product over the shard's own rows, so that joining needs to
    know nothing of the consumer. `members` are the shards that have any rows.
    """

    def __init__(
        self,
        files: Mapping[str, Output],
        in_memory: Collection[str],
        members: Collection[int],
        resources: Resources,
        observer: Observer,
    ) -> None:
        self.arrays: dict[str, ArrayStore] = {}
        self.joined_rows: dict[str, int] = {}  # along the shards' dimension, if this shard joined
        self.was_joined_elsewhere = False
        self._files, self._in_memory = files, in_memory
        self._resources, self._observer = resources, observer
        self._in_parts = len(members) > 1
        shard = resources.shard if self._in_parts else Shard(0, 1)
        self._parts = Parts(list(files.values()), shard, members)
        self._drafts: list[Draft] = []
        self._compressed: list[CompressedStore] = []
        self._plain: list[FileStore] = []
        self._series: list[SeriesStore] = []
        self._of_layers: list[Draft] = []  # tables that their heading does not show to be ours
        self._products: dict[str, Product] = {}
        self._sums: dict[str, tuple[tuple[int, ...], Callable[[Sums], bytes]]] = {}
        self._uneven: set[str] = set()  # the files that only some shards skipped

    def label(self, fingerprint: Fingerprint, skipped: Collection[str]) -> None:
        """Says which job this is. It must be called before any product is opened."""
        self._fingerprint, self._skipped = fingerprint, skipped

    def wants(self, key: str) -> bool:
        return key in self._files or key in self._in_memory

    def open(self, key: str, product: Product) -> Stores:
        """Where the product's values go. That is nowhere if it is unwanted, or wanted as CSV."""
        stores: list[Store] = []
        if key in self._in_memory:
            self.arrays[key] = self._allocate(product)
            stores.append(self.arrays[key])
        if key in self._files and not _is_text(self._files[key]):
            self._products[key] = product
            label = label_attributes(self._fingerprint, self._skipped if self._in_parts else ())
            stores.append(self._file_store(key, product.with_attributes(label)))
        return Stores(stores)

    def refuse_series_of_maps(self, grid: Grid) -> None:
        """For a consumer whose CSV files are all series of one cell. `grid` is this shard's."""
        for output in filter(_is_text, self._files.values()):
            if self._in_parts or grid.cells > 1:
                raise InputError(
                    f"{output.path} can hold one cell, and the result has more. Write it to "
                    "NAME.nc, or choose one with --point or --mean."
                )

    def open_maps_or_series(
        self, key: str, product: Product, labels: Labels, headings: Mapping[str, str] | None = None
    ) -> Stores:
        """Like `open`, but a product of one cell may also go to a CSV file.

        A column has its field's name, unless `headings` gives another.
        """
        maps = self.open(key, product)
        if not (key in self._files and _is_text(self._files[key])):
            return maps
        if product.compression.level:
            self._observer.warned("--compress has no effect on a CSV file.")
        self._series.append(SeriesStore(product, self._draft(key), labels, headings or {}))
        return Stores([maps, self._series[-1]])

    @contextlib.contextmanager
    def writing_on(self, team: Team) -> Iterator[None]:
        """Lets the team's threads write the products that are open, for as long as it has any."""
        stores, team.writers = list(self._plain), min(team.threads, MOST_WRITERS)
        for store in stores:
            store.team = team
        try:
            yield
        finally:
            for store in stores:
                store.team = None

    @property
    def reserved_bytes(self) -> int:
        """The memory that the open products will take while values are put into them."""
        return sum(store.reserved_bytes for store in self._compressed)

    def open_text(self, key: str, heading: str, stamps: bool = False) -> TextFile | None:
        """Returns None unless the product is wanted as CSV."""
        if not (key in self._files and _is_text(self._files[key])):
            return None
        text = TextFile(self._draft(key))
        if self._in_parts:
            text.append(label_line(self._fingerprint, self._skipped))
        if stamps:
            self._of_layers.append(self._drafts[-1])
        text.append(f"{heading}\n".encode())
        return text

    def write_sums(self, key: str, sums: Sums, as_text: Callable[[Sums], bytes]) -> None:
        """Writes a CSV file that is made from sums over all cells, if it is wanted.

        A shard's part holds its own sums, and joining adds them.
        """
        if key not in self._files:
            return
        text = TextFile(self._draft(key))
        if self._in_parts:
            self._sums[key] = sums.shape, as_text
            text.append(label_line(self._fingerprint, self._skipped) + sums.astype("<i8").tobytes())
        else:
            text.append(as_text(sums))

    def room(self) -> int:
        """The bytes that a consumer may still take."""
        return self._resources.memory - resident_bytes()

    def publish(self) -> bool:
        """Returns False while the results wait in parts for other shards."""
        for store in self._compressed:
            store.finish()
        for series in self._series:
            series.finish()
        for draft in self._of_layers:
            draft.flush()  # a network file system would set the time again with the last write
            stamp(draft, OWN_LAYERS)
        publish(self._drafts)
        if self._in_parts:
            is_in_place = self._parts.join(self._is_current, self._join, self._is_joined)
            self.was_joined_elsewhere = is_in_place and not self.joined_rows
            return is_in_place
        self._parts.clear()
        return True

    def close(self) -> None:
        for store in self._compressed:
            store.close()
        for draft in self._drafts:
            draft.close()

    def _file_store(self, key: str, product: Product) -> Store:
        if self._in_parts or not product.compression.level:  # joining compresses the parts
            self._plain.append(FileStore(product.compressed(0), self._draft(key)))
            return self._plain[-1]
        from sstclim.results.compression import CompressedStore

        room = int(self.room() * _COMPRESSING_SHARE)
        store = CompressedStore(product, self._draft(key), self._resources.threads, room)
        self._compressed.append(store)
        return store

    def _draft(self, key: str) -> Draft:
        output = self._files[key]
        self._drafts.append((self._parts.own(output) if self._in_parts else output).draft())
        return self._drafts[-1]

    def _allocate(self, product: Product) -> ArrayStore:
        size = ArrayStore.bytes_for(product)
        if size > self.room():
            raise ResourceError(
                f"{product.attributes['title']} would take {show_bytes(size)}, more than "
                f"{self._resources.memory_source} leaves. Choose a region, or write files with "
                "the sstclim command."
            )
        return ArrayStore(product)

    def _is_current(self, index: int, part: BinaryIO) -> bool:
        label = read_label(part)
        if not (label and label.fingerprint and label.fingerprint.job == self._fingerprint.job):
            self._observer.warned(stale_part(next(iter(self._files.values())), index))
            return False
        if label.fingerprint != self._fingerprint:
            self._uneven |= set(label.skipped).symmetric_difference(self._skipped)
        return True

    def _is_joined(self) -> bool:
        return all(holds_result(each.real_path, self._fingerprint) for each in self._files.values())

    def _join(self, parts: OpenParts) -> None:
        if self._uneven:
            raise uneven_skip(next(iter(self._files.values())).path, min(self._uneven))
        drafts = []
        for key, output in self._files.items():
            drafts.append(self._parts.joining_draft(output))
            join = self._join_text if _is_text(output) else self._join_netcdf
            if key in self._sums:
                join = self._join_sums
            self.joined_rows[key] = join(key, list(parts[output].values()), drafts[-1])
        publish(drafts)

    def _join_netcdf(self, key: str, files: list[BinaryIO], draft: Draft) -> int:
        from sstclim.results.compression import packer_bytes
        from sstclim.results.joining import copy_parts, end_to_end

        whole, pieces = end_to_end(self._products[key], files)
        whole = whole.with_attributes(label_attributes(self._fingerprint, ()))
        most = self.room() // 2 // packer_bytes(whole) if whole.compression.level else 1
        copy_parts(whole, pieces, draft, threads=max(min(self._resources.threads, most), 1))
        return whole.size(whole.shard_dimension)

    def _join_text(self, key: str, files: list[BinaryIO], draft: Draft) -> int:
        """Each file stands at its heading, since its label has been read."""
        text, rows = TextFile(draft), 0
        with writing(draft.output.path):
            headings = [file.readline() for file in files]
            text.append(headings[0])
            for file in files:
                while lines := file.read(_COPY_BYTES):
                    text.append(lines)
                    rows += lines.count(b"\n")
        draft.flush()  # a network file system would set the time again with the last write
        stamp(draft, self._fingerprint)
        return rows

    def _join_sums(self, key: str, files: list[BinaryIO], draft: Draft) -> int:
        shape, as_text = self._sums[key]
        total = np.zeros(shape, np.int64)
        with writing(draft.output.path):
            for file in files:
                total += np.frombuffer(file.read(), "<i8").reshape(shape)
        draft.write(as_text(total), 0)
        draft.flush()
        stamp(draft, self._fingerprint)
        return len(total)


def _is_text(output: Output) -> bool:
    return os.path.splitext(output.path)[1].lower() == ".csv"
