"""A weights folder: per network, an ONNX file and the settings that travel with it."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

SHIPPED = Path(__file__).parent / "weights"
NETWORKS = ("wires", "strands", "objects")
FORMAT_VERSION = 1


@dataclass(frozen=True)
class ModelSettings:
    thresholds: dict[str, float]  # by class, in the order of the network's outputs
    long_side_px: tuple[int, int] = (0, 0)  # the least and the most that a photo is shrunk to
    version: int = FORMAT_VERSION

    def save(self, folder: Path, network: str) -> None:
        (folder / f"{network}.json").write_text(json.dumps(asdict(self), indent=2) + "\n")


def load_settings(folder: Path, network: str) -> ModelSettings:
    path = folder / f"{network}.json"
    if not (path.is_file() and path.with_suffix(".onnx").is_file()):
        raise ValueError(
            f"{folder}: {network}.onnx or {network}.json is missing. "
            "Give a folder that `inspect export` wrote."
        )
    try:
        settings = ModelSettings(**json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: not valid ({error}). Export the weights again.") from None
    if settings.version != FORMAT_VERSION:
        raise ValueError(f"{path}: version {settings.version} needs a newer Spanwatch.")
    return settings


def fingerprint(folder: Path) -> str:
    files = (folder / f"{network}.{kind}" for network in NETWORKS for kind in ("onnx", "json"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
