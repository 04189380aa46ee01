import numpy as np
from cosmoloom import map_region

t = np.linspace(0, 5, 30)
data = 3 * np.exp(-t / 1.2) + 0.2 * np.random.default_rng(0).normal(size=t.size)


def residuals(x):
    return (data - x[0] * np.exp(-t / x[1])) / 0.2


region = map_region(residuals, [[0, 10], [0.1, 10]])
print(region.converged, region.n_evaluations, region.best_fit)
print(region.intervals(3.841))  # 95% for one parameter, the other profiled
