"""The flags and the YAML keys of the first release. A new one may be added; none may go."""

import argparse
import importlib
from pathlib import Path

import pytest

from sstclim.cli.parsing import COMMANDS
from sstclim.config.analyses import DetectSettings
from sstclim.config.layers import from_keywords, read_keywords
from sstclim.config.settings import Settings
from sstclim.config.values import Shard
from sstclim.core.grid import Region

# After a colon is how many values it takes, as argparse counts them, unless that is one.
SHARED = """
    input:* --config --variable --level --region:4 --strict:0 --no-strict:0 --skip-bad-files:0
    --no-skip-bad-files:0 --years --window --percentile:+ --preset --method --smooth --min-samples
    --precision -o --output --backend --gpus-per-node --threads --memory --shard
    -q:0 --quiet:0 --no-quiet:0 -v:0 --verbose:0 --no-verbose:0
    --depth --keep-flags:+ --daily-stat --max-pad --point:2 --mask --mean:0 --no-mean:0
    --detrend:0 --no-detrend:0 --trend-years
"""
RUN = f"""{SHARED} --days --compress:? --no-compress:0 --count:0 --no-count:0 --resume:0
    --no-resume:0 --report --batch-days --streams --pool-size --read-size --block-size --split"""
EVENTS = f"""{SHARED} --moving --centred:0 --no-centred:0 --leave-one-out:0 --no-leave-one-out:0
    --climatology --cold:0 --no-cold:0 --min-duration --max-gap --days --threshold"""
FLAGS = {
    "run": RUN,
    "plan": RUN,
    "roofline": f"{RUN} --plot",
    "tune": f"{RUN} --budget",
    "profile": f"""{RUN} --from:+ --profile-dir --profiler --factor --no-peaks:0
        --baseline --passes --counters:+ --peaks --one-run:0""",
    "detect": f"""{EVENTS} --yearly --categories --report --period --compress:? --no-compress:0
        --year-start --area --metrics""",
    "extract": """input:* --config --variable --level --depth --keep-flags:+ --daily-stat --region:4
        --point:2 --mask --mean:0 --no-mean:0 --max-pad --strict:0 --no-strict:0 --skip-bad-files:0
        --no-skip-bad-files:0 --period -o --output --compress:? --no-compress:0 --report --backend
        --gpus-per-node --threads --memory --shard -q:0 --quiet:0 --no-quiet:0 -v:0 --verbose:0
        --no-verbose:0""",
    "trend": """input:* --config --region:4 --point:2 --period --method --min-coverage -o --output
        --backend --threads --memory --shard -q:0 --quiet:0 --no-quiet:0 -v:0 --verbose:0
        --no-verbose:0 --mask --report --level --depth""",
    "anomaly": f"{EVENTS} --fields:+ --report --period --compress:? --no-compress:0",
    "dhw": """input:* --config --variable --level --depth --keep-flags:+ --daily-stat --region:4
        --point:2 --mask --mean:0 --no-mean:0 --max-pad --strict:0 --no-strict:0 --skip-bad-files:0
        --no-skip-bad-files:0 --period --mmm --years -o --output --fields:+ --yearly --year-start
        --compress:? --no-compress:0 --report --backend --gpus-per-node --threads --memory --shard
        -q:0 --quiet:0 --no-quiet:0 -v:0 --verbose:0 --no-verbose:0""",
    "track": """input:* --config --region:4 --mask --period --strict:0 --no-strict:0 --radius
        --min-cells --min-area --overlap -o --output --daily --labels --compress:? --no-compress:0
        --report --level --depth --backend --threads --memory -q:0 --quiet:0 --no-quiet:0
        -v:0 --verbose:0 --no-verbose:0""",
    "plot": f"""{EVENTS} --day --period --field --id --title --limits:2 --cmap --size:2 --dpi
        --projection --coastline:0 --no-coastline:0 --category-lines:0""",
    "validate": """result reference --max-rmse --report-dir --memory --level --depth
        -q:0 --quiet:0 -v:0 --verbose:0""",
    "bench": "suite:? --grid --repeats --work --peer --json --plot",
    "demo": "folder:?",
    "doctor": "--backend",
}


@pytest.mark.parametrize("name", sorted({*FLAGS, *COMMANDS}))
def test_a_command_keeps_its_flags(name):
    assert name in COMMANDS
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"sstclim.cli.{name}").add_arguments(parser)
    found = {
        word if action.nargs is None else f"{word}:{action.nargs}"
        for action in parser._actions
        for word in action.option_strings or [action.dest]
    }
    assert found == set(FLAGS[name].split())


def test_every_key_of_a_configuration_keeps_its_meaning():
    path = Path(__file__).parent / "1" / "sstclim.yaml"
    shared = {
        "input": ("archive", "more/*.nc"),
        "variable": "sst",
        "level": 0,
        "region": Region(170, -170, -45.5, -30),
        "strict": True,
        "skip_bad_files": True,
        "years": (1991, 2020),
        "window": 5,
        "percentile": (90, 10),
        "preset": "hobday",
        "method": "median_unbiased",
        "smooth": 7,
        "min_samples": 30,
        "precision": "exact",
        "backend": "gpu",
        "threads": 8,
        "memory": 2**31,
        "shard": Shard(1, 2),
        "quiet": False,
        "verbose": True,
    }
    assert from_keywords(config=path) == Settings(
        **shared,
        days=((12, 1), (2, 28)),
        output="baseline.nc",
        compress=1,
        count=True,
        resume=True,
        report="report.json",
        gpus_per_node=4,
    )
    assert read_keywords(DetectSettings, {"config": path}) == DetectSettings(
        **shared,
        climatology="baseline.nc",
        cold=True,
        min_duration=3,
        max_gap=1,
        yearly="yearly.nc",
        categories="categories.nc",
    )
