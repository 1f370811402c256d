"""A run's first few conversations, at a cost that does not grow with the run."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow.parquet as pq

from simulator.commands.run.real_run import TRANSCRIPTS
from simulator.draws import STREAM_VERSION
from simulator.render.exhibits import model_colours
from simulator.render.formats import number
from simulator.render.table import Label, Table
from simulator.render.view import Conversation
from simulator.scenario import Scenario, load, to_dict
from simulator.simulation.recorder import Recorder
from simulator.simulation.replicate import EngineName, Simulation

_ROWS_READ = 20_000
_USERS_SIMULATED = 60
_MOST_TURNS, _MOST_CHARACTERS = 10, 200
_ENDINGS = {"leave": "leaves", "quit": "quits for good", "limit": "last turn", None: ""}


def conversations(folder: Path, manifest: Mapping[str, Any]) -> list[Conversation]:
    scenario = manifest["scenario"]
    if manifest["log"]:
        head = _head(folder)
        return _first_users(scenario, _with_text(folder, head) if "endpoints" in manifest else head)
    if manifest["agents"] or manifest["random_stream"] != STREAM_VERSION:
        return []
    return simulated(load(scenario), manifest["replicate"])


def simulated(
    scenario: Scenario, replicate: int = 0, engine: EngineName = "auto"
) -> list[Conversation]:
    """Every draw is a function of the user's number, so these are a run's own first users."""
    with TemporaryDirectory() as scratch:
        recorder = Recorder(Simulation(scenario, replicate, engine), Path(scratch))
        recorder.record_batch(range(min(_USERS_SIMULATED, scenario.design.users)))
        return _first_users(to_dict(scenario), _head(Path(scratch)))


def _first_users(scenario: Mapping[str, Any], head: list[dict[str, Any]]) -> list[Conversation]:
    colours = model_colours(scenario["analysis"]["control"], scenario["models"])
    short = scenario["design"]["turns"] * scenario["design"]["episodes"] <= _MOST_TURNS / 2
    each = 2 if short and len(colours) < 3 else 1
    users: dict[str, dict[int, list[dict[str, Any]]]] = {name: {} for name in colours}
    for row in head:
        own = users.get(row["model"])
        if own is not None and (row["user_id"] in own or len(own) < each):
            own.setdefault(row["user_id"], []).append(row)
    return [
        Conversation(f"User {user} ({rows[0]['segment']}) with {name}", colours[name], _turns(rows))
        for name, own in users.items()
        for user, rows in own.items()
    ]


def _head(folder: Path) -> list[dict[str, Any]]:
    first = min((folder / "turns").glob("*.parquet"))
    with first.open("rb") as file, pq.ParquetFile(file) as part:
        batch = next(part.iter_batches(_ROWS_READ), None)
        if batch is None:
            return []
        return batch.select([n for n in batch.schema.names if n != "timestamp"]).to_pylist()


def _with_text(folder: Path, head: list[dict[str, Any]]) -> list[dict[str, Any]]:
    with (folder / TRANSCRIPTS).open("rb") as file:
        wanted = [("part", "==", "live"), ("user_id", "<=", head[-1]["user_id"])]
        asked = pq.read_table(file, filters=wanted).to_pylist()
    said = {(own["user_id"], own["episode"], own["turn"], own["model"]): own for own in asked}
    for row in head:
        own = said.get(
            (row["user_id"], row["episode"], row["turn"], row.get("answered_by", row["model"])), {}
        )
        row |= {key: (own.get(key) or "")[:_MOST_CHARACTERS] for key in ("text", "reply")}
    return head


def _cell(value: float | str | None) -> str:
    return f"{value:.4g}" if isinstance(value, float) else value or ""


def _turns(rows: list[dict[str, Any]]) -> Table:
    several = rows[-1]["episode"] > 1
    keys = [*(["episode"] if several else []), "turn", "prompt", "response"]
    metrics = [
        k for k in rows[0] if k not in (*keys, "user_id", "model", "segment", "episode", "ending")
    ]
    cells = [
        [number(row[k]) if isinstance(row[k], float) else str(row[k]) for k in keys]
        + [_ENDINGS[row["ending"]], *(_cell(row[k]) for k in metrics)]
        for row in rows[:_MOST_TURNS]
    ]
    note = f"The first {_MOST_TURNS} turns." if len(rows) > _MOST_TURNS else ""
    return Table([Label(k) for k in (*keys, "then", *metrics)], cells, len(keys) + 1, note)
