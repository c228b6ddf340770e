"""What the patch classifier learns from.

Patches are cut along the wires that the trained segmenter finds, so they hold its real mistakes:
tower steel, fittings and wrong widths. No real broken strand is among them. The strands are
rendered in 3-D, or drawn on real and rendered wires before the camera's blur and noise are added.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from line.camera import Lens
from perception.labels import STRAND_LABEL
from perception.networks.patchnet import PatchNet
from perception.patches import PATCH_WH, WIRE_PX, straighten
from perception.photos import read_photo, resized
from perception.segmenter import WireSegmenter, wires_in
from sim.defects import strand_curves
from sim.render import draw_thread
from training.augment import placing, relit
from training.datasets import photo_paths, wire_examples
from training.loop import Task
from training.pretrained import start_patchnet
from training.scenes import FRAME_WH, renderings

_STOCK_WH = (256, 96)  # larger than a patch, to leave room for jitter
_CLOSE_UP_WH = (1280, 768)
_SEEN_PX = 12.0  # a strand shows if this many of its pixels are clear of the wire
_UNSEEN_PX = 3.0


@dataclass(frozen=True)
class _Stock:
    pixels: MatLike
    strand: MatLike | None  # the mask of a rendered strand in it
    on_wire: bool  # known to follow a real wire, so a strand may be drawn on it
    clutter: float


def _cut(
    image: MatLike, log_odds: MatLike, wire_mask: MatLike | None, strand_mask: MatLike | None
) -> Iterator[_Stock]:
    width, middle = _STOCK_WH[0], _STOCK_WH[1] // 2
    blank = np.zeros(image.shape[:2], np.uint8)
    for wire in wires_in(log_odds, (image.shape[1], image.shape[0])):
        strip = straighten(image, wire, _STOCK_WH)
        wires, strands = (
            straighten(blank if mask is None else mask, wire, _STOCK_WH).pixels
            for mask in (wire_mask, strand_mask)
        )
        for start in strip.window_starts(width):
            columns = slice(start, start + width)
            pixels, strand = strip.pixels[:, columns].copy(), strands[:, columns]
            on_wire = (wires[middle, columns] > 127).mean() > 0.9
            clutter = np.abs(np.diff(pixels[16:-16, :, 1].astype(int), axis=1)).max(0).max()
            yield _Stock(pixels, strand.copy() if strand.any() else None, on_wire, clutter)


def _real_stock(data: Path, segmenter: WireSegmenter) -> list[_Stock]:
    stock: list[_Stock] = []
    for example in wire_examples(data, "train"):
        log_odds = segmenter.log_odds(segmenter.shrink(example.image))
        stock += _cut(example.image, log_odds, example.mask, None)
    for path in photo_paths(data, "intact", "train") + photo_paths(data, "objects/*", "train"):
        image = read_photo(path)
        stock += _cut(image, segmenter.log_odds(segmenter.shrink(image)), None, None)
    return stock


def _rendered_stock(data: Path, segmenter: WireSegmenter, count: int) -> list[_Stock]:
    """Close-ups at the scale of a whole frame from the default camera."""
    scale, stock = segmenter.settings.long_side_px[1] / FRAME_WH[0], list[_Stock]()
    photos, focal_px = wire_examples(data, "train"), Lens().focal_px(FRAME_WH[0])
    for rendering in renderings("train", count, photos, _CLOSE_UP_WH, focal_px):
        log_odds = segmenter.log_odds(resized(rendering.image, scale, 8))
        stock += _cut(
            rendering.image, log_odds, rendering.mask("wire"), rendering.mask(STRAND_LABEL)
        )
    return stock


def _with_drawn_strand(pixels: MatLike, rng: Generator) -> tuple[MatLike, MatLike]:
    pixels, mask = pixels.copy(), np.zeros((*pixels.shape[:2], 1), np.uint8)
    root_xy = np.array([rng.uniform(0.15, 0.85), 0.5]) * _STOCK_WH
    x, y = root_xy.astype(int)
    metal = pixels[y - 2 : y + 2, x - 20 : x + 20].mean((0, 1))
    colour = metal * rng.uniform(0.85, 1.25) + (rng.uniform(0, 90) if rng.random() < 0.2 else 0)
    width_px = rng.uniform(0.7, 1.3) if rng.random() < 0.6 else rng.uniform(1.3, 2.6)
    for curve in strand_curves(rng):
        points_xy = root_xy + curve * WIRE_PX * [1, -1]
        draw_thread(pixels, points_xy, width_px, colour)
        draw_thread(mask, points_xy, width_px, np.array([255.0]))
    return pixels, mask[..., 0]


def _sample(stock: _Stock, draw_strand: bool, rng: Generator) -> list[np.ndarray] | None:
    """None where a strand is too faint, or too far out of the patch, to be called either way."""
    pixels, strand = stock.pixels, stock.strand
    if draw_strand:
        pixels, strand = _with_drawn_strand(pixels, rng)
        if cv2.absdiff(pixels, stock.pixels).max(2)[strand > 100].mean() < 7:
            return None
    if strand is None:
        strand = np.zeros(pixels.shape[:2], np.uint8)
    centre_xy = np.divide(_STOCK_WH, 2) + rng.normal(0, [12, 1.5])
    scale_xy = 2 ** rng.uniform(-0.25, 0.3) * rng.choice([-1, 1], 2)
    matrix = placing(centre_xy, PATCH_WH, scale_xy, rng.normal(0, 0.7))
    patch, mask = (
        cv2.warpAffine(layer, matrix, PATCH_WH, borderMode=cv2.BORDER_REPLICATE)
        for layer in (pixels, strand)
    )
    off_wire = np.abs(np.arange(PATCH_WH[1]) + 0.5 - PATCH_WH[1] / 2) > 0.7 * WIRE_PX
    showing_px = mask[off_wire].sum() / 255
    touches_wire = mask[~off_wire].any()
    if showing_px > _UNSEEN_PX and not (showing_px >= _SEEN_PX and touches_wire):
        return None
    cells = cv2.resize(mask, None, None, 0.25, 0.25, cv2.INTER_AREA) > 15
    return [
        relit(patch, rng),
        np.array(showing_px >= _SEEN_PX, np.float32),
        cells.astype(np.float32),
    ]


def multi_task_loss(outputs: tuple[Tensor, Tensor], truth: list[Tensor], progress: float) -> Tensor:
    """The segmentation loss decays linearly to nothing as training ends."""
    (patches, pixels), entropy = outputs, functional.binary_cross_entropy_with_logits
    segmentation = entropy(pixels, truth[1], pos_weight=pixels.new_tensor(4.0))
    return entropy(patches, truth[0]) + (1 - progress) * 5 * segmentation


def task(data: Path, renders: int, from_scratch: bool, weights: Path) -> Task:
    """`weights` holds the exported segmenter."""
    segmenter = WireSegmenter(weights)
    real, rendered = _real_stock(data, segmenter), _rendered_stock(data, segmenter, renders)
    intact = sorted((s for s in rendered if s.strand is None), key=lambda s: s.clutter)
    groups = [  # stock, whether to draw a strand on it, share
        ([s for s in rendered if s.strand is not None], False, 0.2),
        ([s for s in intact if s.on_wire], True, 0.14),
        ([s for s in real if s.on_wire], True, 0.14),
        (intact, False, 0.1),
        (intact[len(intact) * 2 // 3 :], False, 0.17),
        ([s for s in real if s.on_wire], False, 0.1),
        (real, False, 0.2),
    ]
    shares = np.array([share * bool(stock) for stock, _, share in groups])
    if not shares.any():
        raise ValueError(f"{weights}: its segmenter finds no wires. Train `wires` for more steps.")
    network = PatchNet()
    if from_scratch:
        start_patchnet(network)

    def sample(rng: Generator) -> list[np.ndarray]:
        while True:
            stock, draw_strand, _ = groups[rng.choice(len(groups), p=shares / shares.sum())]
            if drawn := _sample(stock[rng.integers(len(stock))], draw_strand, rng):
                return drawn

    def loss(batch: list[Tensor], progress: float) -> Tensor:
        return multi_task_loss(network(batch[0]), batch[1:], progress)

    frozen = [network.stem, network.early[0], network.get_submodule("early.1.0")]
    return Task(network, sample, loss, 32, 3e-3, frozen)
