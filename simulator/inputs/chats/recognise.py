"""Telling a chat export from a plain table."""

from simulator.inputs.chats import langfuse, messages, otlp
from simulator.inputs.chats.traces import read_traces
from simulator.inputs.chats.turns import Turns
from simulator.inputs.tables.columns import Columns
from simulator.inputs.tables.table import Table


def read_turns(table: Table, columns: Columns) -> Turns | None:
    """None for a plain table. Any table is plain that already has every column that is wanted."""
    wanted = [columns.prompt or columns.text or "prompt", *columns.named().values()]
    complete = all(map(table.find, [*wanted, *columns.other_metrics]))
    if not (
        complete and table.find(columns.model or "model") and table.find(columns.metric or "score")
    ):
        for tool in (otlp, langfuse):
            if tool.is_export(table):
                return read_traces(table.name, tool.read_export(table))
    header, first = messages.first_messages(table) or (None, [])
    scored_inside = not table.find("score") and any("score" in message for message in first)
    if header is None or (complete and not scored_inside):
        return None
    return messages.read_messages(table, header)
