"""Say what a run would do."""

from __future__ import annotations

import argparse
import dataclasses

from sstclim.config.arguments import add_arguments, from_arguments
from sstclim.config.values import OneOfAll

__all__ = ["add_arguments", "main"]


def main(args: argparse.Namespace) -> int:
    from sstclim.baseline.division import shard_job
    from sstclim.baseline.files import on_disk
    from sstclim.baseline.messages import describe_plan
    from sstclim.baseline.planning import make_plan
    from sstclim.baseline.run import as_chosen
    from sstclim.cli.terminal import Terminal
    from sstclim.engines.backends import start_backend
    from sstclim.inputs.archive import open_archive
    from sstclim.machine.resources import discover

    settings = from_arguments(args)
    resources = discover(settings)
    backend = start_backend(settings, resources)
    terminal = Terminal(settings, resources.hints)
    if settings.level == "all":
        from sstclim.layered.run import require_file, survey

        layers = survey(settings, resources).layers
        if layers.sizes:
            require_file("output", settings.output)
            print(f"The input has {layers}. They are computed in turn, each like the first:")
        first = OneOfAll(0) if layers.sizes else None
        settings = dataclasses.replace(
            settings, level=first, resume=settings.resume and not layers.sizes
        )
    with open_archive(settings, resources) as archive:
        job = shard_job(as_chosen(archive, settings, resources, terminal), settings, resources)
        for message in (*job.warnings(), *job.absence_warnings()):
            terminal.warned(message)
        output = on_disk(job, resources, terminal.warned)
        plan = make_plan(job, resources, backend.result(), output, terminal)
        owed = None
        if settings.resume:
            output.look()
            plan = plan.recut_for(output)
            owed = output.foresee(plan.schedule.blocks)
        print(describe_plan(plan, output.types, owed))
    return 0
