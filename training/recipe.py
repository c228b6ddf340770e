"""What a training run was asked to do."""

from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load_file
from torch import nn


@dataclass(frozen=True)
class Recipe:
    data: str
    steps: int
    renders: int
    seed: int
    start: str | None  # a folder of weights or of an earlier run; None is from scratch

    def start_file(self, name: str) -> Path:
        path = Path(self.start or "") / f"{name}.safetensors"
        if not path.is_file():
            raise ValueError(f"{path}: missing. Give --from a folder that `inspect export` wrote.")
        return path

    def load_start(self, name: str, network: nn.Module) -> bool:
        """False where the run is from scratch."""
        if self.start:
            network.load_state_dict(load_file(self.start_file(name)))
        return bool(self.start)
