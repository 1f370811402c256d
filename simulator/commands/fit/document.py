"""The fitted scenario as commented YAML."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from simulator.commands.fit.candidates import OfflineResults
from simulator.commands.fit.estimates import (
    SHRINKAGE,
    THIN,
    Answers,
    Behaviour,
    observed_moves,
    response_means,
)
from simulator.commands.fit.names import Names, escaped, quoted, unused_name
from simulator.commands.fit.transitions import Tally
from simulator.effects.split import ratio
from simulator.measures import Better, WeightingName
from simulator.rows import Floats
from simulator.scenario import FORMAT, LEAVE, QUIT, limits

UNIDENTIFIED = (
    "Sensitivity and reactions cannot be identified apart: a few users who react strongly leave "
    "the same counts as many who react mildly. The fit sets sensitivity to 1, so a sweep from 0 "
    "to 1 runs from users who ignore answers to users as observed."
)
_UNITS = 10**6  # probabilities have six decimals


@dataclass(frozen=True)
class Fitted:
    """All that the file says. `models` has the logged models, then the candidates."""

    source: str
    names: Names
    tally: Tally
    users: Behaviour
    models: Answers
    offline: OfflineResults | None
    control: int
    weighting: WeightingName
    corrected: bool
    better: Better
    turns: int
    episodes: int

    def mean_scores(self) -> dict[str, float]:
        """Of each response: in the log, or else in the candidates that give it."""
        given, in_log = self.models.quality.sum((0, 1)), self.tally.scored.total().sum((0, 1))
        offline = ratio((self.models.quality * self.models.values).sum((0, 1)), given)
        means = np.where((in_log == 0) & (given > 0), offline, response_means(self.tally))
        return dict(zip(self.names.responses, means.tolist(), strict=True))


@dataclass(frozen=True)
class _Written:
    """The file's responses: each fitted one, or a pair where its score varies."""

    scores: dict[str, float]
    names: list[list[str]]  # by fitted response
    quality: Floats  # in millionths, by model, prompt and written response


def _millionths(shares: Floats) -> Floats:
    """Rounded so that each distribution still sums to 1 exactly."""
    units = np.rint(shares * _UNITS)
    largest = units.argmax(-1)[..., None]
    rest = units.sum(-1, keepdims=True) - np.take_along_axis(units, largest, -1)
    np.put_along_axis(units, largest, _UNITS - rest, -1)
    return units


def _chance(units: float) -> str:
    return f"{units / _UNITS:.6f}".rstrip("0").rstrip(".")


def _distribution(names: Sequence[str], units: Floats) -> str:
    entries = (f"{quoted(names[i])}: {_chance(units[i])}" for i in np.flatnonzero(units).tolist())
    return "{" + ", ".join(entries) + "}"


def _comment(text: str, indent: str = "") -> list[str]:
    prefix = f"{indent}# "
    return textwrap.wrap(escaped(text), 100, initial_indent=prefix, subsequent_indent=prefix)


def _two_scores(fitted: Fitted, response: int) -> tuple[float, float]:
    """Two scores that can give the response's variance, and its mean in every cell."""
    tally = fitted.tally
    given = fitted.models.values[..., response][fitted.models.quality[..., response] > 1e-7]
    lowest, highest = tally.lowest[response], tally.highest[response]
    mean = response_means(tally)[response]
    ends = [*given] or [mean]
    if highest > lowest:
        rows = tally.scored.total()[..., response].sum()
        variance = tally.squares[response] / rows - (mean - tally.survey.lowest) ** 2
        if variance > 0 and lowest < mean < highest:
            up = np.clip(np.sqrt(variance), variance / (mean - lowest), highest - mean)
            ends += [mean - variance / up, mean + up]
    return float(f"{min(ends):.10g}"), float(f"{max(ends):.10g}")


def _responses(fitted: Fitted) -> _Written:
    scores, names, columns = {}, [], []
    span = fitted.tally.survey.highest - fitted.tally.survey.lowest
    for response, name in enumerate(fitted.names.responses):
        low, high = _two_scores(fitted, response)
        chance = fitted.models.quality[..., response]
        if high - low <= 1e-7 * span:
            names.append([name])
            scores[name] = low
            columns.append(chance)
            continue
        taken = {*fitted.names.responses, *scores}
        names.append([unused_name(name, end, taken) for end in ("low", "high")])
        scores |= dict(zip(names[-1], (low, high), strict=True))
        upper = np.clip((fitted.models.values[..., response] - low) / (high - low), 0, 1)
        columns += [chance * (1 - upper), chance * upper]
    return _Written(scores, names, _millionths(np.stack(columns, axis=-1)))


def scenario_text(fitted: Fitted) -> str:
    names, survey, written = fitted.names, fitted.tally.survey, _responses(fitted)
    about = f"Fitted to {survey.turns.sum():,} rows of {survey.users:,} users."
    metric = quoted(names.metric)
    lines = [
        *_comment(f"Written by `simulator fit` from {fitted.source}."),
        f"format: {FORMAT}",
        f"description: {quoted(about)}",
        "",
        "design:",
        f"  users: {max(survey.users, 2)}",
        f"  turns: {fitted.turns}",
        f"  episodes: {fitted.episodes}",
        "",
        "analysis:",
        f"  metric: {metric}",
        f"  weighting: {fitted.weighting}",
        f"  control: {quoted(names.models[fitted.control])}",
        "",
        *_direction(metric, fitted.better),
        f"prompts: [{', '.join(map(quoted, names.prompts))}]",
        "",
    ]
    if len(written.scores) > len(written.names):
        lines += _comment(
            "A response whose score varies is written as a low and a high one, in proportions "
            "that keep each model's mean on each prompt type. Users react alike to both."
        )
    lines += [
        "responses:",
        *(f"  {quoted(name)}: {{{metric}: {v:.10g}}}" for name, v in written.scores.items()),
        "",
        *_models(fitted, written),
        "",
        *_users(fitted, written),
        *_benchmark(fitted),
    ]
    return "\n".join(lines) + "\n"


def _direction(metric: str, better: Better) -> list[str]:
    lines = ["metrics:", f"  {metric}: {{better: lower}}"]
    if better == "unknown":
        advice = "Higher counts as better. If lower is, remove the # from the next two lines."
        return [*(f"# {line}" for line in (advice, *lines)), ""]
    return [*lines, ""] if better == "lower" else []


def _models(fitted: Fitted, written: _Written) -> Iterator[str]:
    names, counts, noun = fitted.names, fitted.tally.answers.total().sum(-1), "rows"
    yield "models:"
    for model, name in enumerate(names.models):
        if model == len(fitted.tally.models):
            assert fitted.offline is not None
            counts, noun = np.vstack([counts, fitted.offline.items]), "offline scores"
            corrected = (
                ", corrected by the control's gap to its live ones" if fitted.corrected else ""
            )
            yield f"  # From here on, quality comes from offline results{corrected}."
        yield f"  {quoted(name)}:"
        yield "    quality:"
        for prompt, label in enumerate(names.prompts):
            quality = _distribution(list(written.scores), written.quality[model, prompt])
            count = counts[model, prompt]
            basis = f"{noun}: {count:,.0f}" + ("" if count else "; copied from another model")
            yield f"      {quoted(label)}: {quality}  # {basis}"


def _users(fitted: Fitted, written: _Written) -> Iterator[str]:
    names, users, tally = fitted.names, fitted.users, fitted.tally
    moves, counts = (*names.prompts, LEAVE, QUIT), observed_moves(tally)
    informed = tally.moves.total().sum(-1)
    shares, habit, reaction = map(_millionths, (users.shares, users.habit, users.reaction))
    given = dict(zip(written.scores, written.quality.sum(0).T, strict=True))
    yield from _comment(
        f"{UNIDENTIFIED} `habit` is what follows a prompt whatever the response. Each reaction is "
        f"shrunk toward it by {SHRINKAGE} further moves; one with under {THIN} of its own is thin."
    )
    yield "users:"
    for segment, name in enumerate(names.segments):
        opening = _distribution(names.prompts, _millionths(users.opening[segment]))
        yield f"  {quoted(name)}:"
        yield f"    share: {_chance(shares[segment])}  # users: {tally.users.total()[segment]:,.0f}"
        yield "    sensitivity: 1"
        yield f"    opening: {opening}  # episodes: {tally.openings.total()[segment].sum():,.0f}"
        yield "    habit:"
        rules = []
        for prompt, label in enumerate(map(quoted, names.prompts)):
            at = segment, prompt
            yield f"      - when: {{prompt: {label}}}  # {_basis(counts[at].sum())}"
            yield f"        next: {_distribution(moves, habit[at])}"
            for response, own in enumerate(written.names):
                if informed[at][response] and any(given[kind][prompt] for kind in own):
                    kinds = ", ".join(map(quoted, own))
                    when = f"prompt: {label}, response: {f'[{kinds}]' if len(own) > 1 else kinds}"
                    rules.append(f"      - when: {{{when}}}  # {_basis(counts[at][response])}")
                    rules.append(f"        next: {_distribution(moves, reaction[at][response])}")
        if rules:
            yield "    reactions:  # where none is listed, the log has none, and the habit applies"
            yield from rules


def _basis(moves: float) -> str:
    if not moves:
        return "moves: 0; the next prompt was never seen"
    return f"moves: {moves:,.0f}" + ("; thin" if moves < THIN else "")


def _benchmark(fitted: Fitted) -> Iterator[str]:
    if fitted.offline is None or not (items := fitted.offline.items[0]).max() > 1:
        return
    mix = _millionths(ratio(items, items.sum()))
    yield ""
    yield "benchmarks:"
    yield "  offline:  # its mix and size; a run scores it by the qualities above"
    yield f"    mix: {_distribution(fitted.names.prompts, mix)}"
    yield f"    size: {min(round(items.sum()), limits.BENCHMARK_SIZE)}"
