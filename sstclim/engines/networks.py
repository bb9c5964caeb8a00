"""Comparator networks of any size. A comparator (i, j) leaves the larger value at i."""

from __future__ import annotations

Network = tuple[tuple[int, int], ...]


def top_network(size: int, keep: int) -> Network:
    """Brings the `keep` largest of `size` values to the front, in order.

    Batcher's merge exchange, less the comparators that cannot affect those places.
    """
    comparators: list[tuple[int, int]] = []
    top = 1 << max((size - 1).bit_length() - 1, 0)
    bit = top
    while bit:
        reach, distance, side = top, bit, 0
        while distance:
            comparators += [(i, i + distance) for i in range(size - distance) if i & bit == side]
            reach, distance, side = reach // 2, reach - bit, bit
        bit //= 2

    needed = set(range(keep))
    kept = []
    for pair in reversed(comparators):
        if not needed.isdisjoint(pair):
            needed.update(pair)
            kept.append(pair)
    return tuple(reversed(kept))


def valley_network(size: int) -> Network:
    """Sorts values that first fall and then rise.

    A bitonic merge, as if infinities stood in front to make up a power of two: they never move,
    so their comparators are left out.
    """
    whole = 1 << (size - 1).bit_length()
    padding = whole - size
    distances = (whole >> level for level in range(1, whole.bit_length()))
    return tuple(
        (i - padding, i + distance - padding)
        for distance in distances
        for i in range(padding, whole)
        if not i & distance
    )
