constraints:
  joint:
    likelihood: planck2018_lite
    plus: [{likelihood: simulated_tt}]           # any likelihoods, yours included
    bounds: {w: [-2, -0.5], h: [0.5, 1]}         # frees w, and widens h
    fixed: {mnu: 0.1}
    priors: {h: {mean: 0.7304, sigma: 0.0104}}
