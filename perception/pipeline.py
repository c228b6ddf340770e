"""One photo through all three networks."""

from pathlib import Path

import numpy as np
from cv2.typing import MatLike

from perception.labels import DEFECT_LABELS
from perception.model_files import SHIPPED
from perception.objects import ObjectFinder
from perception.results import Detection, Perceived, area, shared_area
from perception.segmenter import WireSegmenter, wires_in
from perception.strands import StrandFinder


class Pipeline:
    def __init__(self, weights: Path = SHIPPED) -> None:
        self.segmenter = WireSegmenter(weights)
        self.strands = StrandFinder(weights)
        self.objects = ObjectFinder(weights)

    def __call__(self, image: MatLike) -> Perceived:
        size_wh = image.shape[1], image.shape[0]
        small = self.segmenter.shrink(image)
        log_odds = self.segmenter.log_odds(small)
        wires = wires_in(log_odds, size_wh)
        objects = self.objects(small, size_wh)
        strands = [s for s in self.strands(image, wires) if not _is_part_of(s, objects)]
        return Perceived(size_wh, wires, strands + objects, log_odds)


def _is_part_of(strand: Detection, objects: list[Detection]) -> bool:
    """A twig or a shred within a foreign object, which raises its own finding, is no strand."""
    box = np.array(strand.box_xyxy)
    hazards = np.array([o.box_xyxy for o in objects if o.label in DEFECT_LABELS]).reshape(-1, 4)
    return bool((shared_area(box, hazards) > 0.5 * area(box)).any())
