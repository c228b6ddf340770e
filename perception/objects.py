"""Finds fittings and foreign objects with LW-FORNet."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from cv2.typing import MatLike

from perception import close_looks
from perception.close_looks import inner_part
from perception.model_files import load_settings
from perception.photos import resized
from perception.results import Detection, Wire, area, as_box, iou, shared_area
from perception.runtimes.cpu import CpuNetwork

_PREFERRED_SHRINK = 6
_SMALL_PX = 300  # in the photo. Anything smaller lies whole in a tile that covers its centre
_SIZE_SLACK = 1.4  # two looks do not agree on a size
_HINT_SCORE = 0.25
_SAME_IOU = 0.45
_SAME_CONTAINED = 0.85
_VOTER_SHARE = 0.5
_MAX_PER_CLASS, _MOST_VOTERS = 60, 600


class ObjectFinder:
    def __init__(self, weights: Path) -> None:
        settings = load_settings(weights, "objects")
        self.thresholds, self._long_sides_px = settings.thresholds, settings.long_side_px
        self._network = CpuNetwork(weights / "objects.onnx")

    def __call__(
        self,
        image: MatLike,
        small: MatLike,
        wires: Sequence[Wire] = (),
        floor: float | None = None,
    ) -> list[Detection]:
        """`small` is the photo, or a smaller copy of it. Closer looks judge the small objects."""
        size_wh = image.shape[1], image.shape[0]
        shrink = max(size_wh) / np.clip(max(size_wh) / _PREFERRED_SHRINK, *self._long_sides_px)
        boxes, scores = self._look(small, np.array([0, 0, *size_wh]), shrink)
        if max(size_wh) >= close_looks.FROM_SIDE_PX:
            hints = self._detections(boxes, scores * _is_small(boxes)[:, None], _HINT_SCORE)
            first_looks, looks = np.ones(len(boxes), bool), []
            for tile in close_looks.tiles_xyxy(size_wh, wires, hints):
                pixels, whole = (
                    image[tile[1] : tile[3], tile[0] : tile[2]],
                    inner_part(tile, size_wh, 16),
                )
                close_boxes, close_scores = self._look(pixels, tile, close_looks.SHRINK)
                kept = _is_small(close_boxes, _SIZE_SLACK) & _is_within(close_boxes, whole)
                looks.append((close_boxes[kept], close_scores[kept]))
                first_looks &= ~(
                    _is_small(boxes) & _is_within(boxes, inner_part(tile, size_wh, 64))
                )
            looks.append((boxes[first_looks], scores[first_looks]))
            boxes, scores = (np.vstack(each) for each in zip(*looks, strict=True))
        return self._detections(boxes, scores, floor)

    def _look(
        self, pixels: MatLike, place_xyxy: np.ndarray, shrink: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Boxes in the photo, and their scores, from pixels that show a part of it."""
        low_xy, high_xy = place_xyxy.reshape(2, 2)
        small = resized(pixels, (high_xy - low_xy).max() / shrink / max(pixels.shape), 32)
        boxes_xywh, scores = (output[0] for output in self._network(small[None]))
        centres, halves = boxes_xywh[:, None, :2], boxes_xywh[:, None, 2:] / 2
        corners = (centres + halves * [[-1], [1]]) * (high_xy - low_xy) / small.shape[1::-1]
        return np.clip(corners + low_xy, low_xy, high_xy).reshape(-1, 4), scores

    def _detections(
        self, boxes_xyxy: np.ndarray, scores: np.ndarray, floor: float | None
    ) -> list[Detection]:
        return [
            Detection(label, round(score, 3), as_box(box))
            for column, (label, threshold) in enumerate(self.thresholds.items())
            for score, box in _distinct(boxes_xyxy, scores[:, column], floor or threshold)
        ]


def _is_small(boxes_xyxy: np.ndarray, slack: float = 1) -> np.ndarray:
    return np.asarray((boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]).max(1) < slack * _SMALL_PX)


def _is_within(boxes_xyxy: np.ndarray, outer_xyxy: np.ndarray) -> np.ndarray:
    return np.asarray(((boxes_xyxy - outer_xyxy) * [1, 1, -1, -1] >= 0).all(1))


def _distinct(
    boxes_xyxy: np.ndarray, scores: np.ndarray, threshold: float
) -> list[tuple[float, np.ndarray]]:
    """Non-maximum suppression, in which the boxes that overlap the winner vote on its edges."""
    voters = np.flatnonzero(scores >= threshold * _VOTER_SHARE)
    voters = voters[np.argsort(-scores[voters], kind="stable")[:_MOST_VOTERS]]
    boxes_xyxy, scores, voters = boxes_xyxy[voters], scores[voters], np.arange(len(voters))
    left = voters[scores[voters] >= threshold]
    kept: list[tuple[float, np.ndarray]] = []
    while len(left) and len(kept) < _MAX_PER_CLASS:
        best = left[scores[left].argmax()]
        box, boxes = boxes_xyxy[best], boxes_xyxy[left]
        agree = (iou(box, boxes_xyxy) > 0.6) & (scores[voters] >= scores[best] * _VOTER_SHARE)
        votes = scores[voters] * (agree | (voters == best))
        kept.append((float(scores[best]), votes @ boxes_xyxy / votes.sum()))
        inside = shared_area(box, boxes) >= _SAME_CONTAINED * np.minimum(area(box), area(boxes))
        left = left[(iou(box, boxes) < _SAME_IOU) & ~inside]
    return kept
