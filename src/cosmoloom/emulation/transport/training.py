"""Training a transport model on matched pairs of any size."""

import json
import math
import os
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cosmoloom.emulation.fast_run import are_initial_conditions, run_fast
from cosmoloom.emulation.particle_mesh.settings import FAST, Solver
from cosmoloom.emulation.transport.coverage import Coverage, Signature, check_side, take_signature
from cosmoloom.emulation.transport.epochs import Epoch, epoch_numbers, errors_in, maturity
from cosmoloom.emulation.transport.inputs import Chunks, evolved_chunks, rewound_particles
from cosmoloom.emulation.transport.learning import fit_passes, transported
from cosmoloom.emulation.transport.model import Model
from cosmoloom.emulation.transport.particles import require_velocities
from cosmoloom.emulation.transport.passes import Pass
from cosmoloom.emulation.transport.patches import Cube, Patch
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import json_text
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.runtime.scratch import scratch_folder
from cosmoloom.snapshots.matching import match_pair
from cosmoloom.snapshots.pairing import join_pair
from cosmoloom.snapshots.reading import SnapshotReader, open_snapshot
from cosmoloom.snapshots.snapshot import Snapshot, require_physical
from cosmoloom.snapshots.writing import write_piecewise, write_snapshot
from cosmoloom.statistics.scoring import score_snapshots

WANTED_PATCHES = 2  # over all pairs; more add little, though every pair gives at least one

Source = str | os.PathLike[str] | SnapshotReader


class Pair(NamedTuple):
    """An approximation, and the exact run of the same initial conditions at the same redshift."""

    approximate: SnapshotReader
    exact: SnapshotReader


def train(
    pairs: Sequence[tuple[Source, Source]],
    *,
    seed: int = 0,
    solver: Solver | None = None,
    rewind: bool | None = None,
) -> Model:
    """Learn to turn cheap simulations into exact ones.

    Parameters
    ----------
    pairs
        Each is an approximation or the initial conditions, then the exact run: paths, or the
        results of `open_snapshot`. Initial conditions are known by their redshift. Pairs may
        differ in redshift, spacing and cosmology; the model then covers what lies between.
    solver
        Settings of the fast run that evolves initial conditions.
    rewind
        Whether to recover the initial conditions behind 2LPT and evolve those, which is far more
        accurate and holds the whole box in memory. By default, wherever that is possible with
        at most 200³ particles.
    """
    solver = solver or Solver()
    if not pairs or any(not isinstance(pair, tuple | list) or len(pair) != 2 for pair in pairs):
        raise InputError(f"found {pairs!r}; expected a list of (cheap, exact) pairs of snapshots")
    given = [Pair(*map(_opened, pair)) for pair in pairs]
    with tempfile.TemporaryDirectory() as folder:
        scratch, ready = Path(folder), []
        for number, (cheap, exact) in enumerate(given):
            if are_initial_conditions(cheap.header, exact.header.redshift):
                match_pair(cheap, exact, scratch, initial=True)
                evolved = scratch / f"{number}.hdf5"
                write_snapshot(evolved, run_fast(cheap, exact.header.redshift, solver))
                cheap = replace(open_snapshot(evolved), path=cheap.path)
            ready.append(Pair(cheap, exact))
        all_evolved = all(
            a.approximate is not b.approximate for a, b in zip(given, ready, strict=True)
        )
        solver = solver if all_evolved else None
        return train_on_pairs(ready, scratch, seed=seed, solver=solver, rewind=rewind)


def train_on_pairs(
    pairs: Sequence[Pair],
    scratch: Path,
    world: World = SERIAL,
    *,
    seed: int = 0,
    solver: Solver | None = None,
    rewind: bool | None = None,
) -> Model:
    """Train on a few patches of each pair, which are found by streaming it. Collective.

    `solver` is the fast run that made every approximation, if one did. `rewind` is as in `train`.
    """
    if solver and rewind:
        raise InputError("Found `rewind` with initial conditions, which need none; leave it out.")
    pairs = [_sharing_cosmology(pair) for pair in pairs]
    with scratch_folder(scratch, world) as folder:
        evolved = [] if solver else _rewound_and_evolved(pairs, folder, world, rewind)
        model = _fit_model(pairs, scratch, world, seed, solver)
        if not evolved:
            return model
        rewound = _fit_model(evolved, scratch, world, seed, FAST)
    if not rewind and _likeness(rewound) < _likeness(model):
        return model
    notes = [*model.held_out["notes"], "The input was rewound to its initial conditions."]
    scores = model.held_out | {"prediction": rewound.held_out["prediction"], "notes": notes}
    return replace(model, held_out=scores, rewound=rewound)


def _likeness(model: Model) -> float:
    """The least correlation with the exact run in the held-out cube."""
    return min(filter(None, model.held_out["prediction"]["correlation"]))


def _rewound_and_evolved(
    pairs: Sequence[Pair], folder: Path, world: World, asked: bool | None
) -> list[Pair]:
    """The pairs with a fast run in the place of each approximation; none unless all have one."""
    evolved = []
    for number, (cheap, exact) in enumerate(pairs):
        if not (initial := rewound_particles(cheap, cheap.header, FAST, world, asked)):
            return []
        run = evolved_chunks(initial, cheap.header.redshift, FAST)
        stored = _stored(run, cheap, folder / f"evolved_{number}.hdf5", world)
        if not (cheap.header.has_ids and exact.header.has_ids):  # the run has lost its rows' order
            with join_pair(cheap, exact, folder, world) as joined:
                parts = ((part, joined.read(part)[1]) for part in world.share(joined.n_parts))
                exact = _stored(parts, exact, folder / f"exact_{number}.hdf5", world)
        evolved.append(Pair(stored, exact))
    return evolved


def _stored(chunks: Chunks, like: SnapshotReader, path: Path, world: World) -> SnapshotReader:
    """A scratch file of these particles, under the name and the header of another. Collective."""
    header = replace(like.header, has_ids=True)
    with write_piecewise(path, header, world) as writer:
        for order, chunk in chunks:
            assert chunk.velocities is not None and chunk.ids is not None
            writer.append(chunk.positions, chunk.velocities, chunk.ids, order=order)
    return replace(open_snapshot(path, world=world), path=like.path, header=header)


def _fit_model(
    pairs: Sequence[Pair], scratch: Path, world: World, seed: int, solver: Solver | None
) -> Model:
    for pair in pairs:
        check_side(pair.exact.header, pair.exact.path)
        for reader in pair:
            require_velocities(reader.header, reader.path)
    firsts = epoch_numbers([pair.exact.header for pair in pairs])
    per_pair = math.ceil(WANTED_PATCHES / len(pairs))
    cubes = [Cube.along_diagonal(pair.exact.header, per_pair) for pair in pairs]
    numbered = [(number, cube) for number, of_pair in enumerate(cubes) for cube in of_pair]
    own = [numbered[i] for i in world.share(len(numbered))]

    patches, own_signatures = [], []
    for number, pair in enumerate(pairs):
        for cube, cheap, exact in _cut(pair, cubes[number], scratch, world):
            if (number, cube) in own:
                patches.append(Patch.of(cheap, exact, cube))
                own_signatures.append(take_signature(patches[-1].particles, cube))
    signatures = world.joined(own_signatures)
    of_patch = [firsts[number] for number, _ in numbered]
    leading = {first: of_patch.index(first) for first in firsts}  # each epoch's first patch
    for first in () if solver else leading:
        alike = [i for i, epoch in enumerate(of_patch) if epoch == first]
        _check_one_kind([pairs[numbered[i][0]] for i in alike], [signatures[i] for i in alike])

    held_out = {}  # by the place among this rank's patches
    for place, i in enumerate(world.share(len(numbered))):
        if i in leading.values():
            held_out[place] = Cube(numbered[i][1].core.corner, numbered[i][1].core.side / 2)
            patches[place] = patches[place].without(held_out[place])
    own_epochs = [list(leading).index(firsts[number]) for number, _ in own]
    fit = fit_passes(patches, own_epochs, seed=seed, world=world)
    scores = world.joined(
        [_score(fit.passes[own_epochs[i]], patches[i], cube) for i, cube in held_out.items()]
    )

    headers = [pair.approximate.header for pair in pairs]
    epochs = [
        Epoch(
            pairs[first].exact.header.redshift,
            headers[first].spacing,
            maturity(headers[first]),
            finish.position_amplitudes.tolist(),  # type: ignore[union-attr]
            finish.velocity_amplitudes.tolist(),  # type: ignore[union-attr]
            list(signatures[patch][:4]),
            errors_in(of_epoch),
            pairs[first].exact.header.generated,
        )
        for (first, patch), (*_, finish), of_epoch in zip(
            leading.items(), fit.passes, scores, strict=True
        )
    ]
    coverage = Coverage.of(headers, signatures, formed=len(fit.passes[0]) == 1)
    return Model(
        fit.passes[0],
        min(epoch.redshift for epoch in epochs),
        headers[0].cosmology,
        solver,
        replace(coverage, hottest=fit.hottest),
        _plain([{"approximate": a.path, "exact": e.path, **asdict(a.header)} for a, e in pairs]),
        scores[0],
        epochs,
    )


def _opened(source: Source) -> SnapshotReader:
    return source if isinstance(source, SnapshotReader) else open_snapshot(source)


def _sharing_cosmology(pair: Pair) -> Pair:
    """The pair with one cosmology, of all that either file records."""
    cosmology = pair.approximate.header.cosmology.filled_from(pair.exact.header.cosmology)
    return Pair(*(replace(r, header=replace(r.header, cosmology=cosmology)) for r in pair))


def _check_one_kind(pairs: Sequence[Pair], signatures: Sequence[Signature]) -> None:
    for number, (pair, signature) in enumerate(zip(pairs, signatures, strict=True)):
        if number and (found := signature.departure(signatures[:number], ["sharpness"])):
            raise InputError(
                f"{pair.approximate.path} is another kind of approximation than "
                f"{pairs[0].approximate.path}: {found}. Train a model on each kind."
            )


def _cut(
    pair: Pair, cubes: Sequence[Cube], scratch: Path, world: World
) -> list[tuple[Cube, Snapshot, Snapshot]]:
    """For each cube, on every rank, both runs' rows of the particles that start in it."""
    found: list[list[list[np.ndarray]]] = [[] for _ in cubes]
    with join_pair(*pair, scratch, world) as joined:
        for part in world.share(joined.n_parts):
            cheap, exact = joined.read(part)
            require_physical(cheap, pair.approximate.path)
            require_physical(exact, pair.exact.path)
            columns = (
                cheap.positions,
                cheap.velocities,
                exact.positions,
                exact.velocities,
                cheap.ids,
            )
            for cube, own in zip(cubes, found, strict=True):
                rows = np.flatnonzero(cube.holds(cheap.positions / cheap.header.spacing))
                own.append([np.asarray(column)[rows] for column in columns])
    cut = []
    for cube, own in zip(cubes, found, strict=True):
        parts = world.joined(own)
        x, v, exact_x, exact_v, ids = map(np.concatenate, zip(*parts, strict=True))
        header = pair.approximate.header
        cut.append((cube, Snapshot(header, x, v, ids), Snapshot(header, exact_x, exact_v, ids)))
    return cut


def _score(passes: Sequence[Pass], patch: Patch, cube: Cube) -> dict[str, Any]:
    states = transported(patch, passes), patch.particles, patch.exact
    predicted, untouched, exact = (patch.excerpt(state, cube) for state in states)
    numbers = score_snapshots(predicted, untouched, exact).numbers
    note = (
        f"Taken in a cube of {numbers['box_size']:.4g} Mpc/h of the first training pair, which "
        "neither the regression nor the calibration saw. So small a volume is noisier than a box."
    )
    return _plain(numbers | {"notes": [note, *numbers["notes"]]})


def _plain(content: Any) -> Any:
    """`content` as it comes back from JSON."""
    return json.loads(json_text(content))
