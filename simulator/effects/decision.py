"""Whether to ship each candidate, and why. The first rule that applies decides."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist

from simulator.effects.results import Comparison, Decision, Guardrail, Quantity, Result
from simulator.effects.sequential import widening
from simulator.effects.verdicts import ALPHA, lift, signs, with_verdicts
from simulator.effects.wording import change, figure, gap, hundredths, size
from simulator.messages import listing
from simulator.notices import Warn

TURNS = "turns"  # the name that a guardrail gives to turns per user
SPARSE = 0.2  # the share of unscored rows from which it matters why they are missing
_STRONG_ODDS = 2.0  # a difference in rating bias that is too large to be likely
_POWER = 0.8

# Faults after which no effect can be trusted, in either direction, and what to do about each.
_FAULTS = {
    Warn.sample_ratio_mismatch: "Users are not split as intended, so some are being lost.",
    Warn.split_changed: "The models did not run side by side, so time may be the cause of any gap.",
    Warn.first_turn_imbalance: "The arms differed before any answer was given.",
    Warn.covariate_imbalance: "The arms differ on something that was meant to precede the test.",
    Warn.probe_rate_differs: "Probes were not logged at the stated rate.",
    Warn.large_probe_weights: "Too few of the control's users went without a probe.",
    Warn.placeholder_ids: "Many rows share a placeholder in place of a user's id.",
}
_OF_ONE_CANDIDATE = Warn.split_changed, Warn.first_turn_imbalance, Warn.covariate_imbalance


def unscored(result: Result, name: str) -> float:
    """The larger share of rows without a score, of this model and the control."""
    models = result.models[name], result.models[result.control]
    return max(model.missing_scores / max(model.turns, 1) for model in models)


def decide(
    result: Result,
    guardrails: Mapping[str, Guardrail] | None = None,
    *,
    scored_at_random: bool = False,
) -> Result:
    """With verdicts, and unless it is exact, a decision for each candidate."""
    result = with_verdicts(result)
    if result.exact:
        return result
    cases = (_Case(result, name, guardrails or {}, scored_at_random) for name in result.comparisons)
    return replace(result, comparisons={case.name: case.decided() for case in cases})


@dataclass(frozen=True)
class _Case:
    result: Result
    name: str
    guardrails: Mapping[str, Guardrail]
    scored_at_random: bool

    @property
    def own(self) -> Comparison:
        return self.result.comparisons[self.name]

    def decided(self) -> Comparison:
        guardrails = {metric: self._tested(metric) for metric in self.guardrails}
        decision, reason, more = next(self._rulings(guardrails))
        return replace(
            self.own, guardrails=guardrails, decision=decision, reason=reason, more_users=more
        )

    def _rulings(
        self, guardrails: dict[str, Guardrail]
    ) -> Iterator[tuple[Decision, str, int | None]]:
        result, name, own = self.result, self.name, self.own
        for doubt in self._doubts():
            yield "wait", doubt, None
        effect = f"{name} {change(result, name)} than {result.control} on {result.metric}"
        if own.verdict == "worse":
            yield "hold", f"{effect}. {self._cause()}", None
        if not result.direction:
            effects = {other: its.induced for other, its in result.comparisons.items()}
            effect += "" if signs(effects, result)[name] else ", which may be chance"
        elif own.verdict == "unclear":
            effect = f"{name} and {result.control} are too close to call on {result.metric}"
        for metric, guardrail in guardrails.items():
            if guardrail.status == "broken":
                yield "hold", f"{effect}. {self._breach(metric)}", None
        if own.verdict == "better" and (loss := self._loss()):
            yield "hold", f"{effect}. {loss}", None
        if not result.direction:
            yield "wait", f"{effect}. Say which way is an improvement, for a decision.", None
        if own.verdict == "unclear" and result.warned(Warn.dominant_users):
            yield "wait", f"{effect}. A few users outweigh the rest: remove any bots first.", None
        if own.verdict == "unclear":
            yield "wait", f"{effect}{self._despite()}. {self._needed()}", self._more(own.induced)
        for metric, guardrail in guardrails.items():
            if guardrail.status == "unclear":
                yield "wait", *self._unsettled(effect, metric)
        yield "ship", f"{effect}. {self._caveat() or self._cause()}", None

    def _doubts(self) -> Iterator[str]:
        result, name, own = self.result, self.name, self.own
        if result.assign == "turn":
            yield (
                f"Turn by turn, {name} scores {gap(result, own.measured.value or 0)}. But users "
                "met both models in one conversation, so this cannot tell what a launch would do."
            )
        for warning, said in _FAULTS.items():
            if result.warned(warning, name if warning in _OF_ONE_CANDIDATE else None):
                yield f"{said} Put that right before trusting any effect."
        if any(result.warned(Warn.few_users, model) for model in (name, result.control)):
            yield "An arm has fewer than 30 users with a score. Collect more before deciding."
        share = unscored(result, name)
        if share >= SPARSE and not self.scored_at_random and (own.rating_bias or 1) < _STRONG_ODDS:
            said = "That is no finding if being scored depends on the answer."
            if own.rating_bias and own.verdict != "unclear":
                said = (
                    "That would vanish if good answers' odds of being rated, against bad ones', "
                    f"differ {own.rating_bias:.2f} times between the models."
                )
            where = f"On the {1 - share:.0%} of rows with a score"
            yield f"{where}, {name} {change(result, name)}. {said}"

    def _loss(self) -> str | None:
        """Why a better rate may be no gain: the users whom it serves worst have gone."""
        result, own = self.result, self.own
        fewer = own.turns_per_user.sign < 0
        base = result.models[result.control].total_per_user.value or 0.0
        if result.direction > 0 and own.total_per_user.sign < 0 < base:
            lost = hundredths(-(own.total_per_user.value or 0) / base)
            return f"But its users take fewer turns, so the total per user is {lost}% lower."
        if fewer and result.warned(Warn.types_hide_shift, self.name) and own.method == "types":
            return "But it loses users, and the gain may come only from who stays."
        return None

    def _cause(self) -> str:
        result, own = self.result, self.own
        hidden = own.method == "types" and result.warned(Warn.types_hide_shift, self.name)
        if own.reversal and not hidden:
            return (
                f"On the same prompts it scores {gap(result, own.performance.value or 0)}, but its "
                "users go on to ask different things."
            )
        if self.guardrails and own.verdict == "better":
            return "Every guardrail holds."
        low, high = sorted(abs(end or 0) for end in (own.induced.low, own.induced.high))
        least = size(result, low).removesuffix(" points")
        return f"The gap is between {least} and {size(result, high)}."

    def _caveat(self) -> str | None:
        result, name = self.result, self.name
        worse = [
            metric
            for metric, other in result.by_metric.items()
            if metric not in self.guardrails and name in other.comparisons
            if other.comparisons[name].verdict == "worse"
        ]
        if worse:
            first = f"But it {change(result.by_metric[worse[0]], name)} on {worse[0]}"
            rest = f" It is also worse on {listing(worse[1:], 3)}." if worse[1:] else ""
            return f"{first}, which no guardrail forbids.{rest}"
        if result.warned(Warn.users_in_several_arms):
            return "Some users met both models, so a launch may differ by what carried over."
        return None

    def _despite(self) -> str:
        count = len(self.result.comparisons)
        several = count > 1 and self.own.induced.sign
        return f", given that {count} candidates were tried" if several else ""

    def _needed(self) -> str:
        effect, more = self.own.induced, self._more(self.own.induced)
        if more is None:
            return "There is too little spread between users to say what it would take."
        if abs(effect.value or 0) < (effect.se or 0):
            found = size(self.result, effect.se or 0)
            return f"The gap is within noise. About {more:,} more users would show one of {found}."
        found = size(self.result, abs(effect.value or 0))
        return f"About {more:,} more users would show a gap of {found}, if it is real."

    def _more(self, effect: Quantity, margin: float | None = None) -> int | None:
        """For an 80% chance to clear 0 or a margin, by the distance seen or at least one error."""
        if effect.value is None or not effect.se:
            return None
        result, normal = self.result, NormalDist()
        alpha = ALPHA / (len(result.comparisons) if margin is None else 1)
        errors = widening(1, 1, alpha) if result.sequential else -normal.inv_cdf(alpha / 2)
        distance = max(abs(effect.value + (margin or 0)) / effect.se, 1)
        growth = ((errors + normal.inv_cdf(_POWER)) / distance) ** 2 - 1
        users = sum(model.users for model in result.models.values())
        return int(float(f"{max(growth, 0.1) * users:.2g}")) or 1

    def _gain(self, metric: str) -> Quantity:
        """A guarded metric's effect in its margin's unit, turned so that higher is good."""
        result, name = self.result, self.name
        part = ({result.metric: result} | result.by_metric).get(metric)
        if part is None:
            turns = (result.models[model].turns_per_user for model in (name, result.control))
            effect, direction = self.own.turns_per_user, 1
            share = lift(effect, *turns)
        elif compared := part.comparisons.get(name):
            effect, share, direction = compared.induced, compared.lift, part.direction
        else:
            return Quantity()
        own = share if self.guardrails[metric].relative else effect
        if not direction or own.value is None or own.low is None or own.high is None:
            return Quantity()
        return own if direction > 0 else Quantity(-own.value, own.se, -own.high, -own.low, own.df)

    def _tested(self, metric: str) -> Guardrail:
        guardrail, gain = self.guardrails[metric], self._gain(metric)
        if gain.low is None or gain.high is None:
            return guardrail
        if gain.high < -guardrail.margin:
            return replace(guardrail, status="broken")
        return replace(guardrail, status="held") if gain.low >= -guardrail.margin else guardrail

    def _amount(self, metric: str, value: float) -> str:
        return f"{hundredths(value)}%" if self.guardrails[metric].relative else figure(value)

    def _breach(self, metric: str) -> str:
        loss, margin = -(self._gain(metric).value or 0), self.guardrails[metric].margin
        return (
            f"It is {self._amount(metric, loss)} worse on {metric}, where the guardrail allows "
            f"{self._amount(metric, margin)}."
        )

    def _unsettled(self, effect: str, metric: str) -> tuple[str, int | None]:
        gain, margin = self._gain(metric), self.guardrails[metric].margin
        if gain.low is None:
            fix = "It needs scores from both models."
            if self.result.warned(Warn.direction_assumed, metric):
                fix = f"Add --lower-is-better {metric} or --higher-is-better {metric}."
            return f"{effect}. The guardrail on {metric} cannot be tested yet. {fix}", None
        more = self._more(gain, margin)
        return (
            f"{effect}, but could be up to {self._amount(metric, -gain.low)} worse on {metric}, "
            f"where {self._amount(metric, margin)} is allowed. About {more or 0:,} more users "
            "would settle that."
        ), more
