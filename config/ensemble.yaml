# From a CMB spectrum to mock universes:  cosmoloom run config/ensemble.yaml
constraints:
  wmap: {likelihood: wmap7_tt} # downloads the spectrum; or add  data: FOLDER
simulations:
  best_fit:
    generate: {particles: 64, box_size: 64, cosmology: {constraint: wmap}}
  mocks:
    generate: {particles: 64, box_size: 64, cosmology: {constraint: wmap, members: 12}}
emulation:
  train: [best_fit]
  predict: [mocks]
