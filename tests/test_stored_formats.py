"""Folders that release 1.0.0 wrote. Every later release must open them; never regenerate them."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import simulator


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(Path(__file__).parent / "fixtures" / "format-1", tmp_path / "old"))


def summary(folder):
    return json.loads((folder / "summary.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("name", "model"), [("run", "new"), ("linear-run", "m1")])
def test_a_run_gives_the_effects_it_stored(stored, name, model):
    then = summary(stored / name)
    for key, now in (("estimate", simulator.estimate), ("truth", simulator.exact)):
        for effect in ("induced", "performance", "composition"):
            value = getattr(now(stored / name).comparisons[model], effect).value
            assert value == pytest.approx(then[key]["comparisons"][model][effect]["value"])


def test_a_run_repeats_from_its_manifest(stored):
    again = simulator.run(stored / "run", out=stored / "again", hidden=True)
    for table in ("turns", "observed", "hidden", "benchmarks"):
        then, now = (pl.read_parquet(folder / table) for folder in (stored / "run", again.folder))
        assert now.select(then.columns).equals(then)


def test_a_run_exports(stored):
    simulator.export(stored / "run", to="warehouse", clean=True, out=stored / "warehouse")
    assert len(pl.read_parquet(stored / "warehouse" / "events")) == summary(stored / "run")["turns"]


def test_a_sweep_repeats_from_its_manifest(stored):
    (then,) = summary(stored / "sweep")["tipping_points"]
    (now,) = simulator.sweep(stored / "sweep", out=stored / "again").tipping_points
    assert now.value == pytest.approx(then["value"]) == pytest.approx(0.343709, abs=1e-6)


@pytest.mark.parametrize("name", ["run", "linear-run", "sweep"])
def test_folders_are_reported(stored, name):
    page = simulator.report(stored / name).read_text(encoding="utf-8")
    assert summary(stored / name)["scenario"] in page
