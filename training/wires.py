"""What BA-NetV2 learns from."""

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from perception.networks.banet import BANetV2
from perception.networks.blocks import upsample
from training.augment import placing, relit, source_shares
from training.catalogue import Catalogue
from training.datasets import wire_examples
from training.loop import Task
from training.recipe import Recipe
from training.scenes import RENDERED, first_training_seed, rendered_examples

LONG_SIDE_PX = 1024
_CROP_WH = (192, 192)


def multi_scale_loss(logits: list[Tensor], targets: list[Tensor], _progress: float) -> Tensor:
    """Cross-entropy on the fused output and on each branch, and Dice against the rarity of wire."""
    truth = targets[0][:, None].float() / 255
    fused = upsample(logits[0], 2)
    half_truth = functional.avg_pool2d(truth, 2)
    sides = sum(
        functional.binary_cross_entropy_with_logits(side, half_truth) for side in logits[1:]
    )
    chance = fused.sigmoid()
    overlap, area = (chance * truth).sum((1, 2, 3)), (chance + truth).sum((1, 2, 3))
    dice = 1 - ((2 * overlap + 100) / (area + 100)).mean()
    return 3 * functional.binary_cross_entropy_with_logits(fused, truth) + sides + dice


def task(catalogue: Catalogue, recipe: Recipe) -> Task:
    recipe.load_start("wires", network := BANetV2())
    real = [example.shrunk(LONG_SIDE_PX) for example in wire_examples(catalogue, "train")]
    wired = [example for example in real if np.any(example.mask)]
    empty = [example for example in real if not np.any(example.mask)]
    rendered = rendered_examples(
        first_training_seed(recipe.seed), recipe.renders, wired, LONG_SIDE_PX
    )
    groups = ((wired, 0.55), (empty, 0.03), (rendered, 0.42))
    examples = [example for group, _ in groups for example in group]
    chances = np.hstack([source_shares(group, share) for group, share in groups])
    chances /= chances.sum()
    wire_pixels = [np.argwhere(np.asarray(e.mask)[::3, ::3] > 127)[:, ::-1] * 3 for e in examples]

    def sample(rng: Generator) -> list[np.ndarray]:
        index = rng.choice(len(examples), p=chances)
        example = examples[index]
        centre_xy = rng.uniform(0.1, 0.9, 2) * example.image.shape[1::-1]
        if len(wire_pixels[index]) and rng.random() < 0.7:
            centre_xy = rng.choice(wire_pixels[index]) + rng.uniform(-70, 70, 2)
        octaves = rng.uniform(-0.4, 0.6) if example.source == RENDERED else rng.uniform(-0.7, 0.7)
        angle_deg = rng.uniform(0, 360) if rng.random() < 0.7 else rng.normal(0, 4)
        matrix = placing(
            centre_xy, _CROP_WH, 2**octaves * np.array([rng.choice([-1, 1]), 1]), angle_deg
        )
        image, mask = (
            cv2.warpAffine(np.asarray(pixels), matrix, _CROP_WH, borderMode=cv2.BORDER_REFLECT)
            for pixels in (example.image, example.mask)
        )
        return [relit(image, rng), mask]

    return Task(network, sample, multi_scale_loss, batch_size=8, learning_rate=6e-3)
