"""Draws a broken strand on a wire in any picture, in that wire's own colour."""

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.random import Generator

from perception.results import Wire
from perception.wires import normals_xy
from sim.defects import strand_curves
from sim.render import draw_thread

_NOMINAL_WIRE_PX = 8  # strand widths are given for a wire of this width
_THINNEST_PX = 0.7


def draw_strand(
    image: MatLike, wire: Wire, rng: Generator, between: tuple[float, float]
) -> tuple[MatLike, MatLike]:
    """A copy with a strand that starts `between` two shares of the wire, and the strand's mask."""
    image, mask = image.copy(), np.zeros((*image.shape[:2], 1), np.uint8)
    points_xy = wire.resampled(1)
    root = int(rng.uniform(*between) * len(points_xy))
    down = normals_xy(points_xy)[root]
    axes = np.array([[down[1], -down[0]], -down]) * wire.width_px
    nearby_xy = (points_xy[max(root - 20, 0) : root + 20, None] - 0.5).astype(np.float32)
    metal = cv2.remap(image, nearby_xy[..., 0], nearby_xy[..., 1], cv2.INTER_LINEAR).mean((0, 1))
    colour = metal * rng.uniform(0.85, 1.25) + (rng.uniform(0, 90) if rng.random() < 0.2 else 0)
    width_px = rng.uniform(0.7, 1.3) if rng.random() < 0.6 else rng.uniform(1.3, 2.6)
    width_px = max(width_px * wire.width_px / _NOMINAL_WIRE_PX, _THINNEST_PX)
    for curve in strand_curves(rng):
        strand_xy = points_xy[root] + curve @ axes
        draw_thread(image, strand_xy, width_px, colour)
        draw_thread(mask, strand_xy, width_px, np.array([255.0]))
    return image, mask[..., 0]
