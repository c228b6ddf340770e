"""BA-NetV2, the wire segmenter (Yan et al., Drones 7(9):574, 2023)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from perception.networks.blocks import (
    ConvNorm,
    SqueezeExcite,
    Stage,
    inverted_stages,
    standardise,
    upsample,
)


@dataclass(frozen=True)
class Widths:
    stem: int
    stages: tuple[Stage, Stage, Stage]
    branches: tuple[int, int, int]


PUBLISHED = Widths(32, ((1, 24, 1, 1), (6, 32, 2, 2), (6, 48, 3, 2)), (24, 24, 24))
SLIM = Widths(16, ((1, 8, 1, 1), (3, 16, 2, 2), (4, 32, 3, 2)), (8, 16, 24))


def _fusion(inputs: int, outputs: int, dilation: int = 1) -> nn.Sequential:
    return nn.Sequential(
        SqueezeExcite(inputs, max(inputs // 16, 2)),
        ConvNorm(inputs, outputs, 3, dilation=dilation),
    )


class Branch(nn.Module):
    """A branch whose every fusion module joins one step of the next coarser branch."""

    def __init__(self, inputs: int, channels: int, coarser: int, fusions: int) -> None:
        super().__init__()
        self.opening = ConvNorm(inputs, channels, 3)
        self.fusions = nn.ModuleList(_fusion(channels + coarser, channels) for _ in range(fusions))

    def forward(self, x: Tensor, coarser_steps: list[Tensor]) -> list[Tensor]:
        steps = [self.opening(x)]
        for fusion, coarser in zip(self.fusions, coarser_steps, strict=True):
            steps.append(fusion(torch.cat([steps[-1], upsample(coarser, 2)], 1)))
        return steps


class BANetV2(nn.Module):
    """Takes BGR bytes whose sides are multiples of 8."""

    def __init__(self, widths: Widths = SLIM) -> None:
        super().__init__()
        fine, middle, coarse = widths.branches
        features = [stage[1] for stage in widths.stages]
        self.stem = ConvNorm(3, widths.stem, 3, 2)
        self.stages = nn.ModuleList(inverted_stages(widths.stem, widths.stages))
        self.b1 = Branch(features[0], fine, middle, fusions=4)
        self.b2 = Branch(features[1], middle, coarse, fusions=3)
        self.b3 = nn.ModuleList(
            [
                ConvNorm(features[2], coarse, 3, dilation=2),
                _fusion(coarse, coarse, dilation=3),
                _fusion(coarse, coarse, dilation=5),
            ]
        )
        self.heads = nn.ModuleList(nn.Conv2d(channels, 2, 1) for channels in widths.branches)
        self.fuse = nn.Conv2d(6, 2, 1)

    def forward(self, images_bgr_nhwc: Tensor) -> list[Tensor]:
        """Wire log-odds at half size: fused, then B1, B2 and B3, for multi-scale supervision."""
        x = self.stem(standardise(images_bgr_nhwc))
        features, steps3 = [], []
        for stage in self.stages:
            features.append(x := stage(x))
        for layer in self.b3:
            steps3.append(x := layer(x))
        steps2 = self.b2(features[1], steps3)
        steps1 = self.b1(features[0], steps2)
        sides = [
            self.heads[0](steps1[-1]),
            upsample(self.heads[1](steps2[-1]), 2),
            upsample(self.heads[2](steps3[-1]), 4),
        ]
        return [both[:, 1:] - both[:, :1] for both in (self.fuse(torch.cat(sides, 1)), *sides)]
