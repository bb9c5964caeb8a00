"""A daily product is a consumer and its declaration. All else comes with the sweep."""

import os
import re
from pathlib import Path

import numpy as np
import oracle
import pytest
from heatwave_cases import weather, write_sst
from numpy.testing import assert_array_equal

from sstclim.cli.sweeping import run_command
from sstclim.config.analyses import SweepSettings
from sstclim.config.layers import read_keywords
from sstclim.core.errors import InputError
from sstclim.results.labels import result_kind
from sstclim.results.product import Variable, on_grid
from sstclim.sweep.consumer import Consumer

VALUES = weather(150, 5, 3)


class Doubling(Consumer):
    outputs = {"output": result_kind("doubled values", "doubled")}  # noqa: RUF012

    def open_products(self):
        field = Variable(("time",), "f8", self.record.measured("twice the value"))
        described = self.attributes("doubled", "Doubled values")
        product = on_grid(
            self.record.grid, {"time": self.record.time_axis()}, {"twice": field}, described
        )
        self.maps = self.sweep.results.open("output", product)

    def cell_bytes(self, batch_days, is_one_band):
        return 32 * batch_days

    def advance(self, batch):
        self.maps.put("twice", batch.days.start, batch.cells.start, 2 * batch.values())


def double(**keywords):
    run_command(read_keywords(SweepSettings, {"input": "sst.nc", **keywords}), lambda: Doubling)


@pytest.mark.parametrize("shards", [1, 2, 7])
def test_it_runs_in_batches_and_on_shards(command, monkeypatch, shards):
    write_sst("sst.nc", VALUES)
    monkeypatch.setattr("sstclim.sweep.schedule._SMALL_SLOT_BYTES", 0)
    for index in range(shards):
        double(output="out.nc", shard=(index, shards))
    assert_array_equal(oracle.stored("out.nc")["twice"], 2 * VALUES)
    assert sorted(os.listdir()) == ["out.nc", "sst.nc"]


def test_it_spares_other_files(command):
    write_sst("sst.nc", VALUES)
    write_sst("other.nc", VALUES)
    with pytest.raises(InputError, match="did not write as doubled values"):
        double(output="other.nc")
    assert np.nanmax(oracle.stored("other.nc")["sst"]) == np.nanmax(VALUES)


def test_the_example_on_the_architecture_page_runs(command):
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    write_sst("sst.nc", VALUES)
    exec(example, {})
    assert_array_equal(oracle.stored("doubled.nc")["twice"], 2 * VALUES)
