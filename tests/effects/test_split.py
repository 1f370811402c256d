import numpy as np
import pytest

from simulator.effects.split import Split


@pytest.mark.parametrize("weighting", ["pooled", "turn"])
def test_the_closed_forms_are_the_sums_of_the_parts(weighting):
    rng = np.random.default_rng(0)
    count = rng.integers(1, 50, (3, 2, 5)).astype(float)
    count[0, :, 0] = count[1, :, 1] = count[:2, :, 2] = 0  # types that one arm lacks, or both
    split = Split(count, count * rng.normal(size=count.shape), weighting, control=1)
    for treatment in split.treatments:
        _, *parts = split.parts(treatment)
        for effect, by_type in zip(split.effects(treatment).values(), parts, strict=True):
            summed = by_type.sum()
            assert effect.value == pytest.approx(summed.value)
            for source, slope in summed.slopes.items():
                assert effect.slopes[source] == pytest.approx(slope)
