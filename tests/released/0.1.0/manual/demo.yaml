# The demo: it needs no data. Your own file, given by --configfile, replaces this one.
simulations:
  training:
    generate: {particles: 48, box_size: 48, seed: 1, reference: cheap}
  unseen:
    generate: {particles: 48, box_size: 48, seed: 2, reference: cheap}
emulation:
  train: [training]
  predict: [unseen]
constraints:
  simulated_sky: {likelihood: simulated_tt, accuracy: fast}
