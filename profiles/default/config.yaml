# Snakemake loads this by itself, and it overrides any other profile: set no cores or resources here.
keep-going: true
rerun-incomplete: true
rerun-triggers: mtime # the rest is decided from the jobs' receipts
