constraints:
  bowl: {likelihood: python, function: "bowl.py:residuals", bounds: {x: [-5, 5], y: [-5, 5]}}
