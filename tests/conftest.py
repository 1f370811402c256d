import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import simulator
from tests.texts import write_model

# Tests run side by side, and each already has a core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session", autouse=True)
def compiled_kernel(tmp_path_factory):
    """Until the kernel is compiled, small runs use Mesa, and would be compared with themselves."""
    for name in ("email-reversal", "linear-feedback"):
        folder = tmp_path_factory.mktemp(name)
        simulator.run(name, set={"design.users": 10}, engine="compiled", out=folder)


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("SIMULATOR_PUBLIC_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public logs are not part of the project; see docs/methods/public-logs.md")
    return folder


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture
def embedder(tiny_model, tmp_path, monkeypatch):
    """The folder of a tiny embedding model, with an empty cache."""
    monkeypatch.setenv("SIMULATOR_CACHE", str(tmp_path / "cache"))
    return tiny_model


class Cli:
    """The command, in a process of its own, in an empty folder."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, status=0, **options):
        command = [sys.executable, "-m", "simulator", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, encoding="utf-8", check=False, **options
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def default_run(tmp_path_factory):
    """A shipped scenario's run with no flags, made once."""
    return cache(lambda name: simulator.run(name, out=tmp_path_factory.mktemp(name) / "run"))


@pytest.fixture
def coin():
    """A scenario to build on: m0 always fails, and m1 solves every easy prompt and no hard one."""
    return {
        "design": {"users": 200, "turns": 2},
        "prompts": ["easy", "hard"],
        "responses": {"failed": {"solved": 0}, "solved": {"solved": 1}},
        "models": {
            "m0": {"quality": {"easy": "failed", "hard": "failed"}},
            "m1": {"quality": {"easy": "solved", "hard": "failed"}},
        },
        "users": {"all": {"sensitivity": 1, "opening": "easy"}},
    }
