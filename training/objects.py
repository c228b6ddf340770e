"""What LW-FORNet learns from."""

from functools import partial

import cv2
import numpy as np
import torch
from numpy.random import Generator

from perception.labels import OBJECT_LABELS
from perception.networks.fornet import ANCHORS_PER_CELL, LWFORNet
from training.anchors import detection_loss, k_means_anchors
from training.augment import placing, relit, source_shares
from training.catalogue import Catalogue
from training.datasets import Example, boxed_examples, wire_examples
from training.loop import Task
from training.pretrained import start_fornet
from training.scenes import RENDERED, rendered_examples

LONG_SIDES_PX = (448, 640)  # the network's input for a web photo, and for a camera's whole frame
_HEADROOM = 1.25  # pictures are kept this much larger, so that zooming in stays sharp
_CROP_WH = (320, 256)
_MAX_BOXES = 40


def _moved_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Rotated boxes are sized between the box's hull and its inscribed ellipse's."""
    centres = (boxes[:, 1:3] + boxes[:, 3:]) / 2 @ matrix[:, :2].T + matrix[:, 2]
    reach = np.abs((boxes[:, None, 3:] - boxes[:, None, 1:3]) / 2 * matrix[:, :2])
    halves = (reach.sum(2) + np.linalg.norm(reach, axis=2)) / 2
    corners = np.clip([centres - halves, centres + halves], 0, _CROP_WH)
    sizes = corners[1] - corners[0]
    kept = (sizes.prod(1) > 0.25 * 4 * halves.prod(1)) & (sizes.min(1) > 2)
    return np.asarray(np.column_stack([boxes[:, 0], *corners])[kept])


def _sample(example: Example, rng: Generator) -> list[np.ndarray]:
    boxes = example.boxes[example.boxes[:, 0] < len(OBJECT_LABELS)]
    size_wh = np.array(example.image.shape[1::-1])
    rendered = example.source == RENDERED
    octaves = rng.uniform(-0.35, 0.35) if rendered else rng.uniform(-0.9, 0.4)
    scale = LONG_SIDES_PX[rendered] / size_wh.max() * 2**octaves
    reach = np.divide(_CROP_WH, 2 * scale)
    centre_xy = rng.uniform(0, size_wh)
    if len(boxes) and rng.random() < 0.85:
        centre_xy = rng.choice(boxes)[1:].reshape(2, 2).mean(0) + rng.uniform(-0.8, 0.8, 2) * reach
    slack = np.abs(size_wh / 2 - reach) + 10
    centre_xy = np.clip(centre_xy, size_wh / 2 - slack, size_wh / 2 + slack)
    angle_deg = rng.normal(0, 6) * (rng.random() < 0.5) + 90 * (rng.random() < 0.1)
    scale_xy = scale * rng.uniform(0.87, 1.15, 2) * [rng.choice([-1, 1]), 1]
    matrix = placing(centre_xy, _CROP_WH, scale_xy, angle_deg)
    border = rng.uniform(0, 200) + rng.normal(0, 15, 3)
    image = cv2.warpAffine(example.image, matrix, _CROP_WH, borderValue=border.tolist())
    moved = _moved_boxes(boxes, matrix)[:_MAX_BOXES]
    padded = np.full((_MAX_BOXES, 5), -1, np.float32)
    padded[: len(moved)] = moved
    return [relit(image, rng), padded, np.isin(OBJECT_LABELS, example.labelled)]


def _initialise(network: LWFORNet, boxes: np.ndarray) -> None:
    start_fornet(network)
    network.anchors_wh.copy_(k_means_anchors((boxes[:, 3:] - boxes[:, 1:3])[boxes[:, 0] >= 0]))
    with torch.no_grad():
        for head in network.heads:  # nearly every anchor is background
            head.get_parameter("bias").view(ANCHORS_PER_CELL, -1)[:, 4:] = -2.5


def task(catalogue: Catalogue, renders: int, from_scratch: bool) -> Task:
    photo_px, frame_px = (round(side * _HEADROOM) for side in LONG_SIDES_PX)
    real = [
        example.shrunk(photo_px)
        for example in boxed_examples(catalogue, "train", objects_only=True)
    ]
    clean = [
        example.shrunk(photo_px)
        for example in wire_examples(catalogue, "train")
        if not len(example.boxes)
    ]
    rendered = rendered_examples("train", renders, clean, frame_px)
    with_nest = np.array([len(example.boxes_of("bird_nest")) > 0 for example in real])
    real_chances = source_shares(real, 0.5) * (1 + 1.5 * with_nest)  # nests vary the most
    chances = np.hstack([real_chances, source_shares(clean, 0.06), source_shares(rendered, 0.38)])
    chances /= chances.sum()
    examples = real + clean + rendered

    def sample(rng: Generator) -> list[np.ndarray]:
        return _sample(examples[rng.choice(len(examples), p=chances)], rng)

    network = LWFORNet()
    if from_scratch:
        rng = np.random.default_rng(0)
        _initialise(
            network, np.vstack([sample(rng)[1] for _ in range(min(2 * len(examples), 1500))])
        )

    loss = partial(detection_loss, network)
    frozen = [network.stem, *network.stages[:2]]
    return Task(network, sample, loss, 16, 3e-3, frozen, pretrained=[network.stages])
