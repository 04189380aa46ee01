from dataclasses import replace

import pytest

from cosmoloom import map_region
from cosmoloom.constraints.searching import _in_rounds
from cosmoloom.constraints.settings import SearchSettings
from cosmoloom.likelihoods.protocol import Parameter, ParameterSpace
from cosmoloom.runtime.parallel import SERIAL

SPACE = ParameterSpace({name: Parameter(-9, 9) for name in "abc"})


def failing_above(highest):
    """A search of a unit Gaussian that is confirmed only up to this level."""

    def search_once(space, number, *, delta_chi2, time_limit):
        region = map_region(lambda x: x, space.bounds, delta_chi2, n_probes=0)
        verdict = region._convergence._replace(converged=region.delta_chi2 <= highest)
        return replace(region, _convergence=verdict)

    return search_once


@pytest.mark.parametrize(
    ("stated", "highest", "level", "converged"),
    [(None, 9, 7.815, True), (None, 7, 6.18, False), (None, 5, 7.815, False), (8, 7, 8, False)],
)
def test_an_unconfirmed_default_level_gives_way_to_that_of_the_contours(
    stated, highest, level, converged
):
    region = _in_rounds(failing_above(highest), SPACE, SearchSettings(delta_chi2=stated), SERIAL)
    assert (region.delta_chi2, region.converged) == (pytest.approx(level, abs=1e-3), converged)
    assert ("but not that of joint_95" in region.stop_reason) == (level == 6.18)
