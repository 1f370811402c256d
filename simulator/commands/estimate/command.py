"""`estimate`: the effects in a user's own A/B log, and why they differ from a benchmark's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

from simulator.commands.estimate.from_text import estimate_from_text
from simulator.commands.estimate.guardrails import name_guardrails, read_guardrails
from simulator.commands.estimate.offline_scores import with_bridges, with_own_benchmarks
from simulator.commands.estimate.plan import Directions, check_probe, design_behind, plan
from simulator.commands.run.result import RunSummary
from simulator.effects.decision import TURNS, decide
from simulator.effects.describe import Question
from simulator.effects.results import BurnIn, Result
from simulator.effects.verdicts import with_peeking
from simulator.estimation.estimate import estimate_rows
from simulator.estimation.linear import Regressions, estimate_linear
from simulator.estimation.passes import add_up
from simulator.inputs.choices import (
    OfflineSource,
    choose_control,
    choose_labeller,
    choose_weighting,
    intended_split,
    refuse_unused,
)
from simulator.inputs.logs.linear_run import read_paths
from simulator.inputs.logs.origins import enclosing_manifest
from simulator.inputs.logs.reader import open_log
from simulator.inputs.tables.columns import Columns, as_list
from simulator.inputs.tables.table import Source, existing_path
from simulator.measures import Weighting, WeightingName
from simulator.messages import InputError, counted, listing
from simulator.parallel.workers import count_workers, local_map
from simulator.render.effects.view import Effects
from simulator.store.folders import read_manifest
from simulator.store.summaries import read_summary
from simulator.user_files import PathName

# More threads than this mostly wait for the GIL, while each holds a batch in memory.
_MOST_THREADS = 4


def estimate(
    log: Source,
    *,
    control: str | None = None,
    weighting: WeightingName | None = None,
    burn_in: int = 0,
    burn_in_unit: Literal["turns", "episodes"] = "turns",
    split: str | Mapping[str, float] | None = None,
    guardrail: str | Sequence[str] | Mapping[str, str | float] | None = None,
    covariate: str | Sequence[str] | None = None,
    sequential: int | None = None,
    judge: str | None = None,
    scored_at_random: bool = False,
    only: str | Sequence[str] | None = None,
    shadow: str | None = None,
    answered_by: str | None = None,
    probe: float | None = None,
    user: str | None = None,
    model: str | None = None,
    episode: str | None = None,
    turn: str | None = None,
    time: str | None = None,
    prompt: str | None = None,
    text: str | None = None,
    types: PathName | None = None,
    embedder: PathName | None = None,
    sample: float | None = None,
    examples: bool = False,
    metric: str | Sequence[str] | None = None,
    by: str | None = None,
    lower_is_better: str | Sequence[str] | None = None,
    higher_is_better: str | Sequence[str] | None = None,
    missing: Sequence[str] = (),
    map: str | Mapping[str, float] | None = None,
    drop_duplicates: bool = False,
    encoding: str | None = None,
    assignments: Source | None = None,
    experiment: str | None = None,
    scores: Source | Sequence[Source] | None = None,
    scores_model: str | None = None,
    scores_prompt: str | None = None,
    scores_metric: str | None = None,
    scores_item: str | None = None,
    benchmark: str | None = None,
) -> Effects:
    """Say whether to ship each model in an A/B log, and split its effect into its two causes.

    Args:
        log: A file, a folder of files, a run's folder, or a polars, pandas or Arrow frame.
        control: The model that the others are compared with. By default, a run's own control, or
            the model called `control` or `baseline`.
        weighting: What counts once in a mean: each prompt (`pooled`, the default), each turn
            number (`turn`) or each user (`user`).
        burn_in: How many first turns or episodes to leave out.
        burn_in_unit: Whether `burn_in` counts `turns` or `episodes`.
        split: The intended share of users for each model, which the log is checked against:
            `"equal"`, `"a=90,b=10"` or a dict.
        guardrail: For some columns, the most that each may get worse: `"latency=5%"`, a list of
            those, or a dict. `turns` names turns per user.
        covariate: Columns that were measured before the test, which narrow the intervals.
        sequential: The planned number of users, for intervals that hold however often one looks.
        judge: A column with a cheap score on every row, which the first `metric` corrects from
            the random sample of rows that have it.
        scored_at_random: Whether the rows that have a score were chosen at random.
        only: The models to keep.
        shadow: The column with the score of a treatment's unseen answer to the control's prompt.
        answered_by: The column that says which model answered, in an arm with probes. By default
            `answered_by`.
        probe: The chance that a treatment answers one of the control's turns.
        user: The column that says who asked. By default `user_id`.
        model: The column of arms. By default `model`.
        episode: The column of conversations. By default `episode`, if there is one.
        turn: The column of turn numbers. By default `turn`, if there is one.
        time: The column of times, which orders rows that have no turn. By default `timestamp`.
        prompt: The column of prompt types. By default `prompt`.
        text: A column of prompts as users wrote them, from which types are found.
        types: A file of your own types or of saved ones, into which `text` is sorted.
        embedder: The ONNX model that embeds `text`, as in `label`. The default is for English.
        sample: The share of users whose rows are read, so that there is less `text` to embed.
        examples: Whether the result, and so its report, quotes a few prompts of each type.
        metric: The column of scores, or several with the primary first. By default `score`, or
            the only numeric column.
        by: A column for each of whose values results are also given.
        lower_is_better: The columns in which lower scores are better.
        higher_is_better: Those in which higher ones are, though they are named like a cost.
        missing: Further markers of a missing score, such as `"-1"`.
        map: The numbers that words in a column of scores stand for: `"good=1,bad=0"` or a dict.
        drop_duplicates: Whether to keep only one of each set of duplicate rows.
        encoding: The encoding of every text file that is read, such as `"cp1251"`. By default,
            UTF-8, UTF-16, UTF-32 and Windows-1252 are told apart.
        assignments: A table of who got which model, when `log` holds only events.
        experiment: Which experiment in `assignments` to use.
        scores: Offline results, as a table, an evaluation tool's output or a list of those. Each
            comparison then has a bridge from the benchmark's effect to the A/B test's.
        scores_model: The column of models in `scores`. By default `model`.
        scores_prompt: The column of prompt types in `scores`. By default as `prompt`.
        scores_metric: The column of scores in `scores`. By default as `metric`.
        scores_item: The column of items in `scores`, which pairs the models' results.
        benchmark: Which benchmark in `scores` to use, if there are several.

    Example:
        >>> import polars as pl, simulator
        >>> log = pl.DataFrame({
        ...     "user_id": [1, 2, 3, 4],
        ...     "model": ["old", "old", "new", "new"],
        ...     "prompt": ["easy", "hard", "easy", "hard"],
        ...     "score": [1, 0, 1, 1],
        ... })
        >>> simulator.estimate(log, control="old").comparisons["new"].induced.value
        0.5
    """
    guardrails, run = read_guardrails(guardrail), _run_behind(log)
    design = design_behind(log)
    probe = design.get("probe") if probe is None else probe
    check_probe(probe, answered_by)
    metric, *other_metrics = list[str | None](dict.fromkeys(as_list(metric))) or [None]
    answered_by = answered_by or ("answered_by" if probe else None)
    other_metrics += [name for name in guardrails if name not in (metric, *other_metrics, TURNS)]
    if shadow is None and "shadow" in design and not judge:
        shadow = f"shadow_{metric or design['metric']}"
    columns = Columns.among(locals() | {"covariates": covariate})
    offline_source = OfflineSource.among(locals())
    labeller = choose_labeller(locals(), fine=True)
    if text is None:
        refuse_unused("--text", examples=examples)
    if sequential is not None and not (isinstance(sequential, Integral) and sequential > 0):
        raise InputError(f"--sequential is {sequential!r}. Give the planned number of users.")
    if (
        not isinstance(burn_in, Integral)
        or burn_in < 0
        or burn_in_unit not in ("turns", "episodes")
    ):
        raise InputError(
            f"--burn-in is {burn_in!r} {burn_in_unit}. Give a whole number of turns or episodes."
        )
    skipped = BurnIn(**{burn_in_unit: int(burn_in)}) if burn_in else None
    directions = Directions(as_list(lower_is_better), as_list(higher_is_better))
    if run and run[1]["scenario"].get("kind") == "linear":
        plain = Columns(metric=metric and "response", by=by and "segment")
        if columns != plain or any(
            given is not None for given in (scores, assignments, experiment, only, guardrail)
        ):
            raise InputError(f"{log}: a linear run takes no --scores and no column flags.")
        path = existing_path(log)
        if path is None or path.resolve() not in (run[0].resolve(), run[0].resolve() / "turns"):
            raise InputError(f"{log}: a linear run is read whole. Give its folder, {run[0]}.")
        result = _linear(*run, control, weighting, skipped, split, directions)
        return Effects(**vars(decide(_allow_peeking(result, sequential))))

    with open_log(
        log,
        columns,
        assignments=assignments,
        experiment=experiment,
        only=as_list(only),
        untyped=scores is None,
        labeller=labeller,
    ) as opened:
        study, batches, notices = plan(
            opened, columns, directions, control, weighting, probe or 0.0
        )
        _check_burn_in(opened.name, skipped, study.labels.turns, study.labels.episodes)
        intended = opened.split if split is None else intended_split(split, study.labels.models)
        study = replace(study, burn_in=skipped, split=intended)
        offline = offline_source.read(columns, labeller) if offline_source else None
        with local_map(min(count_workers(None), _MOST_THREADS)) as mapped:
            analyse = partial(estimate_from_text, labeller, examples) if labeller else estimate_rows
            result, evidence = analyse(lambda f: mapped(f, batches()), study)
    if not result.comparisons:
        unscored = [name for name in opened.labels.models if name not in result.models]
        after = " after the burn-in" if skipped else ""
        raise InputError(
            f"{opened.name}: no row of {listing(unscored)} has a score{after}, so there is nothing "
            "to compare. Check --metric, --missing and --burn-in."
        )
    result = replace(result, warnings=[*opened.notices, *notices, *result.warnings])
    if offline is not None:
        result = with_bridges(result, evidence, offline, benchmark or "offline")
    elif run:
        result = with_own_benchmarks(result, read_summary(run[0], RunSummary).estimate)
    guardrails = name_guardrails(guardrails, result, opened.name)
    result = _allow_peeking(result, sequential)
    return Effects(**vars(decide(result, guardrails, scored_at_random=scored_at_random)))


def _allow_peeking(result: Result, planned: int | None) -> Result:
    users = sum(model.users for model in result.models.values())
    return with_peeking(result, users / planned) if planned else result


def _run_behind(log: Source) -> tuple[Path, dict[str, Any]] | None:
    ours = enclosing_manifest(log)
    return (ours[0], read_manifest(ours[0], "run")) if ours and ours[1]["kind"] == "run" else None


def _check_burn_in(where: object, burn_in: BurnIn | None, turns: int, episodes: int) -> None:
    if burn_in and (burn_in.turns >= turns or burn_in.episodes >= episodes):
        raise InputError(
            f"{where}: the burn-in would leave nothing, since users have at most "
            f"{counted(episodes, 'episode')} of {counted(turns, 'turn')}. Lower --burn-in, or "
            "check --burn-in-unit, --episode and --turn."
        )


def _linear(
    folder: Path,
    manifest: Mapping[str, Any],
    control: str | None,
    weighting: str | None,
    burn_in: BurnIn | None,
    split: str | Mapping[str, float] | None,
    directions: Directions,
) -> Result:
    scenario = manifest["scenario"]
    models, design, analysis = tuple(scenario["models"]), scenario["design"], scenario["analysis"]
    _check_burn_in(folder, burn_in, design["turns"], design["episodes"])
    base = models.index(choose_control(str(folder), models, control, analysis["control"]))
    chosen = Weighting(choose_weighting(weighting, analysis["weighting"]))
    declared = scenario.get("metrics", {}).get("response", {}).get("better", "higher")
    (metric,), _ = directions.of(["response"], {"response": declared})
    question = Question(metric, chosen, base, models)
    segments = tuple(scenario["users"])
    intended = design["split"] if split is None else intended_split(split, models)
    sizes, batches = (len(models), len(segments)), read_paths(folder, manifest)
    (regressions,) = add_up([Regressions.of(own, *sizes, burn_in or BurnIn())] for own in batches)
    return estimate_linear(regressions, question, segments, burn_in, split=intended)
