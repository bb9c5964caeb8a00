"""Writes blocks into the drafts of an output, and gives each its name when it is whole."""

from __future__ import annotations

import os
import struct
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from sstclim.model import Block, Grid
from sstclim.team import Team
from sstclim.write.draft import Draft, Entry, remove
from sstclim.write.identity import Fingerprint
from sstclim.write.interface import Day
from sstclim.write.layouts import CfLayout, ContestLayout

Patch = tuple[memoryview, int, int, int, int]  # as the native writer takes it

_CHECKPOINT_SECONDS = 0.1  # at least, between two
_CHECKPOINT_SHARE = 0.05  # of the time, at most
_WORTH_KEEPING_SECONDS = 10  # a run that fails sooner leaves nothing behind


@dataclass(eq=False)
class Product:
    """One file that the run owes."""

    path: str
    days: Sequence[int]  # ascending
    fingerprint: Fingerprint
    replaces_other: bool = False  # a file from other settings or inputs has its name
    draft: Draft = field(init=False)
    owed: int = 0  # blocks times days
    unrecorded: list[Entry] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.draft = Draft(self.path, self.fingerprint)


def patch(grid: Grid, block: Block, data: memoryview, dtype: str, start: int) -> Patch:
    """How a block's cells go into a map that begins at byte `start`."""
    size = struct.calcsize(dtype)
    offset = start + (block.top * grid.cols + block.left) * size
    return data, offset, block.cols * size, block.rows, grid.cols * size


def _lacking(done: Sequence[Block], blocks: list[Block]) -> list[int]:
    same, reach = set(done), max((block.bottom for block in done), default=0)
    return [
        at
        for at, block in enumerate(blocks)
        if block not in same and (block.bottom > reach or not _covers(done, block))
    ]


def _covers(done: Sequence[Block], block: Block) -> bool:
    """Whether the blocks of an earlier run, which may have been cut otherwise, cover this one."""
    near = [b for b in done if b.top < block.bottom and block.top < b.bottom]
    for row in {block.top, *(b.bottom for b in near if b.bottom < block.bottom)}:
        reach = block.left
        for left, right in sorted((b.left, b.right) for b in near if b.top <= row < b.bottom):
            reach = max(reach, right) if left <= reach else reach
        if reach < block.right:
            return False
    return True


class Drafts:
    def __init__(
        self, layout: ContestLayout | CfLayout, grid: Grid, products: list[Product]
    ) -> None:
        self._layout, self._grid, self._products = layout, grid, products
        self._by_day = {day: product for product in products for day in product.days}
        self._began = time.monotonic()
        self._next_checkpoint = self._began + _CHECKPOINT_SECONDS
        self._resumed = False
        self._failure: Exception | None = None

    def expect(self, blocks: list[Block], team: Team, left: set[str]) -> list[tuple[int, ...]]:
        """`left`: the drafts of an earlier run to take up."""
        self._team = team
        done: dict[int, list[Block]] = {day: [] for day in sorted(self._by_day)}
        for product in self._products:
            if product.draft.hidden in left:
                image = self._layout.image(product.days, product.fingerprint)
                for block, days in product.draft.take_up(image):
                    self._resumed = True
                    for day in days:
                        done[day].append(block)

        alike: dict[tuple[Block, ...], list[int]] = {}
        for day, its_blocks in done.items():
            alike.setdefault(tuple(its_blocks), []).append(day)
        owed: list[tuple[int, ...]] = [()] * len(blocks)
        for had, days in alike.items():
            lacking = _lacking(had, blocks)
            # Blocks that owe the same days share them: there may be a million blocks.
            more = {its: tuple(sorted((*its, *days))) for its in set(owed)}
            for at in lacking:
                owed[at] = more[owed[at]]
            for day in days:
                self._by_day[day].owed += len(lacking)
        self._publish([product for product in self._products if not product.owed])
        return owed

    def write(self, block: Block, days: list[Day]) -> None:
        # A file system tells of a lost write once. The next flush would succeed, and vouch for it.
        if self._failure:
            raise self._failure
        try:
            self._write(block, days)
        except Exception as error:
            self._failure = error
            raise

    def _write(self, block: Block, days: list[Day]) -> None:
        layout, cells = self._layout, self._grid.cells
        given: dict[Product, list[Day]] = {}
        for each in days:
            given.setdefault(self._by_day[each.day], []).append(each)
        targets: list[tuple[bytes, int | memoryview, list[Patch]]] = []
        for product, its_days in given.items():
            draft = product.draft
            if draft.descriptor < 0:
                draft.begin(layout.image(product.days, product.fingerprint))
            patches = []
            for day, fields in its_days:
                for place, data, dtype in zip(
                    layout.places(product.days, day), fields, layout.types
                ):
                    start = draft.offsets[place.variable] + place.maps * cells * struct.calcsize(
                        dtype
                    )
                    patches.append(patch(self._grid, block, data, dtype, start))
            targets.append((os.fsencode(product.path), draft.descriptor, patches))
        self._team.finish("write", self._team.start.write(targets, False))

        for product, its_days in given.items():
            product.owed -= len(its_days)
            product.unrecorded.append((block, [day for day, _ in its_days]))
        self._publish([product for product in given if not product.owed])
        if time.monotonic() >= self._next_checkpoint:
            self._checkpoint()

    def close(self, error: BaseException | None) -> None:
        interrupted = not isinstance(error, Exception)
        worth = self._resumed or time.monotonic() - self._began > _WORTH_KEEPING_SECONDS
        for product in self._products:
            product.draft.close(keep=interrupted or worth)

    def _flush(self, products: list[Product]) -> None:
        drafts = [product.draft for product in products]
        job = self._team.start.write(
            [(os.fsencode(d.path), d.descriptor, []) for d in drafts], True
        )
        self._team.finish("write", job)

    def _publish(self, products: list[Product]) -> None:
        if not products:
            return
        self._flush(products)
        # Should the run stop here, old and new days together must not look like one result.
        for product in self._products:
            if product.replaces_other:
                product.replaces_other = False
                remove(product.path)
        for product in products:
            product.draft.publish()
            product.unrecorded = []

    def _checkpoint(self) -> None:
        start, busy = time.monotonic(), self._team.seconds["write"]
        products = [product for product in self._products if product.unrecorded]
        self._flush(products)
        for product in products:
            product.draft.record(product.unrecorded)
            product.unrecorded = []
        end = time.monotonic()
        # Time spent waiting for a free thread is no cost of flushing.
        cost = min(end - start, self._team.seconds["write"] - busy)
        self._next_checkpoint = end + max(_CHECKPOINT_SECONDS, cost / _CHECKPOINT_SHARE)
