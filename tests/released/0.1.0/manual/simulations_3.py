from cosmoloom import load_model, predict, read_snapshot, train, write_snapshot
from cosmoloom.emulation.initial_conditions import displaced_lattice, draw_displacements
from cosmoloom.emulation.particle_mesh.solver import evolve
from cosmoloom.snapshots.snapshot import Cosmology

field = draw_displacements(lambda k: 60 / (k + 0.1) ** 2, side=16, box_size=16.0, seed=1)
initial = displaced_lattice(field, Cosmology(0.27, 0.73, 0.7), redshift=49)
write_snapshot("ics.hdf5", initial)
write_snapshot("exact.hdf5", evolve(initial, 0, steps=112, mesh_factor=2, softening=0.12))

train([("ics.hdf5", "exact.hdf5")]).save("model.h5")
model = load_model("model.h5")
print(model.held_out["prediction"]["correlation"], model.coverage.ranges)
predicted = predict(model, read_snapshot("ics.hdf5"))  # the same particles in the same rows
