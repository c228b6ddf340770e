"""A flight's folder on disk."""

import fcntl
import itertools
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from line.line_file import line_path_for
from mission.review import load_route
from mission.route import Route
from telemetry.record import FlightRecord
from telemetry.storage import write_whole

_PLAN = "route.plan"


def unused_folder(parent: Path, name: str) -> Path:
    """Numbered, because the aircraft has no clock to date it by."""
    return next(p for n in itertools.count(1) if not (p := parent / f"{name}-{n:03}").exists())


def holds_flight(folder: Path) -> bool:
    return (folder / "flight.db").exists()


def refuse_if_used(folder: Path) -> None:
    """A folder whose aircraft never armed may be used again."""
    if holds_flight(folder):
        with closing(FlightRecord(folder)) as record:
            if record.stage != "preparing":
                raise ValueError(f"{folder}: already holds a flight. Give another with --out.")


def stored_route(folder: Path) -> Route:
    return load_route(folder / _PLAN)


def store_route(folder: Path, route: Route) -> None:
    """Copies the plan and its line in, or refuses if the folder's flight had others."""
    sources = {folder / _PLAN: route.path, line_path_for(folder / _PLAN): route.line_path}
    for copy, source in sources.items():
        data = source.read_bytes() if source else None
        if data == (copy.read_bytes() if copy.exists() else None):
            continue
        if holds_flight(folder) or copy.exists() or data is None:
            raise ValueError(f"{copy}: belongs to another route. Give another folder with --out.")
        write_whole(copy, data)


@contextmanager
def open_folder(folder: Path, route: Route | None = None) -> Iterator[FlightRecord]:
    """Holds the folder against a second program."""
    try:
        (folder / "photos").mkdir(parents=True, exist_ok=True)
        lock = (folder / ".lock").open("w")
    except OSError as error:
        raise ValueError(f"{folder}: {error.strerror}. Give another folder with --out.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(
                f"{folder}: another `inspect` is using it. Stop that one first."
            ) from None
        if route:
            store_route(folder, route)
        with closing(FlightRecord(folder)) as record:
            yield record
