"""Fitting a baseline into memory: blocks of cells, and batches of days within each block.

The batches decide which rows and results are alive at once, and so how large a block may be.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from struct import calcsize
from typing import NamedTuple

from sstclim.baseline.days import Axis, Row
from sstclim.baseline.job import Job
from sstclim.baseline.samples import TOTALS_BYTES
from sstclim.core.grid import TILE_CELLS, Block, padded
from sstclim.core.storage import Chunking
from sstclim.engines import RESIDENT_SLIDER_PARTS
from sstclim.inputs.device_plan import Inflation
from sstclim.inputs.lattice import Lattice
from sstclim.machine.resources import Resources

CONVERTED_AT_ONCE = 33  # days that are smoothed or narrowed together, and so share their terms
_COPIED_AT_ONCE = 12  # the same on a device, whose results need pinned memory

_POOL_THREADS = (4, 32)  # the pool is sized as for no fewer threads than this, and no more
_LEAST_CELLS = 1024  # with fewer at a time, a run would never end
_THREAD_BYTES = 1 << 20  # its stack and the like
_BLOCK_BYTES = 400  # its place in the lists of the schedule and the output, if it is half full
_VISIT_BYTES = 100  # a chunk's place in the list of a read
_PIECE_BYTES = 400  # a day's part of a chunk, in the tables for a device
_WHOLE_YEAR = 2000  # a batch length that holds both parts of the table, with their margins
_RESORT_COST = 0.3  # of sorting a row again, against that of inflating it again


class Stretch(NamedTuple):
    """Consecutive rows, and the centres of their windows."""

    rows: list[Row]
    centres: list[int]


class Batch(NamedTuple):
    new_rows: list[Row]  # to read first
    stretches: list[Stretch]  # to compute
    spent_rows: list[Row]  # that no later batch needs
    fills_leap_day: bool
    finished: list[int]  # days whose terms are now all there
    spent_days: list[int]  # terms that no later day needs

    @property
    def row_count(self) -> int:
        return len({row for stretch in self.stretches for row in stretch.rows})

    @property
    def day_count(self) -> int:
        computed = sum(len(stretch.centres) for stretch in self.stretches)
        return computed + 1 if self.fills_leap_day else computed


def make_batches(axis: Axis, days: Sequence[int], length: int) -> list[Batch]:
    """Batches of at most `length` centres that give these days. Each centre is computed once."""
    groups = _group(_stretches(axis, axis.centres(days), length), length + axis.window - 1)
    made_in = {c: b for b, group in enumerate(groups) for each in group for c in each.centres}
    terms = {day: axis.terms(day) for day in days}
    last_use = dict(made_in)
    leap, fill_in = axis.filled, None
    if leap is not None and any(leap in each for each in terms.values()):
        fill_in = made_in[leap] = last_use[leap] = last_use[leap - 1] = made_in[leap + 1]

    finished, spent = defaultdict(list), defaultdict(list)
    for day in sorted(days):
        finished[max(map(made_in.__getitem__, terms[day]))].append(day)
    for batch in sorted(finished):
        used = {term for day in finished[batch] for term in terms[day]}
        last_use.update({term: batch for term in used if last_use[term] < batch})
    for term, batch in last_use.items():
        spent[batch].append(term)

    rows = [set(), *({row for each in group for row in each.rows} for group in groups), set()]
    return [
        Batch(
            new_rows=sorted(rows[b + 1] - rows[b]),
            stretches=group,
            spent_rows=sorted(rows[b + 1] - rows[b + 2]),
            fills_leap_day=b == fill_in,
            finished=finished[b],
            spent_days=spent[b],
        )
        for b, group in enumerate(groups)
    ]


def most_days_alive(batches: Sequence[Batch]) -> int:
    alive = most = 0
    for batch in batches:
        alive += batch.day_count
        most = max(most, alive)
        alive -= len(batch.spent_days)
    return most


def _stretches(axis: Axis, centres: list[int], length: int) -> list[Stretch]:
    stretches: list[Stretch] = []
    half = axis.window // 2
    for centre in centres:
        month, offset = axis.row(centre)
        follows = stretches and stretches[-1].rows[-1] == (month, offset + half - 1)
        if follows and len(stretches[-1].centres) < length:
            stretches[-1].rows.append(Row(month, offset + half))
            stretches[-1].centres.append(centre)
        else:
            stretches.append(Stretch(axis.window_rows(centre), [centre]))
    return stretches


def _group(stretches: list[Stretch], most_rows: int) -> list[list[Stretch]]:
    groups: list[list[Stretch]] = []
    for stretch in stretches:
        if groups and sum(len(each.rows) for each in (*groups[-1], stretch)) <= most_rows:
            groups[-1].append(stretch)
        else:
            groups.append([stretch])
    return groups


class Budget(NamedTuple):
    resources: Resources
    taken: int  # bytes already, or by what is still to be imported
    backlog: bool  # whether to add spare slots for days; not if pinned, which costs even unused


class Buffers(NamedTuple):
    """How many slots of each kind a stream has."""

    rows: int
    days: int
    outputs: int  # none if days are written as they are computed


class OnDevices(NamedTuple):
    """What the devices inflate, and the memory that each has for it beside its pool."""

    inflation: Inflation
    load_room: int


class Schedule(NamedTuple):
    blocks: list[Block]
    batch_length: int
    buffers: Buffers
    tiles: int  # of the largest block
    threads: int
    peak_bytes: int
    visits: float  # how often a compressed chunk is inflated, on average
    spare_days: int = 0  # of the buffers' days, which are used only if writing falls behind
    on_devices: OnDevices | None = None  # None if the host reads


def fit(job: Job, chunking: Chunking, types: str, budget: Budget) -> Schedule:
    """The cheapest schedule within the budget. `types` are those of the output's fields."""
    if not job.days:
        return Schedule([], 0, Buffers(0, 0, 0), 0, 1, budget.taken, 1)
    statistic, sample_bytes, tuning = (
        job.statistic,
        job.coding.sample_bytes,
        budget.resources.tuning,
    )
    lattice = Lattice(job.reading.cutout, chunking.rows, chunking.cols)
    lists = 64 * (statistic.window + 2) * (statistic.years * statistic.window // 2 + 2)
    per_thread = _THREAD_BYTES + tuning.read_bytes + chunking.scratch_bytes + lists
    room = budget.resources.memory - budget.taken
    least_cells = padded(min(_LEAST_CELLS, job.grid.cells))

    def cell_bytes(buffers: Buffers) -> int:
        results = buffers.days * statistic.fields * 8 + buffers.outputs * calcsize(f"={types}")
        samples = buffers.rows * statistic.years
        a_chunk = min(chunking.steps, buffers.rows) * chunking.rows * chunking.cols
        visits = samples * _VISIT_BYTES // a_chunk if chunking[:3] != (1, 1, 1) else 0
        samples += job.selection.padding.spare_days
        return samples * sample_bytes + visits + results + TOTALS_BYTES

    def list_bytes(block_cells: int) -> int:
        return _BLOCK_BYTES * (job.grid.cells // max(block_cells, _LEAST_CELLS))

    def least_room(each: int) -> int:
        """Smaller blocks make a longer list, and the two are least together when they are equal."""
        balanced = min(math.isqrt(_BLOCK_BYTES * job.grid.cells * each), list_bytes(0))
        preferred = tuning.pool_bytes_a_thread * _POOL_THREADS[0] // each
        return per_thread + least_cells * each + 2 * max(balanced, list_bytes(preferred))

    def schedule(length: int, batches: int, buffers: Buffers, threads: int) -> Schedule | None:
        each = cell_bytes(buffers)
        sized_for = min(max(threads, _POOL_THREADS[0]), _POOL_THREADS[1])
        preferred = tuning.pool_bytes_a_thread * sized_for // each
        half = (room - threads * per_thread) // 2  # the blocks' list may take no more
        listed = list_bytes(min(preferred, half // each))
        fixed = threads * per_thread + listed
        most = (room - fixed) // each // TILE_CELLS * TILE_CELLS
        if most < least_cells or listed > half:
            return None
        tiling = lattice.cut(max(preferred, _LEAST_CELLS), most)
        cells = padded(tiling.most_cells)
        peak = budget.taken + fixed + cells * each
        visits = tiling.visits * _visits_in_time(chunking, length, batches)
        return Schedule(
            tiling.blocks(), length, buffers, cells // TILE_CELLS, threads, peak, visits
        )

    converts = job.axis.smooth > 1 or set(types) != {"d"}
    threads = max(1, min(budget.resources.threads, room // 2 // per_thread))
    best, best_cost, least_bytes = None, 0.0, room + (1 << 62)
    for length, batches, buffers in _candidates(job, chunking, converts, tuning.batch_days):
        least_bytes = min(least_bytes, least_room(cell_bytes(buffers)))
        candidate = schedule(length, batches, buffers, threads)
        candidate = candidate or schedule(length, batches, buffers, 1)
        if candidate is None:
            continue
        cost = candidate.visits + _RESORT_COST * (statistic.window - 1) / min(
            length, tuning.batch_days
        )
        cost *= threads / candidate.threads
        if best is None or cost < best_cost:
            best, best_cost = candidate, cost
        if candidate.visits <= 1.01 and candidate.threads == threads:
            break  # the later candidates only save memory
    if best is None:
        # With some slack: what is resident differs a little from run to run.
        raise budget.resources.shortage(budget.taken + least_bytes + 4_000_000)
    return _with_backlog(best, job, types, budget) if budget.backlog else best


def _with_backlog(schedule: Schedule, job: Job, types: str, budget: Budget) -> Schedule:
    """Adds slots for finished days, where memory is to spare. Writing begins late, since its
    libraries are loaded first; without these, reading and computing would wait for it."""
    if len(schedule.blocks) < 2:
        return schedule
    buffers, threads = schedule.buffers, min(schedule.threads, _POOL_THREADS[1])
    cell_bytes = calcsize(f"={types}") if buffers.outputs else job.statistic.fields * 8
    slot_bytes = schedule.tiles * TILE_CELLS * cell_bytes
    room = min(
        budget.resources.tuning.pool_bytes_a_thread * threads,
        budget.resources.memory - schedule.peak_bytes,
    )
    more = min(max(room, 0) // 2 // slot_bytes, (len(schedule.blocks) - 1) * len(job.days))
    kind = "outputs" if buffers.outputs else "days"
    return schedule._replace(
        buffers=buffers._replace(**{kind: getattr(buffers, kind) + more}),
        peak_bytes=schedule.peak_bytes + more * slot_bytes,
        spare_days=0 if buffers.outputs else more,
    )


def _candidates(
    job: Job, chunking: Chunking, converts: bool, batch_days: int
) -> Iterator[tuple[int, int, Buffers]]:
    """Batch lengths, best first, each with its number of batches and the slots that it needs."""
    for length in _batch_lengths(job.axis.window, chunking, batch_days):
        batches = make_batches(job.axis, job.days, length)
        rows = max(batch.row_count for batch in batches)
        ahead = max(batch.day_count for batch in batches)
        alive = most_days_alive(batches)
        if converts:
            buffers = Buffers(rows, alive, 2 * min(ahead, CONVERTED_AT_ONCE))
        else:
            buffers = Buffers(rows, alive + 2 * ahead, 0)
        # With room for the next batch's rows, reading goes on while this one is computed.
        yield (
            length,
            len(batches),
            buffers._replace(rows=rows + (rows if len(batches) < 4 else ahead)),
        )
        if length in (_WHOLE_YEAR, 1):
            yield length, len(batches), buffers


def _batch_lengths(window: int, chunking: Chunking, batch_days: int) -> list[int]:
    # Whole multiples of the window waste no merges.
    usual = window * max(2 if window > 11 else 1, round(batch_days / window))
    lengths = [usual, *(max(usual * sixths // 6, 1) for sixths in (4, 2, 1)), 1]
    if chunking.steps > 1:
        lengths = [_WHOLE_YEAR, 6 * usual, 3 * usual, *lengths]
    return list(dict.fromkeys(lengths))


def _visits_in_time(chunking: Chunking, length: int, batches: int) -> float:
    """Says how many batches meet a chunk, on average."""
    return min(batches, 1 + (chunking.steps - 1) / length)


def fit_on_devices(
    job: Job,
    chunking: Chunking,
    types: str,
    budget: Budget,
    inflation: Inflation,
    rooms: Sequence[int],
) -> Schedule | None:
    """The schedule that inflates the least with its pool on each device; None if none fits.

    `rooms` are the devices' own. The host holds only compressed bytes, tables and finished days.
    """
    statistic, resources = job.statistic, budget.resources
    lattice = Lattice(job.reading.cutout, chunking.rows, chunking.cols)
    output_bytes = calcsize(f"={types}")
    room = min(rooms) - min(rooms) // RESIDENT_SLIDER_PARTS
    pool_room = min(room // 2, room - inflation.least_room(resources.tuning.streams))
    # The host reads a day itself when a device finds something wrong with it.
    fixed = budget.taken + resources.threads * _THREAD_BYTES + chunking.scratch_bytes
    fixed += len(rooms) * inflation.resident_bytes

    best = None
    for length in _batch_lengths(job.axis.window, chunking, resources.tuning.batch_days):
        batches = make_batches(job.axis, job.days, length)
        at_once = min(max(batch.day_count for batch in batches), _COPIED_AT_ONCE)
        rows = max(batch.row_count for batch in batches)
        buffers = Buffers(rows, most_days_alive(batches), 2 * at_once)
        samples = rows * statistic.years
        there = samples * job.coding.sample_bytes + buffers.days * statistic.fields * 8
        there += at_once * output_bytes
        tables = samples * _PIECE_BYTES // (chunking.rows * chunking.cols)
        here = buffers.outputs * output_bytes + tables + job.coding.sample_bytes + TOTALS_BYTES
        here *= len(rooms)
        most = min(pool_room // there, (resources.memory - fixed) // here)
        most = most // TILE_CELLS * TILE_CELLS
        if most < min(_LEAST_CELLS, job.grid.cells):
            continue
        tiling = lattice.cut(most, most)
        visits = tiling.visits * _visits_in_time(chunking, length, len(batches))
        if best is None or visits < 0.9 * best.visits:  # shorter batches cost more to sort
            cells = padded(tiling.most_cells)
            best = Schedule(
                tiling.blocks(),
                length,
                buffers,
                cells // TILE_CELLS,
                resources.threads,
                fixed + cells * here,
                visits,
                on_devices=OnDevices(inflation, room - cells * there),
            )
        if best.visits <= 1.01:
            break
    return best
