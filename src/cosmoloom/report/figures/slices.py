"""The particles of a predicted snapshot, of its input and of the exact run, side by side."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from cosmoloom.report.figures.scores import LINES, Scores, label_of, title_of
from cosmoloom.report.figures.style import SKY, new_figure
from cosmoloom.statistics.storage import CloseUp, Slices

EMPTIEST = 0.1  # of the mean density; below this a slice shows single particles
HALO_DENSITY = 60  # times the mean; a halo is circled where its mass would have this
LOCAL_DENSITIES = LogNorm(0.5, 3000)
N_NEIGHBOURS, N_PIXELS = 12, 280
STACK_RADIUS, STACK_PIXELS = 0.9, 60  # in spacings; along each side
LACKING = "#7CFC00"


def draw_slices(slices: Slices, scores: Scores) -> Figure:
    """The surroundings of the largest halo above the mean of their haloes, or else a slab."""
    n_rows = 1 + bool(slices.close_ups)
    size = 11.5, 0.4 + 3.9 * n_rows
    figure, axes = new_figure(n_rows, 3, size=size, sharey="row", squeeze=False)
    if slices.close_ups:
        spacing = scores["box_size"] / np.cbrt(scores["n_particles"])
        views = [slices.close_ups[name] for name in LINES]
        _draw_close_ups(axes[0], views, spacing)
        _draw_stacks(axes[1], views, spacing)
    else:
        images = [np.maximum(slices.images[name], EMPTIEST) for name in LINES]
        scale = LogNorm(EMPTIEST, max(10.0, np.quantile(images, 0.9995)))
        _draw_row(axes[0], images, slices.extent, scale, "Density / mean")
        for ax in axes[0]:
            ax.set_title(f"A slab {slices.depth[1] - slices.depth[0]:.3g} Mpc/h thick")
    for ax, name in zip(axes[0], LINES, strict=True):
        ax.set_title(f"{label_of(scores, name)}\n{ax.get_title()}")
    figure.suptitle(title_of(scores))
    return figure


def _draw_row(
    axes: Sequence[Axes],
    images: list[np.ndarray],
    extent: tuple[float, float],
    scale: Normalize,
    label: str,
) -> None:
    for ax, image in zip(axes, images, strict=True):
        shown = ax.imshow(
            image.T, "inferno", scale, origin="lower", interpolation="none", extent=2 * extent
        )
        ax.set(xlabel="x [Mpc/h]", autoscale_on=False)
    axes[0].set_ylabel("y [Mpc/h]")
    axes[0].figure.colorbar(shown, ax=axes, label=label, shrink=0.9, pad=0.015, format="{x:g}")


def _densest_particles(view: CloseUp, spacing: float) -> np.ndarray:
    """In each pixel, the highest density around any of its particles, in units of the mean."""
    distances = KDTree(view.positions).query(view.positions, [N_NEIGHBOURS + 1])[0][:, 0]
    density = N_NEIGHBOURS / (4 / 3 * np.pi * np.maximum(distances / spacing, 1e-3) ** 3)
    pixels = ((view.positions[:, :2] / view.sides[:2] + 0.5) * N_PIXELS).astype(int)
    image = np.full((N_PIXELS, N_PIXELS), LOCAL_DENSITIES.vmin, float)
    np.maximum.at(image, tuple(pixels.clip(0, N_PIXELS - 1).T), density)
    return image


def _radii(haloes: np.ndarray, spacing: float) -> np.ndarray:
    return spacing * np.cbrt(haloes[:, 3] / (4 / 3 * np.pi * HALO_DENSITY))


def lacking_haloes(haloes: np.ndarray, exact: np.ndarray, spacing: float) -> np.ndarray:
    """Those of `exact` that overlap none of `haloes`; both are as in a `CloseUp`."""
    distances = np.linalg.norm(exact[:, None, :3] - haloes[:, :3], axis=2)
    reach = 2 * np.minimum.outer(_radii(exact, spacing), _radii(haloes, spacing))
    return exact[~(distances < reach).any(axis=1)]


def _draw_close_ups(axes: Sequence[Axes], views: list[CloseUp], spacing: float) -> None:
    exact = views[-1]
    images, half = [_densest_particles(view, spacing) for view in views], exact.sides[0] / 2
    _draw_row(axes, images, (-half, half), LOCAL_DENSITIES, "Density around a particle / mean")
    for ax, view in zip(axes, views, strict=True):
        for centre, radius in zip(view.haloes[:, :2], _radii(view.haloes, spacing), strict=True):
            ax.add_artist(Circle(centre, radius, fill=False, color=SKY, linewidth=0.6))
        lacking = lacking_haloes(view.haloes, exact.haloes, spacing)
        ax.plot(*lacking[:, :2].T, "x", color=LACKING, markersize=7, markeredgewidth=1.3)
        missing = f", {len(lacking)} missing (×)" * (view is not exact)
        ax.set_title(f"{len(view.haloes)} haloes in {exact.sides[2]:.3g} Mpc/h of depth{missing}")


def stacked(positions: np.ndarray, haloes: np.ndarray, radius: float) -> np.ndarray:
    """The mean image of the particles within `radius` of `haloes`, as shares of their members.

    Each centre is first moved to the nearest peak, since a halo's place differs between runs.
    """
    tree, image = KDTree(positions), np.zeros((STACK_PIXELS,) * 2)
    for centre, n_members in zip(haloes[:, :3], haloes[:, 3], strict=True):
        for reach in radius * np.array([0.8, 0.6, 0.4, 0.4]):
            if near := tree.query_ball_point(centre, reach):
                centre = positions[near].mean(axis=0)
        if near := tree.query_ball_point(centre, np.sqrt(3) * radius):
            x, y, _ = (positions[near] - centre).T
            counts = np.histogram2d(x, y, STACK_PIXELS, [(-radius, radius)] * 2)[0]
            image += counts / n_members
    return image / len(haloes)


def _draw_stacks(axes: Sequence[Axes], views: list[CloseUp], spacing: float) -> None:
    haloes, radius = views[-1].haloes, STACK_RADIUS * spacing
    images = [gaussian_filter(stacked(view.positions, haloes, radius), 1) for view in views]
    images = [image / images[-1].max() for image in images]
    _draw_row(axes, images, (-radius, radius), Normalize(0, 1), "Density / the last panel's peak")
    for ax, image in zip(axes, images, strict=True):
        ax.set_title(f"Those {len(haloes)} haloes, averaged: peak {image.max():.2f}")
