"""The likelihood of function.yaml. This file is run once, so load your data at its top."""

import numpy as np

t, sigma = np.linspace(0, 4, 20), 0.1
measured = 3 * np.exp(-0.7 * t) + np.random.default_rng(1).normal(0, sigma, t.size)


def residuals(amplitude: float, rate: float) -> np.ndarray:
    return (measured - amplitude * np.exp(-rate * t)) / sigma
