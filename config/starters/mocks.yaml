# Mock catalogues from a cosmology, with the shipped model:  cosmoloom run mocks.yaml
results: results

simulations:
  mock:
    generate:
      particles: 64 # along each side
      box_size: 128 # Mpc/h
      redshift: 0.5 # or a list, such as [1, 0.5, 0]
      cosmology: {omega_m: 0.31, omega_b: 0.049, h: 0.68, ns: 0.965, lnA: 3.04} # also mnu, w, wa
      # seeds: 100 # that many realisations, with their covariance
      # reference: best # score the result against the solver at its best

emulation:
  predict: [mock]

catalogues:
  haloes: true
  galaxies: {number_density: 1.0e-4} # (h/Mpc)^3
  # keep_particles: false # delete each snapshot once its catalogues are made
