import json
import os
import pickle
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ehrtool.cli import main
from ehrtool.workspace import Workspace

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Every test runs in an empty workspace of its own."""
    monkeypatch.setenv("EHRTOOL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("EHRTOOL_DEBUG", "1")
    monkeypatch.chdir(tmp_path)
    return Workspace()


@dataclass
class CommandResult:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run `ehrtool ARGUMENTS` in this process, and check its exit code."""

    def run_command(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as system_exit:
            main([str(argument) for argument in arguments])
        result = CommandResult(system_exit.value.code or 0, *capsys.readouterr())
        assert result.code == code, result.err
        return result

    return run_command


@pytest.fixture(scope="session")
def real_data():
    """The directory of corpora that may not be redistributed."""
    default = Path(__file__).parents[2] / "shared" / "data"
    directory = Path(os.environ.get("EHRTOOL_TEST_DATA", default))
    if not directory.is_dir():
        pytest.skip("needs the real corpora: set EHRTOOL_TEST_DATA to their directory")
    return directory


@pytest.fixture
def in_process_runs(monkeypatch):
    """Train a comparison's runs in this process, as a worker takes seconds to import torch."""

    def run_in_process(work, jobs, gpus, report):
        for job in jobs:
            yield job, work(pickle.loads(pickle.dumps(job)), report)

    monkeypatch.setattr("ehrtool.compare.workers.run_locally", run_in_process)


@pytest.fixture
def tiny(tmp_path):
    """The settings of a model that trains in a second."""
    path = tmp_path / "tiny.toml"
    path.write_text(
        'layers = ["dilated"]\ndilations = [1]\nwidth = 16\nepochs = 4\nmin_steps = 60\n'
        "batch_characters = 512\nlearning_rate = 0.03\ndropout = 0.0\n"
    )
    return path
