"""Reads a linear run's rows back, a part at a time."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from simulator.inputs.logs.origins import require_log
from simulator.messages import InputError
from simulator.rows import Paths


def read_paths(folder: Path, manifest: Mapping[str, Any]) -> Iterator[Paths]:
    scenario = manifest["scenario"]
    require_log(folder, manifest)
    shape = -1, scenario["design"]["episodes"], scenario["design"]["turns"]
    for name in sorted(name for name in manifest["files"] if name.startswith("turns/")):
        try:
            with (folder / name).open("rb") as file:
                rows = pl.read_parquet(file, columns=["model", "segment", "prompt", "response"])
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(
                f"{folder / name}: it is damaged ({error}). Delete it, and repeat the run."
            ) from None
        users = rows.gather_every(shape[1] * shape[2])
        model, segment = (
            users[column].cast(pl.Enum(list(scenario[key]))).to_physical().cast(pl.Int8).to_numpy()
            for column, key in (("model", "models"), ("segment", "users"))
        )
        prompt, response = (rows[side].to_numpy().reshape(shape) for side in ("prompt", "response"))
        yield Paths(model, segment, prompt, response)
