"""The model of a theory's products, and the fast stand-in for a replay."""

from dataclasses import replace

import numpy as np
import pytest

from cosmoloom.regions.surrogate.cut_fitting import joined
from cosmoloom.regions.surrogate.cuts import Cuts
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.theory.design import reflected
from cosmoloom.regions.theory.products.model import ProductModel
from cosmoloom.regions.theory.surrogate.polynomial import Monomials
from cosmoloom.regions.theory.surrogate.squares import Squares

CENTRE = np.full(2, 0.5)
ELL = np.arange(1000)


def no_hints(points):
    return np.zeros((len(points), 1))


def model_of(theory, n_calls, hints=no_hints):
    points = CENTRE + 0.1 * np.random.default_rng(0).uniform(-1, 1, (n_calls, 2))
    calls = [theory(*point) for point in points]
    return ProductModel(points, calls, list(calls[0]), CENTRE, hints)


def test_a_power_law_is_exact_from_as_many_calls_as_span_it():
    def theory(a, b):
        return {"power": np.exp(a) * np.arange(1, 50) ** b}

    (found,) = model_of(theory, 3).predict(np.array([[0.9, 0.1]]))
    np.testing.assert_allclose(found["power"], theory(0.9, 0.1)["power"], rtol=1e-6)


def test_products_of_any_shape_keep_it():
    def theory(a, b):
        return {
            "number": np.array(a - b),
            "grid": np.outer([a, -b], [1, 2, 3]),
            "multipoles": np.arange(10 + int(50 * a)),
            "unit": np.array("Mpc"),
        }

    (found,) = model_of(theory, 6).predict(np.array([[0.55, 0.4]]))
    assert found["number"].shape == () and found["number"] == pytest.approx(0.15)
    np.testing.assert_allclose(found["grid"], theory(0.55, 0.4)["grid"], atol=1e-8)
    assert found["multipoles"].dtype == int and found["multipoles"].tolist()[:30] == [*range(30)]
    assert found["unit"] == "Mpc"


def test_a_hint_at_the_scale_of_the_peaks_holds_them_still():
    def theory(a, b):
        return {"spectrum": b * (2 + np.cos((ELL - 30) * np.exp(a - 0.5) / 20))}

    point = np.array([[0.57, 0.45]])
    errors = [
        np.abs(model.predict(point)[0]["spectrum"] - theory(*point[0])["spectrum"])[30:800].max()
        for model in (model_of(theory, 8), model_of(theory, 8, lambda points: points[:, :1]))
    ]
    assert errors[1] < 0.002 < 0.02 < errors[0]


@pytest.mark.parametrize("seed", range(5))
def test_the_derivatives_of_a_sum_of_squares_are_those_of_its_values(seed):
    """Its variables are the parameters, their roots, and a cut's decay."""
    rng = np.random.default_rng(seed)
    d, step = rng.integers(1, 6), 1e-6
    frame = Ellipsoid(np.full(d, 0.5), 0.2 * np.eye(d) + 0.03 * rng.normal(size=(d, d)), 1.0)
    plane = np.array([-0.3]), rng.normal(size=(1, d)), np.zeros((1, d, d)), np.zeros(1), (None,)
    linear = Monomials.linear(frame, np.zeros(d), Cuts(frame.centre, *plane))
    curved = [tuple(rng.integers(2 * d + 1, size=n)) for n in (1, 2, 2, 3, 4)] + [(d, 2 * d)]
    monomials = replace(linear, terms=(*linear.terms, *curved))
    squares = Squares(monomials, rng.normal(size=(len(monomials), 4)), np.ones(6), False)
    point, steps = frame.centre + 0.05 * rng.normal(size=(1, d)), step * np.eye(d)
    _, (gradient,), (hessian,) = squares.taylor(point)
    up, down = squares.taylor(point + steps), squares.taylor(point - steps)
    np.testing.assert_allclose(gradient, (up.value - down.value) / 2 / step, rtol=1e-5)
    np.testing.assert_allclose(hessian, (up.gradient - down.gradient) / 2 / step, rtol=1e-5)


def test_the_terms_of_a_sparse_polynomial_are_found():
    rng, frame = np.random.default_rng(0), Ellipsoid(np.full(30, 0.5), np.eye(30) / 20, 1.0)
    z = rng.normal(size=(300, 30))
    target = z[:, [3]] * z[:, [17]] * (1 + z[:, [8]]) + z[:, [20]] ** 2 + z[:, [1]]
    monomials = Monomials.linear(frame, np.full(30, np.nan), joined(frame.centre, []))
    for n in 2, 1:
        monomials = monomials.grown(0.5 + z / 20, np.ones(300), target, n)
    assert set(monomials.terms[31:]) == {(3, 17), (20, 20), (3, 8, 17)}


@pytest.mark.parametrize("seed", range(5))
def test_a_point_mirrored_in_a_wall_through_the_centre_keeps_its_distance(seed):
    rng = np.random.default_rng(seed)
    frame = Ellipsoid(np.array([0.0, 0.5, 1.0]), 0.02 * rng.normal(size=(3, 3)), 1.0)
    points = frame.centre + rng.normal(size=(50, 3)) @ frame.axes
    mirrored = reflected(points, frame, joined(frame.centre, []))
    assert np.all((mirrored >= 0) & (mirrored <= 1))
    np.testing.assert_allclose(frame.radii(mirrored), frame.radii(points))
