"""What every check returns, and the tests that several share."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

# Each check has this chance of failing a correct program. Seeds are fixed, so none flickers.
LEVEL = 0.001


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    figures: str


def two_sided(z):
    return float(2 * stats.norm.sf(abs(z)))


def uniform(name, p_values):
    """Fails if the p-values lean either way overall, or if one is too small to be chance."""
    p_values = np.array(p_values)
    overall, smallest = stats.kstest(p_values, "uniform").pvalue, p_values.min()
    passed = overall > LEVEL and smallest > LEVEL / len(p_values)
    figures = (
        f"{len(p_values):,} p-values; Kolmogorov-Smirnov p {overall:.2g}; least {smallest:.1e}"
    )
    return Check(name, bool(passed), figures)


def covers(name, hits):
    """Whether 95% is a believable rate for these independent intervals."""
    p_value = stats.binomtest(int(sum(hits)), len(hits), 0.95).pvalue
    return Check(name, bool(p_value > LEVEL), f"{np.mean(hits):.1%} of {len(hits):,} intervals")


def contains(quantity, value):
    return quantity.low is not None and quantity.low - 1e-12 <= value <= quantity.high + 1e-12
