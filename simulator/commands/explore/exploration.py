"""What the explorer shows for some changes to a scenario. Nothing here knows of the page."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from simulator.commands.exact.command import exact
from simulator.commands.run.conversations import simulated
from simulator.messages import InputError
from simulator.render.page import live
from simulator.render.recipe import as_yaml
from simulator.render.view import View
from simulator.scenario import Draft, Scenario, Settings, to_dict
from simulator.scenario.paths import find
from simulator.scenario.shapes import Either, Number
from simulator.scenario.tree import Refusal, fetch
from simulator.truth import solving_seconds

Changes = Mapping[str, Any]  # by path

_MOST_SECONDS = 10
_MOST_AT_FIRST = 12
_MOST_EPISODES = 10  # no conversation is shown for longer
_CHARTS = ("effects", "bridge", "mix", "turns", "states")


@dataclass(frozen=True)
class Slider:
    """`value` is None where the scenario has no single number, as with a Beta."""

    path: str
    value: float | None
    low: float
    high: float
    step: float


@dataclass(frozen=True)
class Exploration:
    """`source` and `settings` are as the user gave them, and `draft` already has both."""

    draft: Draft
    source: str | None
    settings: Settings

    def scenario(self, changes: Changes) -> Scenario:
        scenario = self.draft.with_values(changes).resolve()
        if solving_seconds(scenario) > _MOST_SECONDS:
            raise InputError(
                f"{scenario.name}: this would take over {_MOST_SECONDS} seconds to solve. Use "
                "fewer turns or episodes, or `simulator exact`."
            )
        return scenario

    def sensitivities(self) -> list[str]:
        written, paths = to_dict(self.scenario({})), []
        for side in ("users", "models"):
            for name, own in written[side].items():
                states = {f".states.{k}": state for k, state in own.get("states", {}).items()}
                owners = ({"": own} | states).items()
                paths += [f"{side}.{name}{k}.sensitivity" for k, o in owners if "sensitivity" in o]
        return paths[:_MOST_AT_FIRST]

    def slider(self, path: str, changes: Changes) -> Slider:
        written = to_dict(self.scenario(changes))
        try:
            target, *_ = find(written, path)
        except Refusal as refusal:
            raise InputError(f"{path}: {refusal.cause}") from None
        shape = target.shape.usual if isinstance(target.shape, Either) else target.shape
        if not isinstance(shape, Number):
            raise InputError(f"{path} is not a number. Give a path to one, such as design.turns.")
        value = fetch(written, target.place)
        value = value if isinstance(value, int | float) else None
        reach = max(4 * abs(value or 0), 10 if shape.whole else 2)
        low, high = max(shape.low, -reach), min(shape.high, reach)
        return Slider(path, value, low, high, 1 if shape.whole else 0.001)

    def words(self, changes: Changes) -> tuple[str, View]:
        """The words, which are quick to write, and the view whose charts `charts` draws."""
        view = exact(self.scenario(changes))._view_()
        return live(replace(view, findings=view.findings[:2], exhibits=tuple)), view

    def charts(self, view: View) -> list[View]:
        """A view for each chart, so that each can be shown as soon as it is drawn."""
        exhibits = {exhibit.name: exhibit for exhibit in view.exhibits()}
        if "mix" in exhibits:  # its first panels are enough to follow the mix by turn
            exhibits["mix"] = replace(exhibits["mix"], panels=exhibits["mix"].panels[::2])
            exhibits.pop("turns", None)
        chosen = (exhibits[name] for name in _CHARTS if name in exhibits)
        return [View(summary=(), exhibits=partial(list, [own])) for own in chosen]

    def conversations(self, changes: Changes) -> str:
        scenario = self.scenario(changes)
        design = replace(scenario.design, episodes=min(scenario.design.episodes, _MOST_EPISODES))
        # A few users are not worth waiting for the compiler.
        found = simulated(replace(scenario, design=design), engine="mesa")
        return live(View(summary=(), conversations=lambda: found))

    def saved(self, changes: Changes) -> str:
        return as_yaml(to_dict(self.scenario(changes)))

    def command(self, changes: Changes) -> str:
        """What was given as Python objects is only in the saved file."""
        given = [self.settings] if isinstance(self.settings, str) else self.settings
        if self.source is None or (given and isinstance(given, Mapping)):
            return "simulator exact scenario.yaml"
        settings = [*given, *(f"{path}={value}" for path, value in changes.items())]
        flags = (word for setting in settings for word in ("--set", str(setting)))
        return shlex.join(["simulator", "exact", self.source, *flags])
