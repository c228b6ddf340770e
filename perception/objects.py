"""Finds fittings and foreign objects with LW-FORNet."""

from pathlib import Path

import numpy as np
from cv2.typing import MatLike

from perception.model_files import load_settings
from perception.photos import resized
from perception.results import Detection, area, as_box, iou, shared_area
from perception.runtimes.cpu import CpuNetwork

_PREFERRED_SHRINK = 6
_SAME_IOU = 0.45
_SAME_CONTAINED = 0.85
_VOTER_SHARE = 0.5
_MAX_PER_CLASS = 100


class ObjectFinder:
    def __init__(self, weights: Path) -> None:
        settings = load_settings(weights, "objects")
        self.thresholds, self._long_sides_px = settings.thresholds, settings.long_side_px
        self._network = CpuNetwork(weights / "objects.onnx")

    def __call__(
        self, image: MatLike, size_wh: tuple[int, int], floor: float | None = None
    ) -> list[Detection]:
        """`image` is a photo of `size_wh`, or a smaller copy of it."""
        long_side_px = np.clip(max(size_wh) / _PREFERRED_SHRINK, *self._long_sides_px)
        small = resized(image, long_side_px / max(image.shape), 32)
        boxes_xywh, scores = (output[0] for output in self._network(small[None]))
        centres, halves = boxes_xywh[:, None, :2], boxes_xywh[:, None, 2:] / 2
        corners = (centres + halves * [[-1], [1]]) * np.divide(size_wh, small.shape[1::-1])
        boxes_xyxy = np.clip(corners, 0, size_wh).reshape(-1, 4)
        return [
            Detection(label, round(score, 3), as_box(box))
            for column, (label, threshold) in enumerate(self.thresholds.items())
            for score, box in _distinct(boxes_xyxy, scores[:, column], floor or threshold)
        ]


def _distinct(
    boxes_xyxy: np.ndarray, scores: np.ndarray, threshold: float
) -> list[tuple[float, np.ndarray]]:
    """Non-maximum suppression, in which the boxes that overlap the winner vote on its edges."""
    voters = np.flatnonzero(scores >= threshold * _VOTER_SHARE)
    left = voters[scores[voters] >= threshold]
    kept: list[tuple[float, np.ndarray]] = []
    while len(left) and len(kept) < _MAX_PER_CLASS:
        best = left[scores[left].argmax()]
        box, boxes = boxes_xyxy[best], boxes_xyxy[left]
        agree = (iou(box, boxes_xyxy[voters]) > 0.6) & (
            scores[voters] >= scores[best] * _VOTER_SHARE
        )
        votes = scores[voters] * (agree | (voters == best))
        kept.append((float(scores[best]), np.average(boxes_xyxy[voters], 0, votes)))
        inside = shared_area(box, boxes) >= _SAME_CONTAINED * np.minimum(area(box), area(boxes))
        left = left[(iou(box, boxes) < _SAME_IOU) & ~inside]
    return kept
