"""The model of a theory's products, and the fast stand-in for a replay."""

import numpy as np
import pytest

from cosmoloom.regions.surrogate.cut_fitting import joined
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.theory.design import reflected
from cosmoloom.regions.theory.products.model import ProductModel
from cosmoloom.regions.theory.surrogate.bending import Bending
from cosmoloom.regions.theory.surrogate.polynomial import Monomials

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
def test_a_bendings_derivatives_are_those_of_its_values(seed):
    rng = np.random.default_rng(seed)
    d, n_bends, step = rng.integers(1, 6), rng.integers(1, 3), 1e-5
    monomials = Monomials(rng.uniform(0.1, 0.5, d), 25)
    n_terms = len(monomials.factors)
    parts = (rng.normal(size=shape) / 4 for shape in ((n_terms, n_bends), (n_bends, d), n_terms))
    bending, y, steps = Bending(monomials, *parts), rng.normal(size=(1, d)), step * np.eye(d)
    gradient, hessian = bending.derivatives(y)
    slopes = (bending(y + steps) - bending(y - steps)) / 2 / step
    bends = (bending.derivatives(y + steps)[0] - bending.derivatives(y - steps)[0]) / 2 / step
    np.testing.assert_allclose(gradient[0], slopes, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(hessian[0], bends, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_a_point_mirrored_in_a_wall_through_the_centre_keeps_its_distance(seed):
    rng = np.random.default_rng(seed)
    frame = Ellipsoid(np.array([0.0, 0.5, 1.0]), 0.02 * rng.normal(size=(3, 3)), 1.0)
    points = frame.centre + rng.normal(size=(50, 3)) @ frame.axes
    mirrored = reflected(points, frame, joined(frame.centre, []))
    assert np.all((mirrored >= 0) & (mirrored <= 1))
    np.testing.assert_allclose(frame.radii(mirrored), frame.radii(points))
