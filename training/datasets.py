"""Reads labelled photos from a data folder. docs/models.md gives the layout."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
from cv2.typing import MatLike

from perception.labels import DEFECT_LABELS, OBJECT_LABELS, STRAND_LABEL
from perception.photos import PHOTO_SUFFIXES, read_photo


@dataclass(frozen=True)
class Example:
    source: str
    image: MatLike
    mask: MatLike | None = None  # 255 for wire
    boxes: np.ndarray = field(default_factory=lambda: np.empty((0, 5)))  # class, x1, y1, x2, y2
    labelled: tuple[str, ...] = DEFECT_LABELS  # the classes that `boxes` lists completely

    def shrunk(self, long_side_px: int) -> "Example":
        scale = long_side_px / max(self.image.shape)
        if scale >= 1:
            return self

        def resize(pixels: MatLike) -> MatLike:
            return cv2.resize(pixels, None, None, scale, scale, cv2.INTER_AREA)

        mask = None if self.mask is None else resize(self.mask)
        boxes = self.boxes * [1, scale, scale, scale, scale]
        return replace(self, image=resize(self.image), mask=mask, boxes=boxes)


def photo_paths(data: Path, sources: str, split: str) -> list[Path]:
    paths = data.glob(f"{sources}/{split}/images/*")
    return sorted(path for path in paths if path.suffix.lower() in PHOTO_SUFFIXES)


def _required(data: Path, kind: str, split: str) -> list[Path]:
    if paths := photo_paths(data, f"{kind}/*", split):
        return paths
    raise ValueError(
        f"{data}: no photos in {kind}/<source>/{split}/images. docs/models.md gives the layout."
    )


def wire_examples(data: Path, split: str) -> list[Example]:
    """Photos with wire masks. They must show no defect."""
    examples = []
    for path in _required(data, "wires", split):
        mask_path = path.parents[1] / "masks" / f"{path.stem}.png"
        image, mask = read_photo(path), read_photo(mask_path).max(2)
        if mask.shape != image.shape[:2]:
            raise ValueError(f"{mask_path}: not the size of its photo. Save it at that size.")
        examples.append(
            Example(path.parents[2].name, image, (mask > mask.max() // 2) * np.uint8(255))
        )
    return examples


def object_examples(data: Path, split: str) -> list[Example]:
    examples = []
    for path in _required(data, "objects", split):
        image = read_photo(path)
        boxes = _read_boxes(path.parents[1] / "labels" / f"{path.stem}.txt")
        boxes[:, 1:] *= image.shape[1::-1] * 2
        labelled = _read_labelled(path.parents[2] / "labelled.txt")
        examples.append(Example(path.parents[2].name, image, boxes=boxes, labelled=labelled))
    return examples


def intact_examples(data: Path, split: str) -> list[Example]:
    """Photos of fittings that resemble a broken strand, and are none."""
    paths = photo_paths(data, "intact", split)
    return [Example("intact", read_photo(path), labelled=(STRAND_LABEL,)) for path in paths]


def _read_labelled(path: Path) -> tuple[str, ...]:
    names = tuple(path.read_text("utf-8-sig").lower().replace(",", " ").split())
    if unknown := [name for name in names if name not in OBJECT_LABELS]:
        raise ValueError(f"{path}: unknown class {unknown[0]!r}. Use {', '.join(OBJECT_LABELS)}.")
    return names


def _read_boxes(path: Path) -> np.ndarray:
    rows = []
    for number, text in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        if not text.strip():
            continue
        try:
            label, x, y, w, h = map(float, text.split())
            if label not in range(len(OBJECT_LABELS)) or not all(0 <= v <= 1 for v in (x, y, w, h)):
                raise ValueError
        except ValueError:
            raise ValueError(
                f"{path}, line {number}: {text[:60]!r} is not a YOLO box. Write a class from 0 to "
                f"{len(OBJECT_LABELS) - 1}, then centre x, centre y, width and height from 0 to 1."
            ) from None
        rows.append((label, x - w / 2, y - h / 2, x + w / 2, y + h / 2))
    return np.array(rows).reshape(-1, 5)
