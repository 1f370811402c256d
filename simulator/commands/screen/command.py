"""`screen`: before deploying a candidate, whether its offline result can be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from simulator.commands.screen.live_mix import mix_of_log
from simulator.commands.screen.result import Screening
from simulator.commands.screen.screening import Mix, screen_pair
from simulator.commands.screen.view import ScreenResult
from simulator.estimation.paired_scores import PairedScores, pair_scores
from simulator.inputs.choices import (
    OfflineSource,
    choose_control,
    choose_labeller,
    choose_weighting,
    refuse_unused,
    spelt_differently,
)
from simulator.inputs.direction import choose_direction
from simulator.inputs.evals.scores import Scores, read_shares
from simulator.inputs.logs.reader import open_log
from simulator.inputs.tables.columns import Columns, as_list
from simulator.inputs.tables.table import Source
from simulator.measures import Weighting
from simulator.messages import InputError, listing
from simulator.notices import Notice, Warn
from simulator.scenario import DiscreteScenario, ScenarioSource, Settings, load
from simulator.scenario.arrays import tabulate
from simulator.store.summaries import repeated_run
from simulator.truth import solve
from simulator.user_files import PathName


def screen(
    scenario: ScenarioSource | None = None,
    *,
    set: Settings = (),
    mix: Source | Mapping[str, float] | None = None,
    scores: Source | Sequence[Source] | None = None,
    control: str | None = None,
    shift: float | None = None,
    weighting: Literal["pooled", "turn"] | None = None,
    user: str | None = None,
    model: str | None = None,
    episode: str | None = None,
    turn: str | None = None,
    time: str | None = None,
    prompt: str | Sequence[str] | None = None,
    text: str | None = None,
    types: PathName | None = None,
    embedder: PathName | None = None,
    sample: float | None = None,
    metric: str | None = None,
    share: str | None = None,
    lower_is_better: str | Sequence[str] | None = None,
    higher_is_better: str | Sequence[str] | None = None,
    missing: Sequence[str] = (),
    map: str | Mapping[str, float] | None = None,
    drop_duplicates: bool = False,
    encoding: str | None = None,
    assignments: Source | None = None,
    experiment: str | None = None,
    scores_model: str | None = None,
    scores_prompt: str | Sequence[str] | None = None,
    scores_metric: str | None = None,
    scores_item: str | None = None,
    benchmark: str | None = None,
) -> ScreenResult:
    """Say whether a live test must agree with offline scores, if the mix moves by up to `shift`.

    Give a `scenario`, or both `mix` and `scores`.

    Args:
        scenario: A scenario file, a shipped scenario's name, a run's folder or a dict.
        set: Changes to the scenario, by path.
        mix: The control's live prompts: a log, a table of `prompt` and `share`, or a dict.
        scores: Both models' offline results, as a table, an evaluation tool's output or a list
            of those.
        control: The model that the others are compared with.
        shift: The largest shift in the mix to assume, as a total variation distance from 0 to 1.
        weighting: What counts once in the mix: each prompt (`pooled`) or turn number (`turn`).
        prompt: The column of prompt types. Several are screened from coarse to fine.
        text, types, embedder, sample: How to sort raw prompts into `types`, as in `estimate`.
        share: The column of shares or counts in a table of the mix. By default `share`.
        lower_is_better, higher_is_better: The metric's name, to give its direction. By default,
            that is as the scores or the scenario declare.
        user, model, episode, turn, time, metric, missing, map, drop_duplicates, encoding,
            assignments, experiment: How to read `mix`, as in `estimate`.
        scores_model, scores_prompt, scores_metric, scores_item, benchmark: How to read `scores`,
            as in `estimate`. Give one `scores_prompt` for each `prompt`.

    Example:
        >>> import polars as pl, simulator
        >>> scores = pl.DataFrame({
        ...     "model": ["old", "old", "new", "new"],
        ...     "prompt": ["easy", "hard", "easy", "hard"],
        ...     "score": [0.8, 0.2, 0.9, 0.3],
        ... })
        >>> result = simulator.screen(mix={"easy": 0.7, "hard": 0.3}, scores=scores, control="old")
        >>> round(result.comparisons["new"].performance.value, 3)
        0.1
    """
    # There may be several columns of prompt types, and the log is read once for each.
    columns = Columns.among(locals() | {"prompt": None})
    offline_source = OfflineSource.among(locals())
    labeller = choose_labeller(locals())
    if shift is not None and not 0 <= shift <= 1:
        raise InputError(f"--shift is {shift}. Give a total variation distance from 0 to 1.")
    if not Weighting(choose_weighting(weighting)).splits:
        raise InputError("--weighting user gives no mix. Use pooled or turn.")
    if scenario is not None and mix is None and scores is None:
        refuse_unused("--mix", **vars(columns) | {"prompt": prompt}, share=share)
        refuse_unused("--mix", assignments=assignments, experiment=experiment)
        flags = lower_is_better, higher_is_better
        return _screen_scenario(scenario, set, control, weighting, shift, flags)
    if scenario is not None or mix is None or offline_source is None or set:
        raise InputError("Give either a SCENARIO (with any --set), or both --mix and --scores.")

    prompts, theirs = as_list(prompt), offline_source.prompts
    if theirs and len(theirs) != max(len(prompts), 1):
        raise InputError("Give one --scores-prompt for each --prompt, in the same order.")
    offline = offline_source.read(columns, labeller, prompts)
    models = offline.frame["model"].unique(maintain_order=True).to_list()
    if len(models) < 2:
        raise InputError(
            f"{offline.name}: it scores only {listing(models)}. Give both models' scores."
        )
    headers = prompts or ("prompt",)
    if isinstance(mix, Mapping):
        mix = pl.DataFrame({headers[0]: list(mix), "share": list(mix.values())}, strict=False)

    table, mixes = read_shares(mix, prompts, share, encoding), {}
    names = [offline.metric, *as_list(columns.metric)]
    better, notices = choose_direction(names, offline.better, lower_is_better, higher_is_better)
    notices += [*offline.notices, *(table.notices if table else ())]
    for index, column in enumerate(headers):
        if table is not None:
            control = choose_control(offline.name, models, control)
            shares = table.frame.group_by(f"prompt_{index}", maintain_order=True).agg(
                pl.sum("share")
            )
            live = Mix(dict(shares.rows()))
        else:
            own = replace(columns, prompt=column if prompts else None)
            with open_log(
                mix,
                own,
                assignments=assignments,
                experiment=experiment,
                scored=False,
                labeller=labeller,
            ) as log:
                only = log.labels.models[0] if len(log.labels.models) == 1 else None
                recorded = log.control or (only if only in models else None)
                control = choose_control(offline.name, models, control, recorded)
                live = mix_of_log(log, control, models, weighting)
            notices += log.notices
        mixes[index] = live
        notices += spelt_differently(live.shares, offline, index)

    assert control is not None
    coarse_first = sorted(mixes, key=lambda index: offline.frame[f"prompt_{index}"].n_unique())
    ordered: dict[str, dict[str, Screening]] = {}
    for index in coarse_first:
        level = ordered[headers[index]] = {}
        for name in (model for model in models if model != control):
            paired = _paired(offline, index, coarse_first[-1], mixes, control, name)
            level[name] = screen_pair(mixes[index], paired, shift)
            notices += [*paired.cautions(name), *_uncovered(level[name], control, name)]
    finest, warnings = list(ordered.values())[-1], list(dict.fromkeys(notices))
    return ScreenResult(
        control, shift, finest, ordered if len(ordered) > 1 else {}, warnings, better
    )


def _paired(
    offline: Scores, index: int, finest: int, mixes: Mapping[int, Mix], control: str, name: str
) -> PairedScores:
    """Scores for one column's types. Merging the finest keeps the performance effect the same."""
    column, fine = f"prompt_{index}", f"prompt_{finest}"
    groups = offline.frame.select(fine=fine, coarse=column).unique(maintain_order=True)
    nested = index != finest and groups["fine"].is_unique().all()
    paired = pair_scores(offline.frame, fine if nested else column, control, name)
    asked = [k for k, share in mixes[finest if nested else index].shares.items() if share]
    if not any(prompt in paired.prompts for prompt in asked):
        raise InputError(
            f"{offline.name}: the types scored for both {control!r} and {name!r} "
            f"({listing(paired.prompts, 5) or 'none'}) are not those of the mix "
            f"({listing(asked, 5)}). Sort prompts in the same way in both."
        )
    return paired.merged(dict(groups.rows()), mixes[finest].shares) if nested else paired


def _uncovered(screening: Screening, control: str, name: str) -> list[Notice]:
    lacking = [
        k for k, share in screening.mix.items() if share and k not in screening.control_scores
    ]
    message = (
        f"{screening.uncovered:.1%} of the mix ({listing(lacking, 5)}) lacks scores for {name} or "
        f"{control}. The figures assume no difference there, and the verdict assumes the worst "
        "that the scores' scale allows. Score those types."
    )
    return [Warn.uncovered_prompts(message, lacking)] if lacking else []


def _screen_scenario(
    source: ScenarioSource,
    settings: Settings,
    control: str | None,
    weighting: str | None,
    shift: float | None,
    direction_flags: tuple[str | Sequence[str] | None, str | Sequence[str] | None],
) -> ScreenResult:
    repeated_run(source)
    scenario = load(source, settings)
    if not isinstance(scenario, DiscreteScenario) or len(scenario.models) < 2:
        raise InputError(f"{scenario.name}: screening needs prompt types and two or more models.")
    models, analysis = list(scenario.models), scenario.analysis
    if analysis.metric in scenario.drawn:
        raise InputError(
            f"{scenario.name}: {analysis.metric!r} is drawn, so it has no offline score. "
            "Choose another with --set analysis.metric=NAME."
        )
    control = choose_control(scenario.name, models, control, analysis.control)
    chosen = choose_weighting(weighting, Weighting(analysis.weighting).of_rows)
    asked = replace(analysis, control=control, weighting=Weighting(chosen))
    truth = solve(replace(scenario, analysis=asked, benchmarks={}), detail=False)
    tables = tabulate(scenario)
    fresh = tables.quality[:, -1, 0] @ tables.values[scenario.metrics.index(analysis.metric)]

    found, ones = {}, np.ones(len(scenario.prompts))
    for name, comparison in truth.comparisons.items():
        means = fresh[[models.index(control), models.index(name)]]
        paired = PairedScores(scenario.prompts, means, np.array([ones, ones]), None, 0 * ones, ones)
        screening = screen_pair(Mix(truth.models[control].mix), paired, shift)
        found[name] = replace(screening, true_shift=comparison.tv.value)
    better, _ = choose_direction([analysis.metric], scenario.metric().better, *direction_flags)
    notices = list(scenario.notices)
    if overridden := [name for name, model in scenario.models.items() if model.overrides]:
        message = (
            "Overrides make a type score differently live than offline, and the guarantee assumes "
            "that it does not. Use `simulator exact` for this scenario's live effect."
        )
        notices.append(Warn.scores_differ_live(message, overridden))
    return ScreenResult(control, shift, found, {}, notices, better)
