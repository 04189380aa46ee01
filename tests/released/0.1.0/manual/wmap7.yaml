# The real WMAP 7-year temperature spectrum: snakemake --cores all --configfile config/wmap7.yaml
constraints:
  wmap7:
    likelihood: wmap7_tt
    # data: cmb/wmap7         # a folder with wmap_tt_spectrum_7yr_v4p1.txt; else it is downloaded

  # The poster's own method, at the poster's cost: some 7 CPU hours of CAMB.
  # wmap7_poster: {likelihood: wmap7_tt, method: poster, max_evaluations: 40000}
