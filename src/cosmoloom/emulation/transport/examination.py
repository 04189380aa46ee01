"""Whether an input's particles are of the kind that a model learnt from, judged as they pass."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cosmoloom.emulation.transport.coverage import Signature, take_signature
from cosmoloom.emulation.transport.epochs import around, interpolated
from cosmoloom.emulation.transport.inputs import Chunks
from cosmoloom.emulation.transport.model import Model
from cosmoloom.emulation.transport.particles import PARTICLE, to_particles
from cosmoloom.emulation.transport.patches import Cube
from cosmoloom.emulation.transport.relocation import Batch
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.snapshot import Header, require_physical

logger = logging.getLogger(__name__)

TRUSTED_SIDE = 48  # spacings; a smaller training box holds no massive cluster


class Examination:
    """Of the input of this `name` and `header`, in one cube of it."""

    def __init__(self, model: Model, header: Header, name: object) -> None:
        self._model, self._header, self._name = model, header, name
        (self._cube,), self._in_cube = Cube.along_diagonal(header, 1), [np.empty(0, PARTICLE)]

    def batches(self, chunks: Chunks) -> Iterator[Batch]:
        """Convert the particles, and keep those of the cube."""
        for first_row, chunk in chunks:
            require_physical(chunk, self._name)
            particles = to_particles(replace(chunk, header=self._header), first_row=first_row)
            self._in_cube.append(particles.compress(self._cube.holds(particles["position"])))
            yield Batch(first_row, particles)

    def conclude(self, world: World, *, is_lpt: bool = False) -> None:
        """Refuse another kind of input, once all `batches` have passed. Collective.

        Of input that `is_lpt`, only the order is in doubt.
        """
        model, coverage = self._model, self._model.coverage
        particles = np.concatenate(world.allgather(np.concatenate(self._in_cube)))
        self._in_cube.clear()
        signature, between = take_signature(particles, self._cube), []
        if model.epochs:
            expected = interpolated(around(model.epochs, self._header), "signature")
            between = [Signature(*expected, side=signature.side)]  # type: ignore[misc]
        only = "clustering" if model.solver else "disorder" if is_lpt else None
        coverage.check_signature(signature, self._name, only=only, also=between)
        trained_side = max(known.side for known in coverage.signatures)
        unchecked = len(model.passes) > 1 and coverage.hottest is None
        if unchecked and trained_side < min(signature.side, TRUSTED_SIDE) and world.is_root:
            logger.warning(
                "Warning: the model learnt to form haloes in a box of %.0f spacings, and has never "
                "seen the clusters of a larger one; their power may be 25%% low. Train on %d or "
                "more.",
                trained_side,
                TRUSTED_SIDE,
            )
