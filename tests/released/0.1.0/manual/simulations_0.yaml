simulations:
  a: {initial: a/ics.hdf5, exact: a/nbody.hdf5}
  b: {initial: b/ics.hdf5, exact: b/nbody.hdf5}  # predicted and scored
  c: {initial: c/ics.hdf5}                       # predicted only
emulation: {train: [a], predict: [b, c]}
