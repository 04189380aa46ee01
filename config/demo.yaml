# The demo: it needs no data. Your own config replaces this one.

# A cheap run with the shipped correction, scored against the solver at its best.
simulations:
  box:
    generate: {particles: 40, box_size: 40, seed: 1, amplitudes: fixed, reference: best}
emulation:
  predict: [box]
catalogues:
  haloes: true

# Five parameters from a simulated CMB spectrum, on one core while the box takes the others.
constraints:
  simulated_sky: {likelihood: simulated_tt, accuracy: fast, fixed: {tau: 0.085}, batch_size: 1}
