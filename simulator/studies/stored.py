"""A finished run's summary, read back from its folder."""

import json
from pathlib import Path

from simulator.effects.restore import restore
from simulator.messages import InputError
from simulator.summaries.run import RunSummary


def read_summary(folder: Path) -> RunSummary:
    path = folder / "summary.json"
    try:
        return restore(RunSummary, json.loads(path.read_text(encoding="utf-8")))
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: it is damaged ({error}). Repeat the run to repair it.") from None
