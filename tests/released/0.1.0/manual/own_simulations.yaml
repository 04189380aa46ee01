# A template for your own data:  cosmoloom run --configfile THIS_FILE
# It replaces the demo and adds nothing to it. Relative paths start at the working directory.
# As it stands it runs on generated boxes; swap in your files, and delete the half you do not need.
results: results
seed: 0

simulations:
  # Initial conditions with their N-body result; the built-in solver makes the approximation.
  # training: {initial: runs/1/ics.hdf5, exact: runs/1/snapdir_004}
  # Or your own approximation (2LPT, COLA, FastPM). Say what the files do not record.
  # training: {approximate: runs/1/cola.bin, exact: runs/1/nbody.bin, length_unit: kpc/h}
  training: {generate: {particles: 32, box_size: 32, seed: 1}}

  # What to predict, of the same kind as above. With `exact` it is also scored.
  # new: {initial: runs/2/ics.hdf5}
  new: {generate: {particles: 32, box_size: 32, seed: 2}}

emulation:
  method: transport # or thesis
  train: [training]
  predict: [new]

constraints:
  # Real data: `data` names a folder; without it the files are downloaded.
  # wmap: {likelihood: wmap7_tt, data: cmb/wmap7}
  # planck: {likelihood: planck2018_lite, data: cmb/planck2018}
  # Your own function, which returns chi2 or a vector of residuals.
  # own: {likelihood: python, function: "mine.py:chi2", bounds: {x: [0, 1], y: [-5, 5]}}
  # external: {likelihood: cobaya, yaml: planck.yaml}
