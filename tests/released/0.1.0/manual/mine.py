# mine.py
import numpy as np

t = np.linspace(0, 4, 20)
measured = 3 * np.exp(-0.7 * t) + np.random.default_rng(1).normal(0, 0.1, 20)


def residuals(amplitude, rate):
    return (measured - amplitude * np.exp(-rate * t)) / 0.1
