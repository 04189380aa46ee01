# Planck 2018 (plik_lite): snakemake --cores all --configfile config/planck2018.yaml
constraints:
  planck2018:
    likelihood: planck2018_lite   # TT, TE and EE, two low-l bins and a prior on tau
    # data: cmb/planck2018        # a folder with the published files; else they are downloaded
    # spectra: TT
    # bounds: {mnu: [0, 1]}       # frees the neutrino mass; likewise omk and w
    # priors: {h: {mean: 0.7304, sigma: 0.0104}}
