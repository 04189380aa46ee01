constraints:
  decay:
    likelihood: python
    function: "mine.py:residuals"
    bounds: {amplitude: [0, 10], rate: [0, 5]}
