"""The seeded, resumable training loop that all three networks share."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

_CHECKPOINT_EVERY = 100


@dataclass(frozen=True)
class Task:
    network: nn.Module
    sample: Callable[[Generator], Sequence[np.ndarray]]  # an image, then its targets
    loss: Callable[[list[Tensor], float], Tensor]  # of a batch, at a share of the steps done
    batch_size: int
    learning_rate: float
    frozen: Sequence[nn.Module] = ()
    pretrained: Sequence[nn.Module] = ()  # these learn at a quarter of the rate


def _average(averaged: Tensor, current: Tensor, count: Tensor | int) -> Tensor:
    if not averaged.is_floating_point():
        return current
    return averaged.lerp(current, max(10 / (int(count) + 10), 0.005))


def _optimiser(task: Task) -> torch.optim.Optimizer:
    slow = {parameter for module in task.pretrained for parameter in module.parameters()}
    groups: dict[tuple[bool, bool], list[Tensor]] = {}
    for parameter in task.network.parameters():
        if parameter.requires_grad:
            groups.setdefault((parameter in slow, parameter.ndim > 1), []).append(parameter)
    options = [
        {"params": group, "share": 0.25 if is_slow else 1, "weight_decay": 0.03 * is_matrix}
        for (is_slow, is_matrix), group in groups.items()
    ]
    return torch.optim.AdamW(options, fused=True)


def fit(task: Task, weights: Path, steps: int, seed: int) -> Iterator[tuple[int, float]]:
    """Yields each step and its loss, and keeps the running average of the network in `weights`.

    A checkpoint beside `weights` lets a later call carry on exactly where this one stopped.
    """
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = task.network.train()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for module in task.frozen:
        module.requires_grad_(False).eval()
    average = AveragedModel(network, avg_fn=_average, use_buffers=True)
    optimiser = _optimiser(task)
    stateful = {"network": network, "average": average, "optimiser": optimiser}
    checkpoint, done = weights.with_suffix(".checkpoint"), 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, device)
        done = saved["step"]
        for name, part in stateful.items():
            part.load_state_dict(saved[name])  # type: ignore[attr-defined]

    for step in range(done + 1, steps + 1):
        rng = np.random.default_rng([seed, step])
        torch.manual_seed(int(rng.integers(2**31)))
        columns = zip(*(task.sample(rng) for _ in range(task.batch_size)), strict=True)
        batch = [torch.from_numpy(np.stack(column)).to(device) for column in columns]
        rate = min(step / 100, 1) * (0.51 + 0.49 * math.cos(math.pi * step / steps))
        for group in optimiser.param_groups:
            group["lr"] = task.learning_rate * rate * group["share"]
        optimiser.zero_grad()
        loss = task.loss(batch, step / steps)
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimiser.step()
        average.update_parameters(network)
        if step % _CHECKPOINT_EVERY == 0 or step == steps:
            state = {name: part.state_dict() for name, part in stateful.items()}  # type: ignore[attr-defined]
            partial = weights.with_suffix(".partial")
            save_file({k: v.contiguous() for k, v in average.module.state_dict().items()}, partial)
            partial.replace(weights)
            torch.save({"step": step, **state}, partial)
            partial.replace(checkpoint)
        yield step, loss.item()
