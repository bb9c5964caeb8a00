"""What the commands share under `--level all`."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from sstclim.cli.terminal import Terminal
from sstclim.config.settings import CommonSettings
from sstclim.core.errors import counted
from sstclim.core.outputs import Kind
from sstclim.layered.run import Survey, run_layers
from sstclim.machine.progress import Observer
from sstclim.machine.resources import Resources

if TYPE_CHECKING:
    from sstclim.baseline.planning import Plan

Chosen = TypeVar("Chosen", bound=CommonSettings)


class _Quiet(Terminal):
    """The runs of a thousand stations would each say what they do, so only the first does."""

    _has_layer_spoken = False

    def told(self, line: str) -> None:
        is_of_layer = line.startswith("Layer ")
        if self._settings.verbose or not (is_of_layer and self._has_layer_spoken):
            super().told(line)
        self._has_layer_spoken |= is_of_layer

    def planned_layer(self, plan: Plan, where: str) -> None:
        from sstclim.baseline.messages import headline

        self.told(where + headline(plan))


def run_each(
    settings: Chosen,
    found: Survey,
    kinds: Mapping[str, Kind],
    run: Callable[[Chosen, Resources, Observer], object],
    resources: Resources,
    start: float,
) -> int:
    """`start` is when the command began, by `time.perf_counter`."""

    def run_layer(changes: dict[str, Any], its: Resources, observer: Observer) -> None:
        run(dataclasses.replace(settings, **changes), its, observer)

    with contextlib.closing(_Quiet(settings, resources.hints)) as terminal:
        terminal.told(f"Computing {found.layers}")
        done = run_layers(settings, found, kinds, run_layer, resources, terminal)
    paths, what = ", ".join(done.paths), counted(found.layers.total, "layer")
    if done.was_kept:
        terminal.told(f"Kept {paths}, which is finished.")
    else:
        terminal.wrote(what, paths, done.is_in_place, time.perf_counter() - start, resources.shard)
    return 0
