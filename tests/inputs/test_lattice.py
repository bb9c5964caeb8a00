"""Cutting a grid into blocks."""

import tracemalloc

from sstclim.core.grid import Cutout
from sstclim.inputs.lattice import Lattice


def test_the_widest_grid_is_cut_in_little_memory():
    tracemalloc.start()
    try:
        tiling = Lattice(Cutout(0, 2, ((0, 1_000_000),)), 1, 1).cut(400_000, 500_000)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert tiling.rows == [(0, 1), (1, 2)]
    assert tiling.cols == [(0, 400_000), (400_000, 800_000), (800_000, 1_000_000)]
    assert peak < 1e6
