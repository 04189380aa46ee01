import numpy as np
from cosmoloom import DistributionRegressor, fit_coefficients

rng = np.random.default_rng(0)
shapes = rng.uniform(2, 9, (300, 2))
inputs = [rng.beta(a, b, 500) for a, b in shapes]
outputs = [rng.beta(b, a, 400) for a, b in shapes]

model = DistributionRegressor().fit(inputs[:250], outputs[:250])
coefficients = model.predict(inputs[250:])  # (50, model.n_terms_)
print(model.score(inputs[250:], outputs[250:]))  # R² between densities
errors = model.errors(inputs[250:], outputs[250:])
print(errors.prediction.mean(), errors.untouched_input.mean(), errors.training_mean.mean())

two_bins = fit_coefficients(rng.random((1000, 3)), [0, 400, 1000], 4)  # (2, 64)
