"""The scripts' own decisions, with stand-ins for Slurm, the toolkit and the wheels."""

import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from sstclim.config.layers import from_keywords

ROOT = Path(__file__).parents[2]
SCRIPTS = ROOT / "scripts/slurm"
AWKWARD = "it's $(a) [b]"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the scripts are for Linux")


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)


def recorder(path):
    """A program that notes its name and arguments, and the toolkit that it was given."""
    program(path, 'printf "%s\\t" "${MARK:-}" "${0##*/}" "$@" >> "$CALLS"; echo >> "$CALLS"')


@pytest.fixture
def job(tmp_path):
    folder = tmp_path / AWKWARD
    folder.mkdir()
    program(tmp_path / "bin/python", f'exec {shlex.quote(sys.executable)} "$@"')
    recorder(tmp_path / "bin/sstclim")
    recorder(tmp_path / "bin/srun")
    for version in ("9.0", "22.10.1", "25.04.4"):
        program(tmp_path / f"kits/dtk-{version}/bin/hipcc", "")
        (tmp_path / f"kits/dtk-{version}/env.sh").write_text(f"export MARK={version}$UNSET\nfalse")

    def run(script, *arguments, **variables):
        calls = tmp_path / "calls"
        calls.write_text("")
        environ = {name: value for name, value in os.environ.items() if "SLURM" not in name}
        environ.update(
            PATH=f"{tmp_path}/bin:{os.environ['PATH']}",
            PYTHONPATH=str(ROOT),
            CALLS=str(calls),
            SLURM_JOB_ID="7",
            SSTCLIM_TOOLKIT=str(tmp_path / "kits"),
        )
        done = subprocess.run(
            [SCRIPTS / script, *arguments],
            cwd=folder,
            env={**environ, **variables},
            capture_output=True,
            text=True,
        )
        return done, [line.split("\t")[:-1] for line in calls.read_text().splitlines()]

    return run


def test_the_job_runs_on_four_devices_of_the_newest_toolkit_and_then_validates(job, tmp_path):
    (tmp_path / AWKWARD / "sstclim.yaml").write_text("output: my result")
    done, calls = job("climatology.sbatch", AWKWARD, SSTCLIM_REFERENCE=str(tmp_path / AWKWARD))
    assert done.returncode == 0, done.stderr
    run = ["sstclim", "run", "--resume", "--gpus-per-node", "4", AWKWARD]
    assert calls == [
        ["25.04.4", "srun", "--cpu-bind=none", *run],
        ["25.04.4", "sstclim", "validate", "--", "my result", str(tmp_path / AWKWARD)],
    ]


def array(index, first, last, count):
    values = {"JOB_ID": 5, "TASK_ID": index, "TASK_MIN": first, "TASK_MAX": last}
    return {f"SLURM_ARRAY_{key}": str(n) for key, n in {**values, "TASK_COUNT": count}.items()}


@pytest.mark.parametrize("script", ["climatology.sbatch", "profile.sbatch"])
def test_an_element_of_an_array_does_its_own_part(job, script):
    _, (call,) = job(script, "--backend", "cpu", **array(3, 1, 4, 4))
    assert "--shard 2/4 --split auto" in " ".join(call)


def test_a_named_toolkit_is_used_even_if_it_is_older(job, tmp_path):
    _, calls = job("climatology.sbatch", SSTCLIM_TOOLKIT=str(tmp_path / "kits/dtk-22.10.1"))
    assert [call[0] for call in calls] == ["22.10.1"]


@pytest.mark.parametrize(
    ("script", "arguments", "variables", "status", "words"),
    [
        ("climatology.sbatch", ["--window", "4"], {}, 2, "4 is even"),
        ("climatology.sbatch", [], {"SSTCLIM_REFERENCE": "gone"}, 2, "gone, which does not exist"),
        ("climatology.sbatch", [], {"SSTCLIM_TOOLKIT": "gone"}, 3, "has no bin/hipcc"),
        ("climatology.sbatch", [], array(3, 0, 7, 3), 2, "not evenly spaced"),
        ("climatology.sbatch", ["-o", "a.csv"], array(0, 0, 1, 2), 2, "no --array"),
        ("profile.sbatch", ["--window", "4"], {}, 2, "4 is even"),
        ("build-wheelhouse.sh", ["--python", "3.8"], {}, 2, "3.9 or later"),
        ("build-wheelhouse.sh", [".."], {}, 2, "not empty"),
        ("install-offline.sh", [], {}, 2, "no sstclim wheel"),
    ],
)
def test_a_mistake_stops_a_script_before_any_work(job, script, arguments, variables, status, words):
    done, calls = job(script, *arguments, **variables)
    assert (done.returncode, calls) == (status, [])
    assert words in done.stderr


def test_the_profiling_job_keeps_its_settings_and_sets_its_output_aside(job, tmp_path):
    (tmp_path / AWKWARD / "data").mkdir()
    arguments = "data", "--window", "5", "-o", "real.nc"
    done, (call,) = job("profile.sbatch", *arguments, SSTCLIM_PROFILER="hipprof")
    assert done.returncode == 0, done.stderr
    assert call[:5] == ["25.04.4", "srun", "--cpu-bind=none", "sstclim", "profile"]
    flags = dict(zip(call, call[1:]))
    assert (flags["--profiler"], flags["--gpus-per-node"]) == ("hipprof", "1")
    assert (flags["--profile-dir"], flags["--output"]) == ("profile-7", "profile-7/result.nc")
    kept = from_keywords(config=tmp_path / AWKWARD / "profile-7/settings.yaml")
    assert (kept.input, kept.window) == ((str(tmp_path / AWKWARD / "data"),), 5)


def test_the_profiling_job_keeps_a_url_as_it_is(job, tmp_path):
    done, _ = job("profile.sbatch", "s3://bucket/sst.zarr")
    assert done.returncode == 0, done.stderr
    kept = from_keywords(config=tmp_path / AWKWARD / "profile-7/settings.yaml")
    assert kept.input == ("s3://bucket/sst.zarr",)


@pytest.mark.parametrize("url", ["me:secret@data.invalid/a.zarr", "data.invalid/a.zarr?key=secret"])
def test_the_profiling_job_refuses_to_keep_credentials(job, tmp_path, url):
    done, calls = job("profile.sbatch", f"https://{url}")
    assert (done.returncode, calls) == (2, [])
    assert "https://data.invalid/a.zarr has credentials" in done.stderr
    kept = [path.read_text() for path in (tmp_path / AWKWARD).glob("profile-7/*")]
    assert "secret" not in "".join([done.stderr, *kept])


def wheel(folder, name, version, tag="py3-none-any", requires=None):
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as archive:
        info = f"{name}-{version}.dist-info"
        needs = f"Requires-Dist: {requires}\n" if requires else ""
        archive.writestr(f"{name}.py", f"def main(): print({version!r})")
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"
        )
        archive.writestr(
            f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
        )
        archive.writestr(f"{info}/entry_points.txt", f"[console_scripts]\n{name} = {name}:main\n")
        archive.writestr(f"{info}/RECORD", "")
    return archive.filename


def test_the_offline_install_keeps_the_clusters_cupy_and_numpy(tmp_path, monkeypatch):
    pytest.importorskip("ensurepip")
    monkeypatch.delenv("PYTHONPATH", raising=False)  # it could hide the stand-ins
    cluster, house, ours = tmp_path / "cluster", tmp_path / "wheel house", tmp_path / "my env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", cluster], check=True)
    for name, version in (("numpy", "1.24.3"), ("cupy", "12.0.0b3")):
        with zipfile.ZipFile(wheel(tmp_path, name, version)) as archive:
            archive.extractall(next(cluster.glob("lib/*/site-packages")))
    house.mkdir()
    tag = "cp{}{}-none-any".format(*sys.version_info)
    wheel(house, "sstclim", "1.0", tag, requires="needy")
    wheel(house, "needy", "1.0", requires="numpy>=1.24")
    wheel(house, "needy", "2.0", requires="numpy>=2")
    wheel(house, "numpy", "2.0.2")

    install = [
        shutil.copy(SCRIPTS / "install-offline.sh", house),
        "--python",
        cluster / "bin/python",
    ]
    done = subprocess.run([*install, ours], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "cupy==12.0.0b3 numpy==1.24.3" in done.stdout
    code = "import cupy, needy, numpy; cupy.main(); numpy.main(); needy.main()"
    versions = subprocess.check_output([ours / "bin/python", "-c", code], cwd=tmp_path, text=True)
    assert versions.split() == ["12.0.0b3", "1.24.3", "1.0"]


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_the_scripts_pass_shellcheck():
    scripts = [*SCRIPTS.glob("*.sh"), *SCRIPTS.glob("*.sbatch")]
    done = subprocess.run(["shellcheck", "-x", *scripts], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
