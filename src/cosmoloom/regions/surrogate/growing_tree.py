"""A k-d tree that takes new points without being rebuilt, which SciPy's and scikit-learn's cannot.

Points sit in leaves. A full leaf splits at the median of its widest side, and every node keeps the
tight box around its points, so that a query far outside a cluster prunes as well as one inside.
"""

from typing import NamedTuple

import numpy as np

from cosmoloom.runtime.compiling import kernel

_LEAF_SIZE = 64
"""A leaf is scanned by vector instructions, which makes large leaves cheaper than deep trees."""


class _Nodes(NamedTuple):
    """Node 0 is the root; the children of a node are ``child`` and ``child + 1``."""

    box: np.ndarray  # (n_nodes, 2, d): lowest and highest corner
    child: np.ndarray  # (n_nodes,): 0 for a leaf
    axis: np.ndarray  # (n_nodes,): along which the children part
    leaf: np.ndarray  # (n_nodes,): a leaf's row in the three arrays below
    filled: np.ndarray  # (n_leaves,)
    indices: np.ndarray  # (n_leaves, _LEAF_SIZE): each point's position in the order of adding
    points: np.ndarray  # (n_leaves, d, _LEAF_SIZE)


class GrowingTree:
    """Nearest neighbours, exact in single precision, among up to `capacity` points."""

    def __init__(self, n_dimensions: int, capacity: int) -> None:
        n_leaves = 2 * capacity // _LEAF_SIZE + 1  # no leaf but a lone root is under half full
        self._nodes = _Nodes(
            box=np.zeros((2 * n_leaves, 2, n_dimensions), dtype=np.float32),
            child=np.zeros(2 * n_leaves, dtype=np.int64),
            axis=np.zeros(2 * n_leaves, dtype=np.int64),
            leaf=np.zeros(2 * n_leaves, dtype=np.int64),
            filled=np.zeros(n_leaves, dtype=np.int64),
            indices=np.zeros((n_leaves, _LEAF_SIZE), dtype=np.int32),
            points=np.zeros((n_leaves, n_dimensions, _LEAF_SIZE), dtype=np.float32),
        )
        self._nodes.box[0] = [[np.inf], [-np.inf]]
        self._n_leaves = 1
        self._capacity = capacity
        self.size = 0

    def add(self, points: np.ndarray) -> None:
        """Add `points`, ``(n, d)``, which take the indices ``size`` to ``size + n - 1``."""
        if self.size + len(points) > self._capacity:
            raise ValueError(f"the tree holds at most {self._capacity} points")
        # In their given order, the points of a Markov chain would grow a lopsided tree.
        order = np.random.default_rng(0).permutation(len(points))
        shuffled, indices = np.ascontiguousarray(points[order], dtype=np.float32), self.size + order
        while len(shuffled):
            n_placed, full_node = _insert(self._nodes, shuffled, indices)
            if full_node >= 0:
                self._split(full_node)
            shuffled, indices = shuffled[n_placed:], indices[n_placed:]
        self.size += len(points)

    def nearest(self, queries: np.ndarray, k: int, *, slack: float = 1.0) -> np.ndarray:
        """Return the indices, ``(n, min(k, size))``, of each query's neighbours, nearest first.

        A `slack` above 1 is faster, and allows neighbours that many times too far away.
        """
        neighbours = np.zeros((len(queries), min(k, self.size)), dtype=np.int64)
        if self.size:
            _search(
                self._nodes, np.ascontiguousarray(queries, dtype=np.float32), slack**2, neighbours
            )
        return neighbours

    def _split(self, node: int) -> None:
        nodes, half = self._nodes, _LEAF_SIZE // 2
        old = nodes.leaf[node]
        nodes.axis[node] = np.argmax(np.ptp(nodes.box[node], axis=0))
        order = np.argsort(nodes.points[old, nodes.axis[node]])
        points, indices = nodes.points[old][:, order], nodes.indices[old, order]
        nodes.child[node] = first = 2 * self._n_leaves - 1
        halves = (first, old, np.s_[:half]), (first + 1, self._n_leaves, np.s_[half:])
        for child, leaf, part in halves:
            nodes.leaf[child], nodes.filled[leaf] = leaf, half
            nodes.points[leaf, :, :half] = points[:, part]
            nodes.indices[leaf, :half] = indices[part]
            nodes.box[child] = points[:, part].min(axis=1), points[:, part].max(axis=1)
        self._n_leaves += 1


@kernel(inline="always")
def _squared_gap(box: np.ndarray, node: int, points: np.ndarray, row: int) -> np.float32:
    """Return the squared distance from a point to a node's box."""
    total = np.float32(0)
    for axis in range(points.shape[1]):
        x = points[row, axis]
        gap = x - min(max(x, box[node, 0, axis]), box[node, 1, axis])
        total += gap * gap
    return total


@kernel
def _insert(nodes: _Nodes, points: np.ndarray, indices: np.ndarray) -> tuple[int, int]:
    """Place points until a leaf fills; return how many, and that leaf's node or -1."""
    for row in range(len(points)):
        node = 0
        while True:
            for axis in range(points.shape[1]):
                nodes.box[node, 0, axis] = min(nodes.box[node, 0, axis], points[row, axis])
                nodes.box[node, 1, axis] = max(nodes.box[node, 1, axis], points[row, axis])
            if nodes.child[node] == 0:
                break
            node, axis = nodes.child[node], nodes.axis[node]
            node += points[row, axis] > nodes.box[node, 1, axis]
        leaf = nodes.leaf[node]
        for axis in range(points.shape[1]):
            nodes.points[leaf, axis, nodes.filled[leaf]] = points[row, axis]
        nodes.indices[leaf, nodes.filled[leaf]] = indices[row]
        nodes.filled[leaf] += 1
        if nodes.filled[leaf] == _LEAF_SIZE:
            return row + 1, node
    return len(points), -1


@kernel
def _search(
    nodes: _Nodes, queries: np.ndarray, squared_slack: float, neighbours: np.ndarray
) -> None:
    """Fill `neighbours` by a depth-first walk that enters the nearer child first."""
    box, child, _, leaves, filled, indices, points = nodes
    k = neighbours.shape[1]
    best, distance = np.empty(k, dtype=np.float32), np.empty(_LEAF_SIZE, dtype=np.float32)
    close = np.empty(_LEAF_SIZE, dtype=np.int64)
    pending, pending_gap = np.empty(len(filled) + 1, dtype=np.int64), np.empty(len(filled) + 1)
    for row in range(len(queries)):
        best[:] = np.inf
        pending[0], pending_gap[0], depth = 0, 0.0, 1
        while depth:
            depth -= 1
            node, reach = pending[depth], best[k - 1]
            if squared_slack * pending_gap[depth] >= reach:
                continue
            if child[node]:
                left = _squared_gap(box, child[node], queries, row)
                right = _squared_gap(box, child[node] + 1, queries, row)
                pending[depth], pending_gap[depth] = child[node] + (left <= right), max(left, right)
                depth += 1
                pending[depth], pending_gap[depth] = child[node] + (left > right), min(left, right)
                depth += 1
                continue
            leaf = leaves[node]
            for slot in range(_LEAF_SIZE):
                distance[slot] = 0.0
            for axis in range(queries.shape[1]):
                x = queries[row, axis]
                for slot in range(_LEAF_SIZE):
                    step = points[leaf, axis, slot] - x
                    distance[slot] += step * step
            n_close = 0
            for slot in range(filled[leaf]):  # without a branch, which would be mispredicted
                close[n_close] = slot
                n_close += distance[slot] < reach
            for slot in close[:n_close]:
                if distance[slot] < reach:
                    place = k - 1
                    while place and best[place - 1] > distance[slot]:
                        best[place] = best[place - 1]
                        neighbours[row, place] = neighbours[row, place - 1]
                        place -= 1
                    best[place], neighbours[row, place] = distance[slot], indices[leaf, slot]
                    reach = best[k - 1]
