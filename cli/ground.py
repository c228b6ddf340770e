"""`inspect ground`."""

from pathlib import Path
from typing import Annotated

import typer

from cli.options import open_route
from cli.output import say

_DEFAULT_MAVLINK = "udpin://127.0.0.1:14550"


def ground(
    connect: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help=f"The MAVLink link. With neither link given: {_DEFAULT_MAVLINK}."
        ),
    ] = None,
    zmq: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Where to listen for ZMQ. With neither link given: tcp://127.0.0.1:5842.",
        ),
    ] = None,
    route: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The plan, to show how far along its span each finding is."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where findings are kept.")] = Path(
        "received"
    ),
) -> None:
    """Receive, store and list alerts, until Ctrl-C."""
    from contextlib import closing, suppress

    from cli.station import watch
    from cli.tables import console, findings_table
    from ground.listeners import Listener, MavlinkListener, ZmqListener
    from ground.receiver import Receiver
    from ground.store import GroundStore
    from telemetry.address import Address
    from telemetry.zmq_link import DEFAULT_URL

    line = open_route(route, None).line if route else None
    if not (connect or zmq):
        connect, zmq = _DEFAULT_MAVLINK, DEFAULT_URL
    listeners: list[Listener] = [MavlinkListener(Address.parse(connect))] if connect else []
    listeners += [ZmqListener(zmq)] if zmq else []
    with closing(Receiver(GroundStore(out), listeners)) as receiver:
        say(f"Listening on {' and '.join(filter(None, (connect, zmq)))}.")
        with suppress(KeyboardInterrupt):
            watch(receiver, line)
        if receiver.store.findings:
            console.print(findings_table(receiver.store.findings.values(), True, line))
        say(f"Findings   {out / 'findings.geojson'}")
