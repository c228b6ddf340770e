"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from mission.route import Route
    from mission.settings import Settings
    from training.catalogue import Catalogue

EXAMPLE = Path(__file__).parents[1] / "sim" / "line42.plan"

RouteFile = Annotated[
    Path, typer.Option("--route", metavar="FILE", help="A QGroundControl .plan file.")
]
Towers = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="The line's geometry. Default: <name>.line.geojson beside the plan."
    ),
]
Config = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Aircraft settings. Default: ~/.config/spanwatch/aircraft.toml, if there.",
    ),
]
Weights = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Weights from `inspect export`. Default: the shipped ones."),
]
Connect = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help="The autopilot: udpin://HOST:PORT, udpout://HOST:PORT or serial:///dev/NAME:BAUD.",
    ),
]
Zmq = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The ground station's ZMQ address, or '' for none."),
]
Data = Annotated[
    Path, typer.Option(metavar="DIR", help="Labelled photos, as docs/training.md describes.")
]
Renders = Annotated[
    int, typer.Option(min=0, max=10_000, help="Rendered frames to add, half of sound lines.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]


def open_route(plan: Path, towers: Path | None) -> "Route":
    """The bare name line42.plan, where there is no such file, means the shipped example."""
    from cli.output import complain
    from mission.review import load_route

    if plan == Path(EXAMPLE.name) and not plan.exists():
        complain("Using the example route line42.plan. `inspect example` gives you a copy.")
        plan = EXAMPLE
    return load_route(plan, towers)


def open_data(folder: Path, split: str) -> "Catalogue":
    from cli.output import complain, count
    from training.catalogue import Catalogue

    catalogue = Catalogue(folder)
    if not any(entry.split == split for entry in catalogue.entries):
        raise ValueError(
            f"{folder}: has no labelled {split} photos. Put some in a folder named {split}."
        )
    for source, number in catalogue.unlabelled.items():
        complain(f"{source}: {count(number, 'photo')} without a label file, left out.")
    return catalogue


def checked_weights(folder: Path | None) -> Path:
    from perception.model_files import NETWORKS, SHIPPED, load_settings

    for network in NETWORKS:
        load_settings(folder or SHIPPED, network)
    return folder or SHIPPED


def overridden(
    settings: "Settings",
    connect: str | None = None,
    zmq: str | None = None,
    camera: str | None = None,
) -> "Settings":
    links = {
        key: value for key, value in (("autopilot", connect), ("zmq", zmq)) if value is not None
    }
    source = {} if camera is None else {"source": camera}
    return settings.model_copy(
        update={
            "links": settings.links.model_copy(update=links),
            "camera": settings.camera.model_copy(update=source),
        }
    )
