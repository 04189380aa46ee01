"""CMB likelihoods: spectra from CAMB compared with WMAP7, Planck 2018 or a simulated sky."""
