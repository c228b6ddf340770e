"""What LW-FORNet learns from."""

from functools import partial

import cv2
import numpy as np
import torch
from numpy.random import Generator

from perception.labels import DEFECT_LABELS, OBJECT_LABELS
from perception.networks.fornet import ANCHORS_PER_CELL, LWFORNet
from perception.photos import resized
from training.anchors import detection_loss, k_means_anchors
from training.augment import placing, relit, source_shares
from training.catalogue import Catalogue
from training.datasets import Example, boxed_examples, wire_examples
from training.loop import Task
from training.pretrained import start_fornet
from training.recipe import Recipe
from training.scenes import RENDERED, first_training_seed, rendered_examples

LONG_SIDES_PX = (448, 640)  # the network's input for a web photo, and for a camera's whole frame
_HEADROOM = 1.25  # pictures are kept this much larger, so that zooming in stays sharp
_CROP_WH = (320, 256)
_MAX_BOXES = 40
_DECOY_SCORE = 0.2
_DECOY_SHARE = 0.25


def _moved_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Rotated boxes are sized between the box's hull and its inscribed ellipse's."""
    centres = (boxes[:, 1:3] + boxes[:, 3:]) / 2 @ matrix[:, :2].T + matrix[:, 2]
    reach = np.abs((boxes[:, None, 3:] - boxes[:, None, 1:3]) / 2 * matrix[:, :2])
    halves = (reach.sum(2) + np.linalg.norm(reach, axis=2)) / 2
    corners = np.clip([centres - halves, centres + halves], 0, _CROP_WH)
    sizes = corners[1] - corners[0]
    kept = (sizes.prod(1) > 0.25 * 4 * halves.prod(1)) & (sizes.min(1) > 2)
    return np.asarray(np.column_stack([boxes[:, 0], *corners])[kept])


def _sample(example: Example, rng: Generator, at_xy: np.ndarray | None = None) -> list[np.ndarray]:
    boxes = example.boxes[example.boxes[:, 0] < len(OBJECT_LABELS)]
    size_wh = np.array(example.image.shape[1::-1])
    rendered = example.source == RENDERED
    octaves = rng.uniform(-0.35, 0.35) if rendered else rng.uniform(-0.9, 0.4)
    scale = LONG_SIDES_PX[rendered] / size_wh.max() * 2**octaves
    reach = np.divide(_CROP_WH, 2 * scale)
    centre_xy = rng.uniform(0, size_wh)
    if at_xy is not None:
        centre_xy = at_xy + rng.uniform(-0.6, 0.6, 2) * reach
    elif len(boxes) and rng.random() < 0.85:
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


def _decoys(network: LWFORNet, example: Example) -> list[tuple[Example, np.ndarray, float]]:
    """For each defect class, where the network most wrongly sees it, and with what score."""
    side_px = LONG_SIDES_PX[example.source == RENDERED]
    image = resized(example.image, side_px / max(example.image.shape), 32)
    with torch.inference_mode():
        rows = network.decode(network(torch.from_numpy(image[None])))[0]
    scores = (rows[:, 4:5].sigmoid() * rows[:, 5:].sigmoid()).numpy()
    centres_xy = rows[:, :2].numpy() * np.divide(example.image.shape, image.shape)[1::-1]
    decoys = []
    for label in sorted(set(example.labelled) & set(DEFECT_LABELS) & set(OBJECT_LABELS)):
        wrong = scores[:, OBJECT_LABELS.index(label)]
        for box in example.boxes_of(label):
            wrong[((centres_xy > box[:2] - 8) & (centres_xy < box[2:] + 8)).all(1)] = 0
        if wrong.max() > _DECOY_SCORE:
            decoys.append((example, centres_xy[wrong.argmax()], float(wrong.max())))
    return decoys


def task(catalogue: Catalogue, recipe: Recipe) -> Task:
    """Fine-tuning dwells on the false alarms that the starting weights raise."""
    fine_tuning = recipe.load_start("objects", network := LWFORNet())
    photo_px, frame_px = (round(side * _HEADROOM) for side in LONG_SIDES_PX)
    real = [e.shrunk(photo_px) for e in boxed_examples(catalogue, "train", objects_only=True)]
    clean = [e.shrunk(photo_px) for e in wire_examples(catalogue, "train") if not len(e.boxes)]
    first_seed = first_training_seed(recipe.seed)
    rendered = rendered_examples(first_seed, recipe.renders, clean, frame_px)
    with_nest = np.array([len(example.boxes_of("bird_nest")) > 0 for example in real])
    real_chances = source_shares(real, 0.5) * (1 + 1.5 * with_nest)  # nests vary the most
    chances = np.hstack([real_chances, source_shares(clean, 0.06), source_shares(rendered, 0.38)])
    chances /= chances.sum()
    examples, decoys = real + clean + rendered, []
    if fine_tuning:
        sound = rendered_examples(first_seed, recipe.renders, (), frame_px, sound=True)
        decoys = [decoy for e in examples + sound for decoy in _decoys(network.eval(), e)]
    decoy_scores = np.array([score for *_, score in decoys])

    def sample(rng: Generator) -> list[np.ndarray]:
        if decoys and rng.random() < _DECOY_SHARE:
            example, at_xy, _ = decoys[rng.choice(len(decoys), p=decoy_scores / decoy_scores.sum())]
            return _sample(example, rng, at_xy)
        return _sample(examples[rng.choice(len(examples), p=chances)], rng)

    if not fine_tuning:
        rng, count = np.random.default_rng(0), min(2 * len(examples), 1500)
        _initialise(network, np.vstack([sample(rng)[1] for _ in range(count)]))
    loss, frozen = partial(detection_loss, network), [network.stem, *network.stages[:2]]
    return Task(network, sample, loss, 16, 3e-3, frozen, pretrained=[network.stages])
