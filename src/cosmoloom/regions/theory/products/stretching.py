"""Stretching a spectrum along its index, so that its peaks stand still from call to call."""

import numpy as np

from cosmoloom.runtime.compiling import kernel

FIXED_ENTRIES = 30
"""The first entries of a spectrum have no peaks, and stay where they are."""

_END_ENTRIES = 4  # give the slope with which a spectrum goes on beyond its end


def stretched(table: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return each row of `table` as read at its index times that row's factor."""
    result = np.array(table)
    _read_stretched(np.ascontiguousarray(table), factors, result)
    return result


def is_aligned_by(table: np.ndarray, squeezes: np.ndarray) -> bool:
    """Return whether rows differ more smoothly once their `squeezes` are undone."""
    held = np.isfinite(table).all(axis=1)
    if held.sum() < 2 or np.ptp(squeezes[held]) == 0:
        return False
    table, squeezes, stride = table[held], squeezes[held], table.shape[1] // 100
    middle = slice(2 * FIXED_ENTRIES, int(0.8 * table.shape[1]), stride)

    def roughness(rows: np.ndarray) -> float:
        bends = np.diff(rows[:, middle], 2) / (np.abs(rows[:, middle]).mean(axis=0)[1:-1] + 1e-300)
        bends /= np.linalg.norm(bends, axis=1, keepdims=True) + 1e-300
        order = np.argsort(squeezes)
        return np.linalg.norm(np.diff(bends[order], axis=0), axis=1).sum()

    return roughness(stretched(table, 1 / squeezes)) < 0.8 * roughness(table)


@kernel
def _read_stretched(table: np.ndarray, factors: np.ndarray, result: np.ndarray) -> None:
    last = table.shape[1] - 1
    for n in range(len(table)):
        row = table[n]
        end, before = row[last], row[last - _END_ENTRIES]
        falls = end * before > 0 and abs(end) < abs(before) and np.all(row[last // 2 :] * end > 0)
        for index in range(FIXED_ENTRIES, last + 1):
            place = FIXED_ENTRIES + (index - FIXED_ENTRIES) * factors[n]
            if not place <= last:
                beyond = (place - last) / _END_ENTRIES
                result[n, index] = (
                    end * (end / before) ** beyond if falls else end + (end - before) * beyond
                )
                continue
            i = min(int(place), last - 2)
            t = place - i
            result[n, index] = (
                t * (t - 1) * ((t + 1) * row[i + 2] - (t - 2) * row[i - 1]) / 6
                + (t + 1) * (t - 2) * ((t - 1) * row[i] - t * row[i + 1]) / 2
            )
