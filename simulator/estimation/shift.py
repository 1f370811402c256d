"""Whether two arms' mixes differ by more than noise, with users as the independent unit."""

import numpy as np

from simulator.effects.forms import Floats
from simulator.effects.results import Shift

_FLIPS = 3_999


def mix_shift(tv: float, treated: Floats, control: Floats, users: tuple[int, int]) -> Shift | None:
    """A wild bootstrap: flip the sign of each group of users' pull on the difference in mixes.

    Unlike a normal approximation, this stays honest when many types have only a row or two.
    """
    if min(users) < 2:
        return None
    first, second = (np.sqrt(count / (count - 1)) for count in users)
    pulls = first * treated - second * control
    pulls = pulls[pulls.any(1)]
    signs = np.random.default_rng(0).integers(0, 2, (_FLIPS, len(pulls)), np.int8) * 2 - 1
    noise = np.abs(signs.astype(float) @ pulls).sum(1) / 2
    as_large = int((noise >= tv - 1e-12).sum())
    return Shift(tv if tv > 1e-14 else 0.0, float(noise.mean()), (1 + as_large) / (1 + _FLIPS))
