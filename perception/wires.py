"""From a wire mask to curves.

The mask's centre lines are cut on a grid into short connected components, so that wires which
cross or touch fall apart. Straight components are kept, clustered from the best-aligned pair
upward, and each cluster is fitted by least squares along its own direction.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from cv2.typing import MatLike
from scipy.spatial import KDTree

from perception.results import Wire

_CELL_PX = 32
_MIN_PIECE_PX = 7.0
_MAX_GAP_PX = 170.0
_MAX_BEND_RAD = 0.3
_MIN_WIRE_PX = 48.0
_MAX_PIECES = 2000
_MAX_WIDTH_PX = 100


@dataclass(frozen=True)
class _Pieces:
    centres_xy: np.ndarray
    directions_xy: np.ndarray
    lengths_px: np.ndarray
    tolerances_px: np.ndarray  # how far each may lie from its wire's curve


@dataclass(frozen=True)
class _Curve:
    origin_xy: np.ndarray
    axes_xy: np.ndarray  # rows: along, across
    extent_px: tuple[float, float]
    coefficients: np.ndarray
    misfit: float  # the worst residual, in tolerances

    def points_xy(self, step_px: float) -> np.ndarray:
        along = np.linspace(*self.extent_px, int(np.ptp(self.extent_px) / step_px) + 2)
        across = np.polyval(self.coefficients, along / np.ptp(self.extent_px))
        return np.asarray(self.origin_xy + np.stack([along, across], 1) @ self.axes_xy)


def extract_wires(mask: MatLike) -> list[Wire]:
    """`mask` is uint8, non-zero on wire."""
    pieces = _straight_pieces(mask)
    wires = []
    for members in _cluster(pieces):
        if pieces.lengths_px[members].sum() >= _MIN_WIRE_PX:
            curve = _fit(pieces, members)
            points_xy = np.clip(curve.points_xy(16), 0, mask.shape[::-1])
            width_px = _width_px(mask, points_xy)
            if width_px > 0 and np.ptp(curve.extent_px) > 6 * width_px:
                wires.append(Wire(points_xy, width_px))
    return wires


def _straight_pieces(mask: MatLike) -> _Pieces:
    depth = cv2.GaussianBlur(cv2.distanceTransform(mask, cv2.DIST_L2, 3), (5, 5), 1.0)
    ridge = ((cv2.Laplacian(depth, cv2.CV_32F) < -0.25) & (mask > 0)).astype(np.uint8)
    ridge[::_CELL_PX] = ridge[:, ::_CELL_PX] = 0
    labels = cv2.connectedComponents(ridge)[1]
    y, x = np.divmod(np.flatnonzero(ridge.view(bool)), mask.shape[1])
    piece = labels[y, x].astype(int) - 1
    counts = np.bincount(piece)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.asarray(np.bincount(piece, values) / counts)

    centres_xy = np.stack([mean(x), mean(y)], 1)
    dx, dy = x - centres_xy[piece, 0], y - centres_xy[piece, 1]
    spreads, axes = np.linalg.eigh(
        np.stack([mean(dx * dx), mean(dx * dy), mean(dx * dy), mean(dy * dy)], 1).reshape(-1, 2, 2)
    )
    thickness_px, lengths_px = np.sqrt(12 * np.abs(spreads) + 1).T
    straight = (lengths_px >= _MIN_PIECE_PX) & (thickness_px < np.minimum(lengths_px / 2.5, 6))
    kept = np.flatnonzero(straight)
    kept = kept[np.argsort(-lengths_px[kept])[:_MAX_PIECES]]
    tolerances_px = 2.0 + 0.4 * mean(depth[y, x])
    return _Pieces(centres_xy[kept] + 0.5, axes[kept, :, 1], lengths_px[kept], tolerances_px[kept])


def _cluster(pieces: _Pieces) -> list[list[int]]:
    """Agglomerative clustering that refuses any merger which no smooth curve fits."""
    one, other = KDTree(pieces.centres_xy).query_pairs(_MAX_GAP_PX, output_type="ndarray").T
    between = pieces.centres_xy[other] - pieces.centres_xy[one]
    gap_px = np.linalg.norm(between, axis=1)
    a, b = pieces.directions_xy[one], pieces.directions_xy[other]
    bend_rad = np.arccos(np.minimum(np.abs((a * b).sum(1)), 1))
    offsets_px = [np.abs(d[:, 0] * between[:, 1] - d[:, 1] * between[:, 0]) for d in (a, b)]
    offset_px = np.minimum(*offsets_px)
    near = (bend_rad < _MAX_BEND_RAD) & (offset_px < pieces.tolerances_px[one] + 0.06 * gap_px)
    order = np.argsort((offset_px + 10 * bend_rad + 0.1 * gap_px)[near])

    cluster_of = list(range(len(pieces.lengths_px)))
    clusters = {index: [index] for index in cluster_of}
    refused = set()
    for first, second in np.stack([one, other], 1)[near][order].tolist():
        keep, drop = sorted((cluster_of[first], cluster_of[second]))
        attempt = keep, drop, len(clusters[keep]), len(clusters[drop])
        if keep == drop or attempt in refused:
            continue
        if _fit(pieces, clusters[keep] + clusters[drop]).misfit > 1:
            refused.add(attempt)
            continue
        for index in clusters[drop]:
            cluster_of[index] = keep
        clusters[keep] += clusters.pop(drop)
    return list(clusters.values())


def _fit(pieces: _Pieces, members: list[int]) -> _Curve:
    centres_xy = pieces.centres_xy[members]
    halves_xy = pieces.directions_xy[members] * pieces.lengths_px[members, None] / 2
    ends_xy = np.concatenate([centres_xy - halves_xy, centres_xy + halves_xy])
    origin_xy = centres_xy.mean(0)
    (xx, xy), (_, yy) = (ends_xy - origin_xy).T @ (ends_xy - origin_xy)
    angle = np.arctan2(2 * xy, xx - yy) / 2
    axes_xy = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    along, across = axes_xy @ (ends_xy - origin_xy).T
    length_px = along.max() - along.min()
    powers = np.vander(along / length_px, 2 if len(members) < 3 else 3 if length_px < 400 else 4)
    coefficients = np.linalg.lstsq(powers, across, rcond=None)[0]
    residuals_px = (powers @ coefficients - across).reshape(2, -1).mean(0)
    misfit = (np.abs(residuals_px) / pieces.tolerances_px[members]).max()
    return _Curve(origin_xy, axes_xy, (along.min(), along.max()), coefficients, misfit)


def normals_xy(points_xy: np.ndarray) -> np.ndarray:
    """Unit normals of a curve. They point down the picture for a curve that runs to the right."""
    tangents = np.gradient(points_xy, axis=0)
    lengths = np.linalg.norm(tangents, axis=1, keepdims=True)
    return np.asarray(tangents[:, ::-1] * [-1, 1] / np.maximum(lengths, 1e-9))


def _width_px(mask: MatLike, points_xy: np.ndarray) -> float:
    """The mask's unbroken run across the curve: the mean of the middle half of the runs."""
    steps = np.arange(0.25, _MAX_WIDTH_PX / 2, 0.5)[:, None, None] * normals_xy(points_xy)
    runs = np.zeros(len(points_xy))
    for side in (steps, -steps):
        where = (points_xy + side - 0.5).astype(np.float32)
        inside = cv2.remap(mask, where[..., 0], where[..., 1], cv2.INTER_NEAREST) > 0
        runs += np.logical_and.accumulate(inside).sum(0) * 0.5
    runs = np.sort(runs[runs > 0])
    quarter = len(runs) // 4
    return float(runs[quarter : len(runs) - quarter].mean()) if len(runs) else 0.0
