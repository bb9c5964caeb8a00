"""Say what a run would do."""

from __future__ import annotations

import argparse

from sstclim.config import add_arguments, from_arguments

__all__ = ["add_arguments", "main"]


def main(args: argparse.Namespace) -> int:
    from sstclim import pipeline, write
    from sstclim.catalog import open_archive
    from sstclim.engines import start_backend
    from sstclim.plan import make_job
    from sstclim.progress import Terminal, describe
    from sstclim.resources import discover

    settings = from_arguments(args)
    resources = discover(settings)
    backend = start_backend(settings, resources)
    terminal = Terminal(settings, resources.hints)
    with open_archive(settings, resources) as archive:
        job = make_job(archive, settings, resources.shard)
        pipeline.warn_of_input(job, archive.skipped, terminal)
        output = write.on_disk(job, resources, terminal.warned)
        plan = pipeline.make_plan(job, resources, backend.result(), output, terminal)
    print(describe(plan, output.types))
    return 0
