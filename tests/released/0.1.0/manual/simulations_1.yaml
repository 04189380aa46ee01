constraints:
  sky: {likelihood: simulated_tt}
simulations:
  best_fit: {generate: {particles: 64, box_size: 64, cosmology: {constraint: sky}}}
  mocks: {generate: {particles: 64, box_size: 64, cosmology: {constraint: sky, members: 12}}}
  other: {generate: {particles: 64, box_size: 64, seed: 4, cosmology: {omega_m: 0.31, h: 0.68}}}
emulation: {train: [best_fit], predict: [mocks, other]}
