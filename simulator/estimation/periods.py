"""A split that changed while users enrolled, as in a ramp, and the weights that undo it.

One arm then has more of the late users, who may differ from the early ones whatever the model.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.special import chdtrc, xlogy

from simulator.estimation.passes import Scan
from simulator.estimation.samples import table
from simulator.messages import listing
from simulator.notices import Notice, Warn
from simulator.rows import Codes, Floats, Mask, Rows, run_starts

_MINUTE, _DAY = 60 * 10**6, 86_400 * 10**6
# A first change must be beyond doubt. After it, a further cut does little harm if it is false.
_FIRST_LEVEL, _LATER_LEVEL = 0.005, 0.1
_INDEPENDENT_CUTS = 100  # about the most that neighbouring cuts amount to, as separate tests
_MOST_PERIODS = 20
# Of all users, in a period. Those whose first rows were lost seem to arrive late, and if only one
# arm loses rows, those few would look like a last period of that arm alone.
_LEAST_SHARE = 0.01
_FEWEST_USERS = 5  # of an arm, in a period
_MOST_CROSSOVERS = 0.1  # as a share of users


@dataclass(frozen=True)
class Timeline:
    """Arrivals by minute and arm: of users, or of episodes where users move between arms."""

    minutes: Codes
    arrivals: Floats
    by_user: bool
    days: Codes  # those that have rows

    @property
    def dates(self) -> tuple[str, ...]:
        return tuple(map(str, self.days.astype("datetime64[D]")))

    def with_days(self, rows: Rows) -> Rows:
        assert rows.time is not None
        return replace(rows, day=np.searchsorted(self.days, rows.time // _DAY))


def survey(scan: Scan, models: int) -> Timeline:
    users, episodes, crossovers, days = zip(*scan(partial(_arrivals, models)), strict=True)
    by_user = sum(crossovers) <= _MOST_CROSSOVERS * sum(counts.sum() for _, counts in users)
    cells, counts = map(np.concatenate, zip(*(users if by_user else episodes), strict=True))
    minutes, place = np.unique(cells // models, return_inverse=True)
    arrivals = table(place * models + cells % models, (len(minutes), models), counts)
    return Timeline(minutes, arrivals, by_user, np.unique(np.concatenate(days)))


def _arrivals(
    models: int, rows: Rows
) -> tuple[tuple[Codes, Codes], tuple[Codes, Codes], int, Codes]:
    assert rows.time is not None
    new_user = run_starts(rows.user)
    heads = np.flatnonzero(run_starts(rows.user, rows.episode, rows.model))
    users = _enrolment(rows, new_user) * models + rows.model[new_user]
    episodes = rows.time[heads] // _MINUTE * models + rows.model[heads]
    crossovers = len(np.unique(rows.user[run_starts(rows.model) & ~new_user]))
    days = rows.time // _DAY
    by_user, by_episode = (np.unique(cells, return_counts=True) for cells in (users, episodes))
    return by_user, by_episode, crossovers, np.unique(days[run_starts(days)])


def _enrolment(rows: Rows, new_user: Mask) -> Codes:
    """By user: the minute of their assignment, or else of their first row."""
    times = rows.time if rows.enrolled is None else rows.enrolled
    assert times is not None
    return np.minimum.reduceat(times, np.flatnonzero(new_user)) // _MINUTE


@dataclass(frozen=True)
class Periods:
    """Stretches of enrolment, within each of which the split was steady."""

    first_minutes: Codes
    users: Floats  # period, arm
    by_user: bool

    @property
    def kept(self) -> Mask:
        """The periods in which the arms can be compared."""
        return (self.users.min(1) >= _FEWEST_USERS) & self.by_user

    def stratify(self, rows: Rows) -> Rows:
        """Weighted so that every arm draws alike on the periods, with a covariate for each."""
        new_user = run_starts(rows.user)
        period = np.searchsorted(self.first_minutes, _enrolment(rows, new_user), "right") - 1
        period = period[new_user.cumsum() - 1]
        chosen, users = np.flatnonzero(self.kept[period]), self.users[self.kept]
        rows, period = rows.take(chosen), (self.kept.cumsum() - 1)[period[chosen]]
        weights = users.sum(0) / users.sum() / (users / users.sum(1, keepdims=True))
        known = np.arange(1, len(users))[:, None] == period
        lines = [known] if rows.covariates is None else [rows.covariates, known]
        return replace(rows, weight=weights[period, rows.model], covariates=np.vstack(lines) * 1.0)

    def notice(self, models: tuple[str, ...], control: int, figures: str) -> Notice:
        """Its subject is the models that cannot be compared. `figures` has the plain effects."""
        shares = self.users / self.users.sum(1, keepdims=True)
        moved = max(set(range(len(models))) - {control}, key=lambda arm: np.ptp(shares[:, arm]))
        times = self.first_minutes.astype("datetime64[m]").astype(str)
        steps = [
            f"{share:.0%} from {time.replace('T', ' ')}"
            for share, time in zip(shares[:, moved], times, strict=True)
        ]
        shown = ", ".join(steps if len(steps) <= 4 else [*steps[:2], "...", steps[-1]])
        said = f"The split changed during the test: {models[moved]} got {shown} (UTC). "
        if not self.kept.any():
            cause = "no period has users in every arm" if self.by_user else "users changed arms"
            others = [name for arm, name in enumerate(models) if arm != control]
            return Warn.split_changed(
                f"{said}Since {cause}, the effect of {listing(others, 5)} cannot be told from that "
                "of time. Give the rows of one period, or arms that ran together with --only.",
                others,
            )
        said += f"So users are compared with those who enrolled in the same period. {figures}"
        if lost := int(self.users[~self.kept].sum()):
            said += f" {lost:,} users are left out, from periods in which an arm had almost none."
        return Warn.split_changed(said)


def find_periods(timeline: Timeline, known: tuple[int, ...] | None) -> Periods | None:
    """None if the split never changes. `known` is the times at which it does."""
    if known is None:
        cuts = _cuts(timeline.arrivals)
    else:
        places = np.searchsorted(timeline.minutes, np.array(known) // _MINUTE).tolist()
        cuts = sorted({0, *places, len(timeline.minutes)})
    if len(cuts) <= 2 or timeline.arrivals.shape[1] == 1:
        return None
    users = np.add.reduceat(timeline.arrivals, cuts[:-1])
    return Periods(timeline.minutes[cuts[:-1]], users, timeline.by_user)


def _cuts(arrivals: Floats) -> list[int]:
    """Cut where the split changes most clearly, again and again."""
    cuts, fewest = [0, len(arrivals)], _LEAST_SHARE * arrivals.sum()
    while len(cuts) <= _MOST_PERIODS:
        found = [(*_best_cut(arrivals[start:end], fewest), start) for start, end in pairwise(cuts)]
        p_value, cut, start = min(found)
        if p_value > (_FIRST_LEVEL if len(cuts) == 2 else _LATER_LEVEL):
            break
        cuts = sorted([*cuts, start + cut])
    return cuts


def _best_cut(arrivals: Floats, fewest: float) -> tuple[float, int]:
    """The likeliest change, by the G-test, and its p-value given the search."""
    total, before = arrivals.sum(0), arrivals.cumsum(0)[:-1]
    if not len(before) or (arms := np.count_nonzero(total)) < 2:
        return 1.0, 0
    gain = 2 * (_likelihood(before) + _likelihood(total - before) - _likelihood(total))
    gain[np.minimum(before.sum(1), (total - before).sum(1)) < fewest] = 0
    best = int(gain.argmax())
    searched = min(len(before), _INDEPENDENT_CUTS)
    return float(chdtrc(arms - 1, max(gain[best], 0)) * searched), best + 1


def _likelihood(counts: Floats) -> Floats:
    return xlogy(counts, counts / counts.sum(-1, keepdims=True)).sum(-1)
