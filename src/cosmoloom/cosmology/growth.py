"""The growth of structure to second order, in any expansion."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from cosmoloom.runtime.errors import InputError

EARLIEST, LATEST = 1e-7, 2.0
"""The scale factors between which growth is known."""
N_TABULATED = 2048


class Expansion(Protocol):
    @property
    def omega_cold(self) -> float: ...
    def expansion_rate(self, a: Any) -> Any: ...
    def __hash__(self) -> int: ...


class Growth(NamedTuple):
    """D and f = dln D / dln a, and the same at second order, where D2 is near −3/7 D²."""

    factor: Any
    rate: Any
    second_factor: Any
    second_rate: Any


def growth_at(universe: Expansion, a: Any) -> Growth:
    if not EARLIEST <= np.min(a) <= np.max(a) <= LATEST:
        raise InputError(f"Found the scale factor {a}; expected {EARLIEST} to {LATEST}.")
    values = np.moveaxis(_solve(universe)(np.log(a)), -1, 0)
    return Growth(*(values if np.ndim(a) else values.tolist()))


@lru_cache(maxsize=256)
def _solve(universe: Expansion) -> Callable[[Any], np.ndarray]:
    """Integrate d(a² E dD/dln a)/dln a = 3 Ω D / (2 a E); at second order D − D1² drives it."""
    from scipy.integrate import odeint
    from scipy.interpolate import CubicSpline

    log_a = np.linspace(np.log(EARLIEST), np.log(LATEST), N_TABULATED)
    a = np.exp(log_a)
    with np.errstate(invalid="ignore"):
        inertia = a**2 * universe.expansion_rate(a)
    if not np.all(inertia > 0):
        raise InputError("The cosmology's expansion stops; check omega_lambda, omega_k, w0 and wa.")
    inertia_at, gravity = CubicSpline(log_a, inertia), 1.5 * universe.omega_cold

    def slopes(state: np.ndarray, time: float) -> tuple[float, ...]:
        first, first_momentum, second, second_momentum = state
        mass = float(inertia_at(time))
        pull = gravity * np.exp(time) / mass
        return (
            first_momentum / mass,
            pull * first,
            second_momentum / mass,
            pull * (second - first**2),
        )

    # In matter and radiation the growing mode is a + 2/3 a_eq (Mészáros 1974).
    equality = max(inertia[0] ** 2 / universe.omega_cold - a[0], 0)
    first, momentum = a[0] + 2 / 3 * equality, a[0] * inertia[0]
    start = first, momentum, -3 / 7 * first**2, -6 / 7 * first * momentum
    d1, p1, d2, p2 = odeint(slopes, start, log_a, rtol=1e-10, atol=1e-30).T
    today = CubicSpline(log_a, d1)(0.0)
    table = d1 / today, p1 / (inertia * d1), d2 / today**2, p2 / (inertia * d2)
    return CubicSpline(log_a, np.column_stack(table))
