"""`inspect export`."""

from pathlib import Path
from typing import Annotated

import typer

from cli import options
from cli.output import say


def export(
    run: Annotated[Path, typer.Argument(help="The folder of an `inspect train` run.")],
    data: options.Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new weights folder.")],
    renders: options.Renders = 160,
    weights: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Supplies the networks that the run lacks. Default: the shipped ones.",
        ),
    ] = None,
) -> None:
    """Write a run's networks as ONNX, with thresholds set on the val split."""
    from perception.model_files import SHIPPED, load_settings
    from training import evaluate
    from training.run import export as export_run

    for name in export_run(
        run, out, weights or SHIPPED, lambda: evaluate.examples(data, "val", renders)
    ):
        thresholds = load_settings(out, name).thresholds.items()
        say(f"{out / name}.onnx: {', '.join(f'{label} {value:g}' for label, value in thresholds)}")
