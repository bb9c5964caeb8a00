"""The JSON report of `run`, and how the reports of shards add up to that of the job."""

from __future__ import annotations

from sstclim.baseline.fingerprints import recipe
from sstclim.baseline.run import Outcome
from sstclim.core.files import digest
from sstclim.results.report import MergedReport, Report, describe_job


def save_report(report: MergedReport, outcome: Outcome, seconds: float) -> None:
    report.save(_report_of(outcome, seconds), _merge)


def _report_of(outcome: Outcome, seconds: float) -> Report:
    job, resources, backend, schedule, _ = outcome.plan
    joined = outcome.output.joined
    stages = dict.fromkeys(("read", "compute", "smooth", "write"), 0.0)
    needed = job.input_of(outcome.output.owed_days)
    heading = {
        "job": digest(recipe(job), job.all_days, job.settings.input, job.settings.output),
        "run_id": resources.run_id,
        "settings": {**job.settings.as_dict(), **recipe(job)},
    }
    work = {
        "backend": backend.name,
        "devices": [str(device) for device in backend.devices],
        "threads": schedule.threads,
        "tuning": {"file": resources.tuning_source or None, **resources.tuning._asdict()},
        "split": job.split if job.shard.count > 1 else None,
        "cells": list(job.block),
        "days": [str(job.axis.dates[day]) for day in job.result_days],
        "days_joined": joined.days,
        "days_kept": outcome.output.kept_days,
        "files_read": len({job.sources[day].file.path for day in needed & job.sources.keys()}),
        "seconds": {"total": seconds, **outcome.seconds},
        "thread_seconds": {**stages, **outcome.thread_seconds},
        "bytes_read": outcome.bytes.get("read", 0),
        "bytes_written": outcome.bytes.get("write", 0) + joined.bytes_written,
        "bytes_joined": joined.bytes_read,
    }
    return describe_job(heading, job.selection, resources, work)


def _merge(reports: list[Report]) -> Report:
    """Work adds up. Time on the clock and memory are those of the shard that took the most."""
    merged = {**reports[0], "shard": "all", "settings": {**reports[0]["settings"], "shard": None}}
    for key in "threads", "days_kept", "files_read", "bytes_read", "bytes_written":
        merged[key] = sum(report[key] for report in reports)
    for key in "days_joined", "bytes_joined":  # which a part from an earlier release lacks
        merged[key] = sum(report.get(key, 0) for report in reports)
    for key in "memory_limit_bytes", "peak_memory_bytes":
        merged[key] = max(report[key] for report in reports)
    for key in "days", "devices":
        merged[key] = [each for report in reports for each in report[key]]
    working = [report for report in reports if report["days"]]
    if all(report.get("split") == "cells" for report in working):
        top, bottom, left, right = zip(*(report["cells"] for report in working))
        merged["cells"] = [min(top), max(bottom), min(left), max(right)]
        merged["days"] = working[0]["days"]
        merged["days_kept"] = min(report["days_kept"] for report in working)
    for key in "files_skipped", "missing_days":
        merged[key] = sorted({each for report in reports for each in report[key]})
    for key in "host", "backend", "instruction_set":
        merged[key] = ",".join(dict.fromkeys(report[key] for report in reports))
    laps = dict.fromkeys(lap for report in reports for lap in report["seconds"])
    merged["seconds"] = {lap: max(r["seconds"].get(lap, 0.0) for r in reports) for lap in laps}
    timed = [report["thread_seconds"] for report in reports]
    stages = dict.fromkeys(stage for each in timed for stage in each)
    merged["thread_seconds"] = {s: sum(each.get(s, 0.0) for each in timed) for s in stages}
    return {**merged, "shards": reports}
