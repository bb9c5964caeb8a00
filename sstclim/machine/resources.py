"""This process's share of the machine and of the job."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

from sstclim.config.settings import CommonSettings
from sstclim.config.values import Shard
from sstclim.core.errors import MemoryBudgetError, ResourceError, show_bytes
from sstclim.machine.limits import (
    Limits,
    affinity_cpus,
    available_bytes,
    machine_cpus,
    read_limits,
    resident_bytes,
)
from sstclim.machine.slurm import Task, read_task
from sstclim.machine.threads import Tuning
from sstclim.machine.ulimits import address_space, stack_bytes

# Of the memory that is free. The rest is for the page cache and whatever else runs.
_MEMORY_SHARE = 0.8
_STACKS_SHARE = 0.25  # of a limited address space
_SLACK_BYTES = 16 << 20  # for small objects, and for what malloc cannot give back
_VARYING_BYTES = 8_000_000  # what is resident differs a little from run to run


@dataclass(frozen=True)
class Resources:
    threads: int
    memory: int  # cap on this process's peak resident bytes
    memory_source: str = "--memory"
    shard: Shard = Shard(0, 1)  # noqa: RUF009 (immutable)
    local_rank: int = 0  # among the tasks on this node
    local_tasks: int = 1
    run_id: str | None = None  # the same for all shards of one Slurm step or array
    in_slurm: bool = False
    hints: tuple[str, ...] = ()
    node_gpus: int | None = None  # what Slurm gave all tasks on this node together, if it says
    binds_gpus: bool = False  # Slurm was asked to show each task only its own devices
    tuning: Tuning = Tuning()  # noqa: RUF009 (immutable)
    tuning_source: str = ""  # if empty, a plan looks for a saved tuning and names its file here
    callers_bytes: int = 0  # of `memory`, what a program held before it called a Python function
    later_bytes: int = 0  # see `before`

    def devices(self, visible: int, wanted: int | None) -> tuple[int, ...]:
        """Picks this task's ordinals among `visible` devices. Its node uses `wanted`, or all."""
        rank, tasks = self.local_rank, self.local_tasks
        # A bound task sees only its own devices; any other sees all of the node's.
        bound = tasks > 1 and (self.node_gpus > visible if self.node_gpus else self.binds_gpus)
        on_node = min(visible * tasks, self.node_gpus or visible * tasks) if bound else visible
        if on_node < (wanted or 1):
            seen = {0: "no device is", 1: "only 1 is"}.get(on_node, f"only {on_node} are")
            asked = f"--gpus-per-node asks for {wanted}" if wanted else "The gpu backend needs one"
            other = f"pass --gpus-per-node {on_node}" if on_node else "pass --backend cpu"
            hint = self.no_device_hint(wanted)
            way_out = f"{hint} Or {other}." if hint else f"Run `sstclim doctor`, or {other}."
            raise ResourceError(f"{asked}, but {seen} visible. {way_out}")
        count = wanted or on_node
        own = range(rank * count // tasks, (rank + 1) * count // tasks)
        if bound:
            return tuple(range(min(visible, len(own) or 1) if wanted else visible))
        return tuple(own) if count >= tasks else (rank * count // tasks,)

    def tasks_a_device(self, visible: int, wanted: int | None) -> int:
        """How many of this node's tasks share one device, at most."""
        if self.binds_gpus and not self.node_gpus:
            return 1
        return -(-self.local_tasks // (wanted or self.node_gpus or visible))

    def room(self) -> int:
        """Gives the bytes that the process may still take."""
        return self.memory - resident_bytes()

    def require(self, more_bytes: int, advised_bytes: int = 0) -> int:
        """Refuses a step for which so many bytes are not left. Else it says how many are."""
        taken = resident_bytes() + _SLACK_BYTES
        if taken + more_bytes > self.memory:
            raise self.shortage(taken + more_bytes, taken + advised_bytes)
        return self.memory - taken

    def before(self, later_bytes: int) -> Resources:
        """Gives the resources of a step whose advice must also cover the steps that follow it."""
        return replace(self, later_bytes=self.later_bytes + later_bytes)

    def shortage(self, needed_bytes: int, advised_bytes: int = 0) -> MemoryBudgetError:
        """Gives the error for a job that does not fit in memory.

        It advises `advised_bytes` where the least that might do would be too slow, or is not known.
        """
        advised_bytes = max(needed_bytes, advised_bytes) + self.later_bytes + _VARYING_BYTES
        allowed = show_bytes(max(self.memory - self.callers_bytes, 0))
        return MemoryBudgetError(
            f"This job needs at least {_megabytes(needed_bytes - self.callers_bytes)} MB of "
            f"memory, and {self.memory_source} allows {allowed}. {self._way_to(advised_bytes)}"
        )

    def _way_to(self, memory: int) -> str:
        """Advises how to get this much memory. --memory does not lift a limit of the system's."""
        if self.memory_source == "--memory":
            return f"Allow more, such as --memory {_megabytes(memory - self.callers_bytes)}MB."
        if (space := address_space()) and self.memory_source == space.name:
            # A higher limit also brings more threads, with their stacks.
            return space.advice(2 * (memory - self.memory) + stack_bytes())
        on_node = _megabytes(math.ceil(memory / _MEMORY_SHARE) * self.local_tasks)
        if self.in_slurm:
            return f"Ask Slurm for more, such as --mem={on_node}M."
        return f"Run it where {on_node} MB are free."

    def no_device_hint(self, wanted: int | None) -> str:
        if not self.in_slurm:
            return ""
        count = wanted or 1
        return f"Ask Slurm for devices: add --gres=dcu:{count} (or --gres=gpu:{count}) to srun."


def _megabytes(count: int) -> int:
    """Rounds up to tens."""
    return -(-count // 10**7) * 10


def discover(
    settings: CommonSettings, environ: Mapping[str, str] = os.environ, adds_to_process: bool = False
) -> Resources:
    """If the job `adds_to_process`, the setting `memory` leaves out what that already holds."""
    slurm = read_task(environ)
    task = slurm or Task()
    limits = read_limits()
    threads = settings.threads or _threads(task, limits.cpus)
    memory, source = (settings.memory, "--memory") if settings.memory else _memory(task, limits)
    has_one_cpu = threads == 1 and not settings.threads
    callers_bytes = resident_bytes() if settings.memory and adds_to_process else 0
    memory += callers_bytes
    if space := address_space():
        stacks = int(space.free_bytes(threads=0) * _STACKS_SHARE) // stack_bytes()
        threads = settings.threads or max(min(threads, stacks), 1)
        most = resident_bytes() + int(space.free_bytes(threads) * _MEMORY_SHARE)
        if most < memory:
            memory, source, callers_bytes = most, space.name, 0
    shard, run_id, hints = _part(settings.shard, task)
    if slurm and has_one_cpu:
        hints += (
            "This task has one CPU. For more, add --cpus-per-task=N or --exclusive "
            "to srun or sbatch.",
        )
    return Resources(
        threads=threads,
        memory=memory,
        memory_source=source,
        shard=shard,
        local_rank=task.local_rank,
        local_tasks=task.local_tasks,
        run_id=run_id,
        in_slurm=slurm is not None,
        hints=hints,
        node_gpus=task.gpus,
        binds_gpus=task.binds_gpus,
        tuning=Tuning(**settings.sizes),
        callers_bytes=callers_bytes,
    )


def _threads(task: Task, quota: float | None) -> int:
    mask = affinity_cpus()
    # Dividing what all tasks on the node have, not the mask, is right whether Slurm gave each
    # task its own mask, one to each socket, or one to all.
    together = task.step_cpus or mask
    if mask > together:  # not confined to the step, so the job's other CPUs are within reach
        together = max(together, task.job_cpus or 0)
    if task.cpus_per_task:
        together = task.cpus_per_task * task.local_tasks
    together = min(together, machine_cpus(), math.ceil(quota or together))
    return max(1, min(mask, together // task.local_tasks))


def _memory(task: Task, limits: Limits) -> tuple[int, str]:
    resident = resident_bytes()
    free = {"free memory": available_bytes()}
    if limits.free_bytes is not None:
        free["the cgroup"] = limits.free_bytes
    if task.memory_bytes is not None:
        free["Slurm"] = task.memory_bytes - resident * task.local_tasks
    source = min(free, key=free.__getitem__)
    share = free[source] // task.local_tasks
    return resident + min(share, int(share * _MEMORY_SHARE)), source


def _part(asked: Shard | None, task: Task) -> tuple[Shard, str | None, tuple[str, ...]]:
    """Gives the shard, the name that it shares with the others, and any hint."""
    if asked is None:
        return Shard(task.rank, task.tasks), task.step_id, ()
    run_id = task.array_id or (task.step_id if task.tasks > 1 else None)
    # Only an array element's own part is known to be the same for every task. Any other may
    # have been worked out task by task, and dividing it again would leave days undone.
    if asked == task.array_part:
        return Shard(asked.index * task.tasks + task.rank, asked.count * task.tasks), run_id, ()
    if asked.count % task.tasks == 0 and asked.index % task.tasks == task.rank:
        return asked, run_id, ()
    hint = (
        f"This task does all of --shard {asked}, although its step has {task.tasks} tasks. "
        "Give each task its own part, or drop --shard to let them divide the days."
    )
    return asked, run_id, (hint,)
