import numpy as np
from cosmoloom import read_snapshot

np.save("particles.npy", np.random.default_rng(0).uniform(0, 50_000, (4096, 3)))
snapshot = read_snapshot("particles.npy", length_unit="kpc/h", box_size=50, redshift=0)
assert snapshot.positions.max() < 50  # comoving Mpc/h
