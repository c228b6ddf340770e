"""One photo through all three networks."""

from pathlib import Path

import numpy as np
from cv2.typing import MatLike

from perception.labels import DEFECT_LABELS, STRAND_LABEL
from perception.model_files import SHIPPED
from perception.objects import ObjectFinder
from perception.results import Detection, Perceived, Wire, area, shared_area, wire_points_in
from perception.segmenter import WireSegmenter, wires_in
from perception.strands import StrandFinder


class Pipeline:
    def __init__(self, weights: Path = SHIPPED) -> None:
        self._segmenter = WireSegmenter(weights)
        self._strands = StrandFinder(weights)
        self._objects = ObjectFinder(weights)
        self.thresholds = self._segmenter.settings.thresholds | self._objects.thresholds
        self.thresholds[STRAND_LABEL] = self._strands.threshold

    def __call__(self, image: MatLike, floor: float | None = None) -> Perceived:
        """A `floor` adds the detections down to that score, and changes none of the others."""
        size_wh = image.shape[1], image.shape[0]
        small = self._segmenter.shrink(image)
        log_odds = self._segmenter.log_odds(small)
        wires = wires_in(log_odds, size_wh)
        objects = [  # a branch that touches no wire is a tree behind the line
            found
            for found in self._objects(image, small, wires, floor)
            if found.label != "branch" or len(wire_points_in(found.box_xyxy, wires))
        ]
        hazards = [
            o for o in objects if o.label in DEFECT_LABELS and o.score >= self.thresholds[o.label]
        ]
        strands = [s for s in self._strands(image, wires, floor) if not _is_part_of(s, hazards)]
        broken = [s for s in strands if s.score >= self._strands.threshold]
        wires = [wire for wire in wires if not any(_is_loose(wire, s) for s in broken)]
        return Perceived(size_wh, wires, strands + objects, log_odds)


def _is_loose(wire: Wire, strand: Detection) -> bool:
    """A wire that lies mostly within a broken strand's box is that strand."""
    return len(wire_points_in(strand.box_xyxy, [wire])) > 0.7 * len(wire.resampled(4))


def _is_part_of(strand: Detection, hazards: list[Detection]) -> bool:
    """A twig or a shred within a foreign object, which raises its own finding, is no strand."""
    box, boxes = np.array(strand.box_xyxy), np.reshape([h.box_xyxy for h in hazards], (-1, 4))
    return bool((shared_area(box, boxes) > 0.5 * area(box)).any())
