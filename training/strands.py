"""What the patch classifier learns from.

Patches are cut along the wires that the trained segmenter finds, so they hold its real mistakes:
tower steel, fittings and wrong widths. Strands are rendered in 3-D, drawn on real and rendered
wires before the camera's blur and noise are added, or boxed in the photos where there are any.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import cv2
import numpy as np
import torch
from cv2.typing import MatLike
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from line.camera import Lens
from perception.labels import STRAND_LABEL
from perception.networks.patchnet import PatchNet
from perception.patches import PATCH_WH, WIRE_PX, straighten
from perception.photos import resized
from perception.results import Wire
from perception.segmenter import WireSegmenter, wires_in
from training.augment import placing, relit
from training.catalogue import Catalogue
from training.datasets import boxed_examples, wire_examples
from training.drawn_strands import draw_strand
from training.loop import Task
from training.pretrained import start_patchnet
from training.recipe import Recipe
from training.scenes import FRAME_WH, first_training_seed, renderings

_STOCK_WH = (256, 96)  # larger than a patch, to leave room for jitter
_CLOSE_UP_WH = (1280, 768)
_SEEN_PX = 12.0  # a strand shows if this many of its pixels are clear of the wire
_UNSEEN_PX = 3.0
_DECOY_ONE_IN = 30
_BOX_COVER = 16  # of 255: about the share of its box that a strand covers
_STOCK_WIRE = Wire(np.array([[0, 0.5], [1, 0.5]]) * _STOCK_WH, WIRE_PX)


@dataclass(frozen=True)
class _Stock:
    pixels: MatLike
    strand: MatLike | None  # the mask of a strand in it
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


def _real_stock(catalogue: Catalogue, segmenter: WireSegmenter) -> list[_Stock]:
    """A photo is taken to show no broken strand but those that are boxed."""
    stock: list[_Stock] = []
    for example in chain(wire_examples(catalogue, "train"), boxed_examples(catalogue, "train")):
        boxed = np.zeros(example.image.shape[:2], np.uint8)
        for left, top, right, bottom in example.boxes_of(STRAND_LABEL).clip(0).astype(int):
            boxed[top : bottom + 1, left : right + 1] = _BOX_COVER
        log_odds = segmenter.log_odds(segmenter.shrink(example.image))
        stock += _cut(example.image, log_odds, example.mask, boxed)
    return stock


def _rendered_stock(
    catalogue: Catalogue, segmenter: WireSegmenter, recipe: Recipe, sound: bool = False
) -> list[_Stock]:
    """Close-ups at the scale of a whole frame from the default camera."""
    scale, stock = segmenter.settings.long_side_px[1] / FRAME_WH[0], list[_Stock]()
    wired = () if sound else wire_examples(catalogue, "train")
    photos = [example.shrunk(_CLOSE_UP_WH[0]) for example in wired if not len(example.boxes)]
    first_seed, focal_px = first_training_seed(recipe.seed), Lens().focal_px(FRAME_WH[0])
    for view in renderings(first_seed, recipe.renders, photos, _CLOSE_UP_WH, focal_px, sound):
        log_odds = segmenter.log_odds(resized(view.image, scale, 8))
        stock += _cut(view.image, log_odds, view.mask("wire"), view.mask(STRAND_LABEL))
    return stock


def _decoys(network: PatchNet, intact: list[_Stock]) -> list[_Stock]:
    """The intact stock that the network most takes for broken."""
    margin, scores = (_STOCK_WH[1] - PATCH_WH[1]) // 2, []
    for first in range(0, len(intact), 16):
        patches = np.stack([stock.pixels[margin:-margin] for stock in intact[first : first + 16]])
        with torch.inference_mode():
            scores += network(torch.from_numpy(patches))[0].tolist()
    return [intact[index] for index in np.argsort(scores)[::-1][: len(intact) // _DECOY_ONE_IN]]


def _sample(stock: _Stock, draws: bool, rng: Generator) -> list[np.ndarray] | None:
    """None where a strand is too faint, or too far out of the patch, to be called either way."""
    pixels, strand = stock.pixels, stock.strand
    if draws:
        pixels, strand = draw_strand(pixels, _STOCK_WIRE, rng, (0.15, 0.85))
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


def multi_task_loss(outputs: list[Tensor], truth: list[Tensor], progress: float) -> Tensor:
    """The segmentation loss decays linearly to nothing as training ends."""
    (patches, pixels), entropy = outputs, functional.binary_cross_entropy_with_logits
    segmentation = entropy(pixels, truth[1], pos_weight=pixels.new_tensor(4.0))
    return entropy(patches, truth[0]) + (1 - progress) * 5 * segmentation


def task(catalogue: Catalogue, recipe: Recipe, segmenter: WireSegmenter) -> Task:
    """Fine-tuning dwells on the false alarms that the starting weights raise."""
    if not (fine_tuning := recipe.load_start("strands", network := PatchNet())):
        start_patchnet(network)
    photographed = _real_stock(catalogue, segmenter)
    real = [s for s in photographed if s.strand is None]
    rendered = _rendered_stock(catalogue, segmenter, recipe)
    intact = sorted((s for s in rendered if s.strand is None), key=lambda s: s.clutter)
    groups = [  # stock, whether to draw a strand on it, share
        ([s for s in rendered if s.strand is not None], False, 0.2),
        ([s for s in intact if s.on_wire], True, 0.14),
        ([s for s in real if s.on_wire], True, 0.14),
        (intact, False, 0.1),
        (intact[len(intact) * 2 // 3 :], False, 0.17),
        ([s for s in real if s.on_wire], False, 0.1),
        (real, False, 0.2),
        ([s for s in photographed if s.strand is not None], False, 0.2),
    ]
    if fine_tuning:
        sound = _rendered_stock(catalogue, segmenter, recipe, sound=True)
        groups += [(_decoys(network.eval(), each), False, 0.12) for each in (real, intact + sound)]
    shares = np.array([share * bool(stock) for stock, _, share in groups])
    if not shares.any():
        raise ValueError("The segmenter finds no wires to cut patches from. Train `wires` longer.")

    def sample(rng: Generator) -> list[np.ndarray]:
        while True:
            stock, draws, _ = groups[rng.choice(len(groups), p=shares / shares.sum())]
            if drawn := _sample(stock[rng.integers(len(stock))], draws, rng):
                return drawn

    frozen = [network.stem, network.early[0], network.get_submodule("early.1.0")]
    return Task(network, sample, multi_task_loss, 32, 3e-3, frozen)
