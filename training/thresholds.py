"""Sets the thresholds that travel with the weights, on validation photos."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from perception.labels import DEFECT_LABELS
from perception.model_files import load_settings
from perception.pipeline import Pipeline
from training.datasets import Example
from training.evaluate import THRESHOLDS, Evaluation, evaluate

_WIRE_THRESHOLDS = np.linspace(0.2, 0.8, 7)
_NEAR_BEST = 0.01


def calibrate(weights: Path, networks: Sequence[str], photos: Iterator[Example]) -> None:
    pipeline = Pipeline(weights)
    pipeline.strands.threshold = float(THRESHOLDS[0])
    pipeline.objects.thresholds = dict.fromkeys(pipeline.objects.thresholds, float(THRESHOLDS[0]))
    result = evaluate(pipeline, photos, _WIRE_THRESHOLDS)
    for network in networks:
        settings = load_settings(weights, network)
        chosen = {
            label: round(float(_best(result, label, neutral)), 3)
            for label, neutral in settings.thresholds.items()
        }
        replace(settings, thresholds=chosen).save(weights, network)


def _best(result: Evaluation, label: str, neutral: float) -> float:
    """The best mean IoU for wire. For the rest, the middle of the range with the best F1.

    A defect's false alarms count twice, since nearly every photo of a flight shows no defect.
    """
    if label == "wire":
        ious = list(result.wire_iou().values())
        return float(_WIRE_THRESHOLDS[np.mean(ious, 0).argmax()]) if ious else neutral
    tallies = [tally for (name, _), tally in result.tallies.items() if name == label]
    if not (truths := sum(tally.truths for tally in tallies)):
        return neutral
    right, wrong = (
        np.array([[t.right_and_wrong(level) for t in tallies] for level in THRESHOLDS]).sum(1).T
    )
    f1 = 2 * right / (right + truths + wrong * (2 if label in DEFECT_LABELS else 1))
    return float(np.median(THRESHOLDS[f1 >= f1.max() - _NEAR_BEST]))
