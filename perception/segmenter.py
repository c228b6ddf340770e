"""Finds the wires in a photo with BA-NetV2."""

from pathlib import Path

import cv2
import numpy as np
from cv2.typing import MatLike
from scipy.special import logit

from perception.model_files import load_settings
from perception.photos import resized
from perception.results import Wire
from perception.runtimes.cpu import CpuNetwork
from perception.wires import extract_wires

MASK_SPREAD_PX = 2.2  # labels, and so masks, are wider than the wire: the two add in quadrature


class WireSegmenter:
    def __init__(self, weights: Path) -> None:
        self.settings = load_settings(weights, "wires")
        self._network = CpuNetwork(weights / "wires.onnx")

    def shrink(self, image: MatLike) -> MatLike:
        return resized(image, min(self.settings.long_side_px[1] / max(image.shape), 1), 16)

    def log_odds(self, small: MatLike) -> MatLike:
        """At half the size of `small`, and shifted so that zero is the threshold."""
        shift = np.float32(logit(self.settings.thresholds["wire"]))
        return np.asarray(self._network(small[None])[0][0] - shift)


def wire_mask(log_odds: MatLike, size_wh: tuple[int, int]) -> MatLike:
    return (cv2.resize(log_odds, size_wh) > 0) * np.uint8(255)


def wires_in(log_odds: MatLike, size_wh: tuple[int, int]) -> list[Wire]:
    """The wires of a photo of the given size."""
    mask = wire_mask(log_odds, (2 * log_odds.shape[1], 2 * log_odds.shape[0]))
    scale_xy = np.divide(size_wh, mask.shape[::-1])
    return [
        Wire(wire.points_xy * scale_xy, true_width_px(wire.width_px) * scale_xy.mean())
        for wire in extract_wires(mask)
    ]


def true_width_px(mask_width_px: float) -> float:
    return float(max(mask_width_px**2 - MASK_SPREAD_PX**2, 1) ** 0.5)
