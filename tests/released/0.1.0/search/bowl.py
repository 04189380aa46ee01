def residuals(x):
    return (x - [1, 2]) / [0.5, 0.25]
