from dataclasses import replace

import pytest

from cosmoloom import Cosmology, generate


@pytest.fixture(scope="session")
def box():
    """Draws initial conditions whose spectrum is close to LCDM's, times `power`."""

    def draw(side=24, spacing=1.0, seed=1, power=1.0, **changes):
        initial = generate(
            side,
            side * spacing,
            Cosmology(0.3, 0.7, 0.7),
            seed=seed,
            linear_power=lambda k: power * 3.8e6 * k / (1 + (k / 0.04) ** 1.2) ** 2.85,
        )
        return replace(initial, header=replace(initial.header, **changes))

    return draw
