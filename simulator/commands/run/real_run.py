"""What a run with real models adds: its calls, their transcripts, and what is said of them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from simulator.commands.run.result import Calls
from simulator.notices import Notice, Warn
from simulator.store.folders import atomic

if TYPE_CHECKING:
    from simulator.simulation.real.engine import Exchange, Session
    from simulator.simulation.real.models import RealModels

TRANSCRIPTS = "transcripts.parquet"
_THREADS = 4
_NUMBERS = ("user_id", "episode", "turn", "input_tokens", "output_tokens")
_COLUMNS = (
    *("part", "persona", "user_id", "episode", "turn", "model", "prompt", "text", "answer"),
    *("reply", "input_tokens", "output_tokens", "cut_short", "error", "response"),
)


@contextmanager
def session_in(folder: Path, models: "RealModels", workers: int | None) -> Iterator["Session"]:
    from simulator.simulation.real.calls import calling
    from simulator.simulation.real.engine import Session

    with calling(folder, models.budget()) as caller:
        yield Session(models, caller, workers or _THREADS)


def write_transcripts(folder: Path, exchanges: Sequence["Exchange"]) -> None:
    import polars as pl

    rows = [(*e.place, e.model, e.prompt, *e.task, *e.reply, e.response) for e in exchanges]
    schema: dict[str, type[pl.DataType]] = {
        name: pl.Int64 if name in _NUMBERS else pl.String for name in _COLUMNS
    }
    schema["cut_short"] = pl.Boolean
    table = pl.DataFrame(rows, schema, orient="row").sort(_COLUMNS[:6])
    with atomic(folder / TRANSCRIPTS) as partial, partial.open("wb") as file:
        table.write_parquet(file)


def count_calls(session: "Session") -> dict[str, Calls]:
    asked = session.exchanges
    replies = {k: [e.reply for e in asked if e.model == k] for k in session.models.endpoints}
    if judge := session.models.judge:
        replies[judge.model] = [e.judged for e in asked if e.judged]
    return {
        name: Calls(
            calls=len(own),
            failed=sum(reply.error is not None for reply in own),
            cut_short=sum(reply.cut_short for reply in own),
            input_tokens=sum(reply.input_tokens for reply in own),
            output_tokens=sum(reply.output_tokens for reply in own),
        )
        for name, own in replies.items()
    }


def failures(calls: Mapping[str, Calls]) -> Iterator[Notice]:
    def listed(counts: Mapping[str, int]) -> str:
        return ", ".join(f"{n:,} of {calls[name].calls:,} for {name}" for name, n in counts.items())

    if failed := {name: own.failed for name, own in calls.items() if own.failed}:
        yield Warn.failed_calls(
            f"Calls failed: {listed(failed)}. They have no score, which biases the effects if "
            f"failing depends on the prompt. {TRANSCRIPTS} has each cause. Repeat the command to "
            "try them again.",
            failed,
        )
    if cut := {name: own.cut_short for name, own in calls.items() if own.cut_short}:
        yield Warn.replies_cut_short(
            f"Replies reached the limit on tokens: {listed(cut)}. They were graded as they stood, "
            "which counts against a wordier model. Raise --option '*.max_tokens=N'.",
            cut,
        )
