"""Looks along each wire for broken strands."""

from pathlib import Path

import numpy as np
from cv2.typing import MatLike
from scipy.special import expit, logit

from perception.labels import STRAND_LABEL
from perception.model_files import load_settings
from perception.patches import PATCH_WH, WIRE_PX, Strip, straighten
from perception.results import Detection, Wire, as_box, shared_area
from perception.runtimes.cpu import CpuNetwork

_BATCH = 16
_MAP_STRIDE = 4
_DOUBTFUL = (0.3, 0.999)


class StrandFinder:
    def __init__(self, weights: Path) -> None:
        self.threshold = load_settings(weights, "strands").thresholds[STRAND_LABEL]
        self._network = CpuNetwork(weights / "strands.onnx")

    def __call__(
        self, image: MatLike, wires: list[Wire], floor: float | None = None
    ) -> list[Detection]:
        width = PATCH_WH[0]
        strips = [straighten(image, wire) for wire in wires]
        windows = [(strip, start) for strip in strips for start in strip.window_starts(width)]
        hits = []
        for first in range(0, len(windows), _BATCH):
            batch = windows[first : first + _BATCH]
            patches = np.stack([strip.pixels[:, start : start + width] for strip, start in batch])
            for (strip, start), score, pixels in zip(batch, *self._network(patches), strict=True):
                if _DOUBTFUL[0] < score < _DOUBTFUL[1]:
                    score = self._second_opinion(strip, start, pixels, score)
                if score >= (floor or self.threshold):
                    box = np.clip(_strand_box(strip, start, pixels), 0, image.shape[1::-1])
                    hits.append((float(score), box.ravel()))
        return _best_of_each(hits)

    def _second_opinion(
        self, strip: Strip, start: int, strand_map: np.ndarray, score: float
    ) -> float:
        """Averages in the patch that is centred on the suspect, mirrored each way."""
        width = PATCH_WH[0]
        middle = start + _MAP_STRIDE * np.average(
            np.arange(strand_map.shape[1]), weights=strand_map.max(0) ** 2 + 1e-9
        )
        start = int(np.clip(middle - width / 2, 0, strip.pixels.shape[1] - width))
        patch = strip.pixels[:, start : start + width]
        scores = self._network(np.stack([patch[::-1], patch[:, ::-1], patch[::-1, ::-1]]))[0]
        return float(expit(logit(np.clip([score, *scores], 1e-6, 1 - 1e-6)).mean()))


def _strand_box(strip: Strip, start: int, strand_map: np.ndarray) -> np.ndarray:
    """Round the pixels that the segmentation head blames, and the wire beside them."""
    rows, columns = np.argwhere(strand_map >= 0.5 * strand_map.max()).T * _MAP_STRIDE + 2
    columns = columns + start
    points_xy = np.vstack([strip.to_photo(columns, rows), strip.centres_xy[columns]])
    margin_px = 1.5 * WIRE_PX * strip.step_px
    return np.array([points_xy.min(0) - margin_px, points_xy.max(0) + margin_px])


def _best_of_each(hits: list[tuple[float, np.ndarray]]) -> list[Detection]:
    """Overlapping patches see the same strand, so of boxes that touch only the best is kept."""
    kept: list[Detection] = []
    for score, box in sorted(hits, key=lambda hit: -hit[0]):
        if not any(shared_area(box, np.array(other.box_xyxy)) for other in kept):
            kept.append(Detection(STRAND_LABEL, round(score, 3), as_box(box)))
    return kept
