"""The ablation suite goes from a naive program to sstclim, one idea at a time.

naive                    reads through h5py, holds float64, and runs std::nth_element on one thread
direct reads             calls pread at the offset that one header gives
threads                  reads, computes and writes on all cores
int16                    holds the samples as 16-bit integers
top-34 insertion         keeps the 34 largest by insertion, instead of selecting
sliding window           runs hip/window.h, one cell at a time
SIMD                     does that for a register of cells, with the compiler's vectorizer on
sstclim, stages in turn  is the real program, made to finish each read and write before it goes on;
                         this is more than one change, since it has a small pool and checks headers
overlap                  reads, computes and writes at once, as sstclim ships
GPU, one stream          has its copies and kernels in one stream
two streams              is `--backend gpu` as it ships

The first seven are programs/stepwise.py, whose C++ part is compiled for this processor.

The steps on one thread would take minutes on a grid that is large enough to show the last ones. So
they run on a smaller grid, the threaded step runs on both, and a gain never compares two grids.
"""

from __future__ import annotations

import math
import os
import shlex
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from sstclim import _native
from sstclim.core.errors import ResourceError
from sstclim.core.storage import Coding
from sstclim.engines import Statistic
from sstclim.engines.kernel import Tail, tails
from sstclim.inputs.selection import STEP
from sstclim.profiler.bench import results, timing
from sstclim.profiler.bench.job import Job, Setup, SpotCheck
from sstclim.profiler.bench.machine import require_room
from sstclim.profiler.bench.timing import PROGRAMS, Contender, Entry, race

GRID = (271, 540)
GAIN, TOTAL = "gain", "product of gains"

_SHRINK = 5  # of each side, for the steps on one thread
_REPEATS = 3
_RESTRAINED = "sstclim.profiler.bench.programs.restrained"
_FIND_DEVICE = "from sstclim.machine.devices import device_count, load; device_count(load())"


def _tail(job: Job) -> Tail:
    statistic = Statistic(len(job.year_range), job.window, (job.percentile,), "hazen")
    return tails(statistic, Coding(False, STEP))[0]


def _sizes_header(tail: Tail) -> str:
    networks = {"ROW": tail.row_network, "VALLEY": tail.valley_network}
    return "\n".join(
        [
            f"constexpr int kYears = {tail.years}, kWindow = {tail.window}, kKeep = {tail.keep};",
            f"constexpr double kStep = {STEP};",
            f"alignas(8) const unsigned char kTail[] = {{{','.join(map(str, tail.packed))}}};",
            *(
                f"#define {name}_NETWORK(X) {' '.join(f'X{pair}' for pair in network)}"
                for name, network in networks.items()
            ),
            "",
        ]
    )


def _build(compiler: list[str], scratch: Path, simd: bool) -> Path:
    library = scratch / ("simd.so" if simd else "scalar.so")
    native = "-march=native" if os.uname().machine == "x86_64" else "-mcpu=native"
    timing.call(
        *(*compiler, "-std=c++17", "-O3", native, "-fno-strict-aliasing", "-fno-trapping-math"),
        *(["-DSIMD=1"] if simd else ["-DSIMD=0", "-fno-tree-vectorize"]),
        *("-I", scratch, "-I", Path(_native.__file__).with_name("hip")),
        *("-shared", "-fPIC", PROGRAMS / "steps.cpp", "-o", library),
    )
    return library


def _has_device() -> bool:
    """Asks another process, since a context held here would speed up the timed ones."""
    try:
        timing.call(sys.executable, "-c", _FIND_DEVICE)
    except ResourceError:
        return False
    return True


def _stages(setup: Setup, small: Job, compiler: list[str]) -> tuple[list[list[Entry]], bool]:
    job, scratch, output, cores = setup.job, setup.scratch, setup.output, setup.cores
    tail = _tail(job)
    (scratch / "sizes.h").write_text(_sizes_header(tail))
    with ThreadPoolExecutor() as aside:
        builds = [aside.submit(_build, compiler, scratch, simd) for simd in (False, True)]
        device = aside.submit(_has_device)
        archives = {small: small.write(scratch / "small")}
        archives[job] = job.write(scratch / "archive")
        checks = {each: SpotCheck(each, [archive]) for each, archive in archives.items()}
    scalar, simd = (build.result() for build in builds)

    def plain(name: str, on: Job, *switches: object, warm_up: bool = False) -> Entry:
        program = ("env", "OPENBLAS_NUM_THREADS=1", sys.executable, PROGRAMS / "stepwise.py")
        command = (*program, archives[on], *switches)
        return Entry(Contender(name, command, output), checks[on], warm_up)

    def ours(name: str, *changes: object, module: str = "sstclim") -> Entry:
        flags = (*job.arguments([archives[job]], output), "--threads", cores, *changes)
        return Entry(Contender(name, (sys.executable, "-m", module, *flags), output), checks[job])

    on_small = [
        plain("naive", small, scalar, "library", 1, "float64", "select"),
        plain("direct reads", small, scalar, "direct", 1, "float64", "select"),
        plain("threads", small, scalar, "direct", cores, "float64", "select"),
    ]
    on_whole = [
        plain("threads, whole grid", job, scalar, "direct", cores, "float64", "select"),
        plain("int16", job, scalar, "direct", cores, "int16", "select"),
        plain(f"top-{tail.keep} insertion", job, scalar, "direct", cores, "int16", "insert"),
        plain("sliding window", job, scalar, "direct", cores, "int16", "slide", warm_up=True),
        plain("SIMD", job, simd, "direct", cores, "int16", "slide", warm_up=True),
        ours("sstclim, stages in turn", "--backend", "cpu", module=_RESTRAINED),
        ours("overlap", "--backend", "cpu"),
    ]
    if device.result():
        on_whole += [
            ours("GPU, one stream", "--backend", "gpu", "--streams", 1),
            ours("two streams", "--backend", "gpu", "--streams", 2),
        ]
    return [on_small, on_whole], device.result()


def run(setup: Setup) -> results.Record:
    job = setup.job
    small = replace(job, rows=math.ceil(job.rows / _SHRINK), cols=math.ceil(job.cols / _SHRINK))
    compiler = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    if not shutil.which(compiler[0]):
        raise ResourceError(
            f"The ablation needs a C++17 compiler, and {compiler[0]} is not on PATH. "
            "Install one, or name it in $CXX."
        )
    notes = require_room(
        setup.scratch, job.room() + small.room(), job.input_bytes + job.output_bytes
    )
    stages, has_device = _stages(setup, small, compiler)
    start_up = min(timing.run_once(timing.start_up(setup.output)).seconds for _ in range(2))
    raced = race([entry for stage in stages for entry in stage], setup.repeats, _REPEATS)

    medians, gains, totals, total = raced.medians(), {}, {}, 1.0
    names = [[entry.contender.name for entry in stage] for stage in stages]
    for stage in names:
        totals[stage[0]] = total
        for before, step in zip(stage, stage[1:]):
            gains[step] = medians[before] / medians[step]
            totals[step] = total = total * gains[step]
    notes += [
        f"The first {len(names[0])} steps ran on {small.rows} × {small.cols} cells. "
        "A gain compares two runs on one grid.",
        f"Starting Python with NumPy and h5py takes {start_up:.2f} s, which no step removes.",
        "From SIMD to sstclim the program changes: it has a small pool, and checks every header.",
    ]
    if not has_device:
        notes.append("The GPU steps (one stream, two streams) are left out: CuPy finds no device.")
    return results.record(
        f"The contest job, one step at a time: {job}",
        raced.timings,
        {GAIN: gains, TOTAL: totals},
        stages=[
            {"rows": each.rows, "cols": each.cols, "steps": steps}
            for each, steps in zip((small, job), names)
        ],
        start_up_seconds=start_up,
        errors=raced.errors,
        notes=notes,
    )
