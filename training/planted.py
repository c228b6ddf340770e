"""Photos with one strand drawn on them, since no real photo of a broken strand is at hand."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.random import Generator

from perception.labels import ALL_LABELS, STRAND_LABEL
from perception.results import Wire
from perception.segmenter import true_width_px
from perception.wires import extract_wires
from training.datasets import Example
from training.drawn_strands import TRAINING_SHAPES, UNSEEN_SHAPES, with_strand
from training.drawn_wires import draw_conductors

TRAINED, UNSEEN, COMPOSITE = PLANTED = (
    "drawn, trained shapes",
    "drawn, unseen shapes",
    "drawn, 20 MP composites",
)
_COMPOSITE_PIXELS = 20e6
_COMPOSITE_STRAND_PX = 3.0
_COMPOSITE_WIRES_PX = (8, 28)
_JPEG_QUALITY = 90


def _broken(
    source: str, photo: Example, image: MatLike, wires: Sequence[Wire], rng: Generator
) -> Iterator[Example]:
    shapes = TRAINING_SHAPES * (source != UNSEEN) + UNSEEN_SHAPES * (source != TRAINED)
    width_px = _COMPOSITE_STRAND_PX if source == COMPOSITE else None
    if broken := with_strand(image, wires[int(rng.integers(len(wires)))], rng, shapes, width_px):
        jpeg = cv2.imencode(".jpg", broken[0], [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
        left, top, width, height = cv2.boundingRect(broken[1])
        box = np.array([[ALL_LABELS.index(STRAND_LABEL), left, top, left + width, top + height]])
        image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
        yield Example(source, image, None, box, (STRAND_LABEL,), photo.name)


def planted(photo: Example, rng: Generator, composite: bool) -> Iterator[Example]:
    """Two strands each of trained and unseen shapes, on any of the photo's labelled wires.

    A composite is the photo enlarged, with thin conductors drawn across it. Its strand is on one of
    those or, as often, on an enlarged real wire.
    """
    labelled = [] if len(photo.boxes) else extract_wires(np.asarray(photo.mask))
    if not (wires := [Wire(w.points_xy, true_width_px(w.width_px)) for w in labelled]):
        return
    for source in (TRAINED, UNSEEN) * 2:
        yield from _broken(source, photo, photo.image, wires, rng)
    if composite:
        scale = (_COMPOSITE_PIXELS / np.prod(photo.image.shape[:2])) ** 0.5
        image = cv2.resize(photo.image, None, None, scale, scale)
        unused = np.zeros(image.shape[:2], np.uint8)
        drawn = draw_conductors(image, unused, rng.uniform(*_COMPOSITE_WIRES_PX), rng)[:1]
        enlarged = [Wire(wire.points_xy * scale, wire.width_px * scale) for wire in wires]
        yield from _broken(COMPOSITE, photo, image, drawn if rng.random() < 0.5 else enlarged, rng)
