# The intervals and posterior of a Python function:  cosmoloom run function.yaml
results: results

constraints:
  decay:
    likelihood: python
    function: "decay.py:residuals" # returns residuals, or chi2 as one number
    bounds: {amplitude: [0, 10], rate: [0, 5]}
    # priors: {rate: {mean: 0.7, sigma: 0.05}}
    # depends_on: [measurements.txt] # data files; a change starts a new search
    # theory: "decay.py:curve" # the expensive part, whose result `function` then takes first
