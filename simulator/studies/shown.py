"""What every result offers in Python, beyond its fields."""

from typing import Any

from simulator.effects.results import plain


class Shown:
    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return plain(self)
