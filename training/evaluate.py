"""Scores weights on labelled photos, through the same pipeline that flies."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from line.camera import Lens
from perception.labels import ALL_LABELS, STRAND_LABEL
from perception.pipeline import Pipeline
from perception.results import Detection, iou, shared_area
from perception.segmenter import wire_mask
from training.datasets import Example, intact_examples, object_examples, wire_examples
from training.scenes import FRAME_WH, RENDERED, renderings

THRESHOLDS = expit(np.arange(-2, 6.01, 0.125))
_MATCH_IOU = 0.5


@dataclass
class Tally:
    """One class on real or on rendered photos."""

    photos: int = 0
    truths: int = 0
    scores: list[float] = field(default_factory=list)
    correct: list[bool] = field(default_factory=list)

    def add(self, detections: list[Detection], truth_xyxy: np.ndarray) -> None:
        """A box matches at IoU 0.5. A strand, which is mostly empty box, matches by any overlap."""
        self.photos += 1
        self.truths += len(truth_xyxy)
        for found in sorted(detections, key=lambda detection: -detection.score):
            box = np.array(found.box_xyxy)
            is_strand = found.label == STRAND_LABEL
            fits = np.sign(shared_area(box, truth_xyxy)) if is_strand else iou(box, truth_xyxy)
            self.scores.append(found.score)
            self.correct.append(bool(fits.max(initial=0) >= _MATCH_IOU))
            if self.correct[-1]:
                truth_xyxy = np.delete(truth_xyxy, fits.argmax(), 0)

    def right_and_wrong(self, threshold: float = 0) -> tuple[int, int]:
        kept = np.array(self.correct, bool)[np.array(self.scores) >= threshold]
        return int(kept.sum()), int((~kept).sum())


@dataclass
class Evaluation:
    tallies: dict[tuple[str, str], Tally] = field(default_factory=lambda: defaultdict(Tally))
    # Per source: shared and combined wire pixels, for each threshold that was asked for.
    wire_pixels: dict[str, np.ndarray] = field(default_factory=dict)

    def wire_iou(self) -> dict[str, np.ndarray]:
        """Pixels are pooled over a source's photos. A source without wires has no IoU."""
        pooled = self.wire_pixels.items()
        return {
            source: px[:, 0] / np.maximum(px[:, 1], 1) for source, px in pooled if px[:, 2].any()
        }


def examples(data: Path, split: str, renders: int) -> Iterator[Example]:
    yield from wire_examples(data, split)
    yield from intact_examples(data, split)
    yield from object_examples(data, split)
    for frame in renderings(split, renders, (), FRAME_WH, Lens().focal_px(FRAME_WH[0])):
        yield Example(RENDERED, frame.image, None, frame.boxes(ALL_LABELS), ALL_LABELS)


def evaluate(
    pipeline: Pipeline, photos: Iterator[Example], wire_thresholds: np.ndarray | None = None
) -> Evaluation:
    result, own = Evaluation(), pipeline.segmenter.settings.thresholds["wire"]
    shifts = logit([own] if wire_thresholds is None else wire_thresholds) - logit(own)
    for example in photos:
        perceived = pipeline(example.image)
        if example.mask is not None:
            truth = np.asarray(example.mask) > 127
            masks = (wire_mask(perceived.wire_log_odds - s, perceived.size_wh) > 0 for s in shifts)
            pixels = [
                [np.count_nonzero(each) for each in (m & truth, m | truth, truth)] for m in masks
            ]
            result.wire_pixels[example.source] = result.wire_pixels.get(
                example.source, 0
            ) + np.array(pixels)
        group = RENDERED if example.source == RENDERED else "real"
        for label in example.labelled:
            found = [detection for detection in perceived.detections if detection.label == label]
            boxes = example.boxes[example.boxes[:, 0] == ALL_LABELS.index(label), 1:]
            result.tallies[label, group].add(found, boxes)
    return result
