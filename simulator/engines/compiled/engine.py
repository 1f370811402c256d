"""Packs a scenario for the kernel, and unpacks what comes back."""

import numpy as np
from numpy.typing import NDArray

from simulator.draws import Purpose, Stream, beta_quantiles, choose_by_row, normals, uniform
from simulator.engines.batch import Batch, LinearBatch, Users
from simulator.engines.compiled import kernel
from simulator.logs.rows import Codes, Floats, Paths, Rows
from simulator.scenario.resolved import Beta, DiscreteScenario, LinearScenario
from simulator.scenario.tables import tabulate

COLUMNS = {
    "user": np.int64,
    "model": np.int8,
    "segment": np.int8,
    "episode": np.int16,
    "turn": np.int16,
    "prompt": np.int16,
    "response": np.int8,
    "ending": np.int8,
    "state": np.int8,
    "memory": np.int8,
}
_HIDDEN = ("state", "memory")
_GUIDE_ENTRIES = 1 << 20  # more would fall out of the processor's cache


def _wheel(table: Floats) -> kernel.Wheel:
    rows = np.ascontiguousarray(table.reshape(-1, table.shape[-1]))
    wanted = 0 if rows.shape[1] == 1 else max(8, (16 * rows.shape[1]).bit_length())
    return kernel.build_wheel(rows, min(wanted, (_GUIDE_ENTRIES // len(rows)).bit_length()))


def _key(stream: Stream) -> NDArray[np.uint32]:
    return np.array([*stream.key, stream.tag(Purpose(0)), stream.replicate], np.uint32)


def _people(users: range, model: Codes, segment: Codes, sensitivity: Floats) -> Users:
    numbers = np.arange(users.start, users.stop)
    return Users(numbers, model.astype(np.int8), segment.astype(np.int8), sensitivity)


def _distinct_rows(table: Floats) -> tuple[Floats, NDArray[np.int32]]:
    """Rules repeat a few distributions many times; keeping one of each keeps them in the cache."""
    seen: dict[bytes, int] = {}
    index = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in table], np.int32)
    return table[np.unique(index, return_index=True)[1]], index


class CompiledEngine:
    def __init__(self, scenario: DiscreteScenario, replicate: int = 0) -> None:
        self.scenario, self.replicate = scenario, replicate
        self.tables = tables = tabulate(scenario)
        self._key = _key(Stream(scenario.seed, replicate))
        self._entry = _wheel(tables.split), _wheel(tables.shares), _wheel(tables.first_state)
        reactions = tables.reaction.reshape(-1, tables.reaction.shape[-1])
        habits = tables.habit.reshape(-1, reactions.shape[1])
        moves, index = _distinct_rows(np.concatenate([reactions, habits]))
        self._rules = kernel.Dynamics(
            episodes=scenario.design.episodes,
            turns=scenario.design.turns,
            prompts=len(scenario.prompts),
            responses=len(scenario.responses),
            states=tables.drift.shape[-1],
            memories=tables.remember.shape[-1],
            quality=_wheel(tables.quality[:, :-1]),
            remember=_wheel(tables.remember),
            drift=_wheel(tables.drift),
            opening=_wheel(tables.opening),
            become=_wheel(tables.become),
            moves=_wheel(moves),
            reaction=np.where(reactions.any(1), index[: len(reactions)], -1).astype(np.int32),
            habit=index[len(reactions) :],
        )

    def __reduce__(self) -> tuple[type, tuple[DiscreteScenario, int]]:
        return type(self), (self.scenario, self.replicate)

    def _crowd(
        self, first: int, model: Codes, segment: Codes, state: Codes, words: NDArray[np.uint32]
    ) -> kernel.Crowd:
        levels = [group.sensitivity for group in self.scenario.users.values()]
        sensitivity = np.array([0.0 if isinstance(s, Beta) else s for s in levels], float)[segment]
        for index, level in enumerate(levels):
            if isinstance(level, Beta):
                members = np.flatnonzero(segment == index)
                sensitivity[members] = beta_quantiles(level.a, level.b, uniform(words[members]))
        voice = (model * len(levels) + segment) * self._rules.memories
        return kernel.Crowd(first, model, segment, voice, state, sensitivity)

    def _enrol(self, users: range) -> kernel.Crowd:
        enrolled = kernel.enrol(self._key, users.start, len(users), *self._entry)
        return self._crowd(users.start, *enrolled)

    def _tally(
        self, crowd: kernel.Crowd, wanted: set[str]
    ) -> tuple[NDArray[np.int64], dict[str, Codes]]:
        design, rules = self.scenario.design, self._rules
        arms = len(self.scenario.models), len(self.scenario.users)
        counts = np.zeros(
            (*arms, design.episodes, design.turns, rules.prompts, rules.responses), np.int64
        )
        room = len(crowd.model) * design.steps
        columns = {name: np.empty(room * (name in wanted), kind) for name, kind in COLUMNS.items()}
        flat = counts.reshape(*arms, -1)
        rows = kernel.tally(self._key, rules, crowd, flat, tuple(columns.values()))
        return counts, {name: columns[name][:rows] for name in wanted}

    def count(self, users: range) -> NDArray[np.int64]:
        """Turns by model, segment, episode, turn, prompt and response, without making rows."""
        return self._tally(self._enrol(users), set())[0]

    def simulate(self, users: range, hidden: bool = False) -> Batch:
        crowd = self._enrol(users)
        counts, columns = self._tally(crowd, set(COLUMNS) - set(() if hidden else _HIDDEN))
        state, memory = (columns.pop(name, None) for name in _HIDDEN)
        people = _people(users, crowd.model, crowd.segment, crowd.sensitivity)
        rows = Rows(scores=self.tables.values.take(columns["response"], axis=1), **columns)
        return Batch(people, rows, counts, state, memory)

    def square_sums(self, users: range, terms: list[Floats], centres: list[Floats]) -> list[Floats]:
        """For each model, Σ over users of (Σ over their rows of a term − its centre)².

        `terms` is by term, turn (or one for all turns), prompt and response. Each model's
        `centres` and result have one more entry than it has terms, for the number of rows.
        """
        widths = np.array([len(own) for own in terms])
        padded = -(-widths.max() // 4) * 4
        packed = np.zeros((len(terms), terms[0][0].size, padded))
        middle = np.zeros((len(terms), padded + 1))
        for model, width in enumerate(widths):
            packed[model, :, :width] = terms[model].reshape(width, -1).T
            middle[model, [*range(width), -1]] = centres[model]
        crowd = self._enrol(users)
        squares = kernel.square_sums(self._key, self._rules, crowd, packed, middle, widths)
        return [squares[model, [*range(width), -1]] for model, width in enumerate(widths)]

    def answer_offline(
        self, stream: Stream, model: int, persona: int | None, history: int, prompts: Codes
    ) -> Codes:
        items = np.arange(len(prompts))
        memory = np.zeros(len(items), np.int64)
        if persona is not None and self._rules.memories > 1:
            only = _wheel(np.eye(len(self.tables.split))[model])
            among = _wheel(np.eye(len(self.tables.shares))[persona])
            key = _key(stream)
            puppets = self._crowd(0, *kernel.enrol(key, 0, len(items), only, among, self._entry[2]))
            memory = kernel.last_memories(key, self._rules._replace(episodes=history), puppets)
        quality = self.tables.quality[model, -1 if persona is None else persona]
        rows = memory * self._rules.prompts + prompts
        draws = stream.uniforms(Purpose.ITEM, items)[1]
        return choose_by_row(quality.reshape(-1, self._rules.responses), rows, draws)


class CompiledLinearEngine:
    def __init__(self, scenario: LinearScenario, replicate: int = 0) -> None:
        self.scenario = scenario
        self._key = _key(Stream(scenario.seed, replicate))

    def simulate(self, users: range) -> LinearBatch:
        scenario, design = self.scenario, self.scenario.design
        split = _wheel(np.array([design.split[name] for name in scenario.models]))
        shares = _wheel(np.array([group.share for group in scenario.users.values()]))
        no_states = _wheel(np.ones((len(scenario.users), 1)))
        model, segment, *_ = kernel.enrol(
            self._key, users.start, len(users), split, shares, no_states
        )
        asking, answering = (
            np.array([(s.intercept, s.sensitivity, s.noise) for s in side.values()], float)[codes]
            for side, codes in ((scenario.users, segment), (scenario.models, model))
        )
        words = kernel.noise_words(
            self._key, users.start, len(users), design.episodes, design.turns
        )
        noise = np.ascontiguousarray(normals(np.moveaxis(words, 2, 0)))
        people = _people(users, model, segment, asking[:, 1])
        return LinearBatch(
            people,
            Paths(people.model, people.segment, *kernel.play_linear(asking, answering, noise)),
        )
