from functools import cache
from pathlib import Path

import pytest

import simulator


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[2] / "examples"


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
