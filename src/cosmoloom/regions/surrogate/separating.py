"""Coefficients w for which every entry of ``signed @ w`` is positive.

Each row of `signed`, ``(n, p)``, holds the features of a point, negated if it is on the near side.
"""

import numpy as np
from scipy.optimize import nnls

_CENTRING_STEPS = 25
_CENTRED = 0.1


def widest(signed: np.ndarray) -> tuple[np.ndarray, int] | None:
    """Return the w of widest margin and the number of points that fix it, if there is any w.

    This is least-distance programming (Lawson & Hanson 1974, chapter 23).
    """
    system = np.vstack([signed.T, np.ones(len(signed))])
    weights, misfit = nnls(system, np.eye(len(system))[-1], maxiter=50 * len(signed))
    if misfit < 1e-9:
        return None
    # Solved again on the points that fix it, which keeps the digits of a thin margin.
    support = signed[weights > 0]
    coefficients = np.linalg.lstsq(support, np.ones(len(support)))[0]
    return (coefficients, len(support)) if np.min(signed @ coefficients) > 0 else None


def centred(signed: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Return the volumetric centre (Vaidya 1996) of all w, from any one of them.

    The widest margin is as thin everywhere as where points are closest, so it creeps when a call
    contradicts it. A call on this surface rules out about half of what was possible.
    """
    w, identity = start / np.linalg.norm(start), np.eye(len(start))
    for _ in range(_CENTRING_STEPS):
        scaled = signed / (signed @ w)[:, None]
        leverage = np.sum(
            np.linalg.qr(np.vstack([scaled, identity]))[0][: len(signed)] ** 2, axis=1
        )
        pull = leverage.sum()
        stiffness = (scaled.T * leverage) @ scaled + pull * identity
        step = np.linalg.lstsq(stiffness, leverage @ scaled - pull * w)[0]
        changes = scaled @ step
        w = w + 0.6 * step / max(1, -changes.min())
        w /= np.linalg.norm(w)
        if np.abs(changes).max() < _CENTRED:
            break
    return w
