# Snakemake loads this by itself, and it overrides any other profile: set no cores or resources here.
keep-going: true
rerun-incomplete: true
