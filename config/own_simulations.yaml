# Train on your own pairs of cheap and exact runs:  cosmoloom run THIS_FILE.yaml
# As it stands it runs on generated boxes. Relative paths start at the working directory.
results: results
seed: 0

simulations:
  # Initial conditions with their N-body result; the built-in solver makes the cheap run.
  # training: {initial: runs/1/ics.hdf5, exact: runs/1/snapdir_004}
  # Or a cheap run of your own (2LPT, COLA, FastPM). Say what the files do not record.
  # training: {approximate: runs/1/cola.bin, exact: runs/1/nbody.bin, length_unit: kpc/h}
  training: {generate: {particles: 32, box_size: 32, seed: 1}}

  # What to predict, of the same kind as above. With `exact` it is also scored.
  # new: {initial: runs/2/ics.hdf5}
  new: {generate: {particles: 32, box_size: 32, seed: 2}}

emulation:
  method: transport # or thesis
  train: [training]
  predict: [new]

# catalogues: {haloes: true}
