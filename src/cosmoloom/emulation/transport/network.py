"""Regression of a vector: a small network weighs the features' vectors by their scalars.

The prediction therefore turns with the box, as the vectors do. A last output gives the spread of
the truth about it.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cosmoloom.emulation.transport.features import Features

# One box holds few clusters, and a larger or freer network learns them by heart.
HIDDEN = (32, 32)
WEIGHT_DECAY = 0.3
BATCH = 512
EPOCHS = 3
MIN_STEPS = 600
LEARNING_RATE = 4e-3
WARM_UP_STEPS = 50
GRADIENT_MEMORY, SQUARE_MEMORY = 0.9, 0.99  # Adam's two betas
SPREAD_WEIGHT = 0.1  # of the spread's loss beside the mean's
MAX_SURPRISE = 10.0  # an error of more spreads than this pulls no harder
MAX_LOG_SPREAD = 1.5  # 4.5 spacings; it bounds the extrapolation to unheard-of clusters
MIN_LOG_SPREAD = -20.0  # that of an input without any error would fall without end
FLOOR = 1e-2  # added to scales by which we divide, since a feature may be constant

Layer = tuple[np.ndarray, np.ndarray]
"""Weights, shape ``(n_outputs, n_inputs)``, and biases, shape ``(n_outputs, 1)``."""


class Estimate(NamedTuple):
    """A vector's `mean`, shape ``(3, n)``, and the `spread` of each component, shape ``(n,)``."""

    mean: np.ndarray
    spread: np.ndarray


class Network(NamedTuple):
    """Dense layers with rectifiers between them."""

    layers: list[Layer]

    def predict(self, features: Features) -> Estimate:
        """The vector of each particle."""
        outputs = activations(self.layers, features.scalars)[-1]
        spread = np.exp(np.minimum(outputs[-1], MAX_LOG_SPREAD))
        return Estimate(np.einsum("vn,vdn->dn", outputs[:-1], features.vectors), spread)


def fit_network(features: Features, targets: np.ndarray, rng: np.random.Generator) -> Network:
    """Fit `targets`, shape ``(n, 3)``, by Adam with decoupled weight decay.

    The loss is pseudo-Huber, sqrt(1 + |error|^2) in units of the targets' rms, so that chaotic
    orbits do not drown the rest.
    """
    centres = features.scalars.mean(axis=1)
    widths = features.scalars.std(axis=1) + FLOOR
    lengths = np.sqrt(np.square(features.vectors).mean(axis=(1, 2))) + FLOOR
    unit = np.sqrt(np.square(targets).mean()) + np.float32(FLOOR)
    scalars = np.divide(features.scalars.T - centres, widths, order="C")
    vectors = np.divide(features.vectors.transpose(2, 0, 1), lengths[:, None], order="C")
    targets = targets / unit

    layers = initial_layers((len(centres), *HIDDEN, len(lengths) + 1), rng)
    n_steps = max(EPOCHS * len(targets) // BATCH, MIN_STEPS)
    descent = Descent(layers, n_steps, rate=LEARNING_RATE, decay=WEIGHT_DECAY)
    for _ in range(n_steps):
        batch = rng.integers(len(targets), size=BATCH)
        examples = (array.take(batch, axis=0) for array in (scalars, vectors, targets))
        descent.step(_gradients(layers, *examples))

    # Fold the units into the first and last layers.
    weights, biases = layers[0]
    weights /= widths
    biases -= weights @ centres[:, None]
    for array in layers[-1]:
        array[:-1] *= (unit / lengths)[:, None]
    layers[-1][1][-1] += np.log(unit)
    return Network(layers)


def initial_layers(sizes: Sequence[int], rng: np.random.Generator) -> list[Layer]:
    """Random layers with these numbers of inputs and outputs, whose last gives zero."""
    layers = [
        (rng.standard_normal((m, n), np.float32) / n**0.5, np.zeros((m, 1), np.float32))
        for n, m in itertools.pairwise(sizes)
    ]
    layers[-1][0][:] = 0
    return layers


class Descent:
    """Adam with decoupled weight `decay`, at a `rate` that falls to zero over `n_steps`."""

    def __init__(self, layers: list[Layer], n_steps: int, *, rate: float, decay: float) -> None:
        self._arrays = [array for layer in layers for array in layer]
        self._moments = [(np.zeros_like(array), np.zeros_like(array)) for array in self._arrays]
        self._n_steps, self._done, self._rate, self._decay = n_steps, 0, rate, decay

    def step(self, gradients: Sequence[np.ndarray]) -> None:
        """Change the layers in place."""
        done = self._done
        rate = self._rate * min((done + 1) / WARM_UP_STEPS, 1 - done / self._n_steps)
        for array, slope, (mean, square) in zip(
            self._arrays, gradients, self._moments, strict=True
        ):
            mean += (1 - GRADIENT_MEMORY) * (slope - mean)
            square += (1 - SQUARE_MEMORY) * (slope**2 - square)
            size = np.sqrt(square / (1 - SQUARE_MEMORY ** (done + 1))) + 1e-6
            array -= rate * (mean / size + self._decay * array)
        self._done += 1


def activations(layers: list[Layer], scalars: np.ndarray) -> list[np.ndarray]:
    """The input of each layer, and the output of the last."""
    found = [scalars]
    for depth, (weights, biases) in enumerate(layers, start=1):
        values = weights @ found[-1]
        values += biases
        found.append(np.maximum(values, 0, out=values) if depth < len(layers) else values)
    return found


def _gradients(
    layers: list[Layer], scalars: np.ndarray, vectors: np.ndarray, targets: np.ndarray
) -> list[np.ndarray]:
    """The loss's gradient by each layer's weights and biases, for a batch with a row a particle."""
    *inputs, outputs = activations(layers, scalars.T)
    errors = (outputs[:-1].T[:, None] @ vectors)[:, 0] - targets
    squares = np.einsum("nd,nd->n", errors, errors)
    pull = errors / np.sqrt(1 + squares)[:, None]
    surprise = np.minimum(
        np.sqrt(squares / 3) * np.exp(-outputs[-1].clip(MIN_LOG_SPREAD)), MAX_SURPRISE
    )
    slopes = np.vstack([(vectors @ pull[:, :, None])[..., 0].T, SPREAD_WEIGHT * (1 - surprise)])
    return propagate_back(layers, inputs, slopes)


def propagate_back(
    layers: list[Layer], inputs: list[np.ndarray], slopes: np.ndarray
) -> list[np.ndarray]:
    """The gradient by each layer's weights and biases, from the `slopes` by the last's outputs."""
    gradients: list[np.ndarray] = []
    for (weights, _), below in zip(layers[::-1], inputs[::-1], strict=True):
        gradients[:0] = slopes @ below.T, slopes.sum(axis=1, keepdims=True)
        if below is not inputs[0]:
            slopes = (weights.T @ slopes) * (below > 0)
    return gradients
