"""`inspect eval`."""

from enum import Enum
from typing import Annotated

import typer

from cli import options
from cli.output import say


class Split(str, Enum):
    val = "val"
    test = "test"


def evaluate(
    data: options.Data,
    split: Annotated[Split, typer.Option(help="Tune on val. Use test only to report.")] = Split.val,
    renders: options.Renders = 160,
    weights: options.Weights = None,
) -> None:
    """Score weights on labelled photos, at their default thresholds."""
    from cli.tables import console, table
    from perception.pipeline import Pipeline
    from training import evaluate as scoring

    pipeline = Pipeline(options.checked_weights(weights))
    result = scoring.evaluate(pipeline, scoring.examples(data, split.value, renders))
    console.print(
        table(
            ["Source", "Wire IoU"],
            [(name, f"{iou[0]:.3f}") for name, iou in result.wire_iou().items()],
        )
    )
    say()
    rows = []
    for (label, group), tally in sorted(result.tallies.items()):
        right, wrong = tally.right_and_wrong()
        shares = (
            f"{right / total:.2f}" if total and tally.truths else "-"
            for total in (right + wrong, tally.truths)
        )
        rows.append((label, group, tally.photos, tally.truths, right, wrong, *shares))
    headings = "Class", "Photos", "Count", "Boxes", "Right", "Wrong", "Precision", "Recall"
    console.print(table(headings, rows, left=2))
