"""Tells the job scripts what a run's flags and YAML file come to.

settings.py KEY [run's arguments]          one setting; an empty line if it has no value
settings.py all [run's arguments]          a configuration that works from any folder
settings.py array_flags [run's arguments]  those that give an element of a job array its part
settings.py complete [run's arguments]     "yes" if the output is the whole job's
"""

from __future__ import annotations

import argparse
import json
import os
import sys

from sstclim.config.arguments import add_arguments, from_arguments
from sstclim.config.settings import Settings
from sstclim.config.values import Shard
from sstclim.core.addresses import as_configured, with_credentials
from sstclim.core.errors import InputError, SstclimError, warn
from sstclim.core.files import is_csv
from sstclim.machine.slurm import read_task


def array_flags(settings: Settings) -> str:
    task = read_task(os.environ)
    if not (task and task.array_id):
        return ""
    if task.array_part is None:
        raise InputError("The array's indices are not evenly spaced. Give a range: --array=0-7.")
    if settings.shard:
        raise InputError("Every element of the array would do the same part. Leave out --shard.")
    if task.array_part.count > 1 and is_csv(settings.output):
        raise InputError(f"One process writes {settings.output}. Submit with -N1 and no --array.")
    return f"--shard {task.array_part} --split {settings.split or 'auto'}"


def complete(settings: Settings) -> str:
    from sstclim.baseline.file_sets import file_set_of
    from sstclim.baseline.job import make_job
    from sstclim.baseline.run import as_chosen
    from sstclim.inputs.archive import open_archive
    from sstclim.machine.progress import Observer
    from sstclim.machine.resources import discover

    if is_csv(settings.output):  # which one process writes
        return "yes"
    resources = discover(settings)
    with open_archive(settings, resources) as archive:
        job = make_job(as_chosen(archive, settings, resources, Observer()), settings, Shard(0, 1))
        return "yes" if file_set_of(job, resources, warn).is_finished() else ""


def portable(settings: Settings) -> str:
    for path in settings.input:
        if with_credentials(path).rstrip("/") != path.rstrip("/"):
            raise InputError(
                f"{path} has credentials, which would stay in the profile's folder. "
                "Put them in ~/.netrc, or start `sstclim profile` with srun."
            )
    inputs = list(map(as_configured, settings.input))
    # The caller names its own outputs.
    moved = {**settings.as_dict(), "input": inputs, "output": None, "report": None}
    return json.dumps(moved, indent=2, ensure_ascii=False)


def main(key: str, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="sstclim", usage="sbatch SCRIPT [INPUT ...] [options]")
    add_arguments(parser)
    try:
        settings = from_arguments(parser.parse_intermixed_args(arguments))
        derived = {"all": portable, "array_flags": array_flags, "complete": complete}
        value = derived[key](settings) if key in derived else settings.as_dict()[key]
    except SstclimError as error:
        print(f"sstclim: {error}", file=sys.stderr)
        return error.exit_status
    sys.stdout.buffer.write(os.fsencode("" if value is None else str(value)) + b"\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
