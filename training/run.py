"""A training run's folder: what it was asked to do, its checkpoints, and its export."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file

from perception.model_files import NETWORKS, SHIPPED, load_settings
from training import objects, strands, wires
from training.datasets import Example
from training.export import export_network
from training.loop import Task, fit
from training.thresholds import calibrate

DEFAULT_STEPS = {"wires": 5000, "strands": 6000, "objects": 3600}
DEFAULT_RENDERS = {"wires": 480, "strands": 2400, "objects": 1600}


@dataclass(frozen=True)
class Recipe:
    data: str
    steps: int
    renders: int
    seed: int
    start: str | None  # a weights folder; None is from scratch


def train(network: str, recipe: Recipe, run: Path) -> Iterator[tuple[int, float]]:
    """Yields each step and its loss. Called again with the same recipe, it resumes."""
    note = run / f"{network}.recipe.json"
    resuming = (run / f"{network}.checkpoint").exists()
    if resuming and json.loads(note.read_bytes()) != asdict(recipe):
        raise ValueError(
            f"{run}: holds {network} trained with other options ({note.name}). Give another --out."
        )
    if not resuming and (run / f"{network}.safetensors").exists():
        raise ValueError(f"{run}: holds weights that training would overwrite. Give another --out.")
    start = recipe.start and Path(recipe.start) / f"{network}.safetensors"
    if start and not start.is_file():
        raise ValueError(f"{start}: missing. Give --from a folder that `inspect export` wrote.")
    torch.manual_seed(recipe.seed)
    task = _task(network, recipe, run)
    if start:
        task.network.load_state_dict(load_file(start))
    run.mkdir(parents=True, exist_ok=True)
    note.write_text(json.dumps(asdict(recipe), indent=2))
    yield from fit(task, run / f"{network}.safetensors", recipe.steps, recipe.seed)


def _task(network: str, recipe: Recipe, run: Path) -> Task:
    data, from_scratch = Path(recipe.data), recipe.start is None
    if network == "wires":
        return wires.task(data, recipe.renders)
    if network == "objects":
        return objects.task(data, recipe.renders, from_scratch)
    if not (run / "wires.safetensors").exists():
        return strands.task(data, recipe.renders, from_scratch, Path(recipe.start or SHIPPED))
    with tempfile.TemporaryDirectory() as segmenter:
        export_network("wires", run / "wires.safetensors", Path(segmenter))
        return strands.task(data, recipe.renders, from_scratch, Path(segmenter))


def export(
    run: Path, out: Path, rest: Path, validation: Callable[[], Iterator[Example]]
) -> list[str]:
    """Writes a whole weights folder, taking from `rest` any network that the run lacks."""
    trained = [name for name in NETWORKS if (run / f"{name}.safetensors").is_file()]
    if not trained:
        raise ValueError(
            f"{run}: holds no trained network. Give the --out folder of `inspect train`."
        )
    if any(out.glob("*.onnx")) or any(out.glob("*.safetensors")):
        raise ValueError(f"{out}: already holds weights. Give another --out.")
    with tempfile.TemporaryDirectory() as scratch:
        for name in NETWORKS:
            if name in trained:
                export_network(name, run / f"{name}.safetensors", Path(scratch))
            else:
                load_settings(rest, name)
                for file in rest.glob(f"{name}.*"):
                    shutil.copy(file, scratch)
        calibrate(Path(scratch), trained, validation())
        out.mkdir(parents=True, exist_ok=True)
        for file in Path(scratch).iterdir():
            shutil.copy(file, out)
    return trained
