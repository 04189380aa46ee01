# The intervals and posterior of a Cobaya input:  cosmoloom run cobaya.yaml
# For one input alone, this does as well:         cosmoloom constrain lcdm.yaml -o lcdm
# Both need  pip install "cosmoloom[cobaya]".
results: results

constraints:
  lcdm: {likelihood: cobaya, yaml: lcdm.yaml}
  # w0wa: {likelihood: cobaya, yaml: w0wa.yaml}

# comparisons: {dark_energy: [lcdm, w0wa]}
