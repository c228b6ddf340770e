"""Writes that survive a power cut."""

import json
import os
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path

from telemetry.messages import Finding


def write_whole(path: Path, data: bytes) -> None:
    """A reader finds the old file or the new one, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def open_database(path: Path, steps: Sequence[str]) -> sqlite3.Connection:
    """Each step is the SQL that makes one version of the format from the one before.

    The connection may move between threads, but only one may use it at a time.
    """
    version = len(steps)
    try:
        database = sqlite3.connect(path, timeout=30, check_same_thread=False)
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        found = database.execute("PRAGMA user_version").fetchone()[0]
        if 0 <= found < version:
            database.executescript(
                f"BEGIN; {''.join(steps[found:])} PRAGMA user_version = {version}; COMMIT;"
            )
    except sqlite3.DatabaseError as error:
        raise ValueError(f"{path}: {error}. Choose another folder.") from None
    if found > version:
        database.close()
        raise ValueError(f"{path}: format version {found} needs a newer Spanwatch.")
    return database


def write_findings(
    path: Path, findings: Iterable[Finding], weights: Mapping[int, list[str]] | None = None
) -> None:
    """`weights` names, by number, the weights that saw each finding. Only the aircraft knows."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [f.longitude_deg, f.latitude_deg]},
            "properties": {
                "id": f.id,
                "label": f.label,
                "altitude_amsl_m": f.altitude_amsl_m,
                "score": f.score,
                "asset": f.asset,
                "error_radius_m": f.error_radius_m,
                "sightings": f.sightings,
                "revision": f.revision,
                "seen": f.seen_unix_s
                and datetime.fromtimestamp(f.seen_unix_s, timezone.utc).isoformat(),
            }
            | ({"weights": " ".join(sorted(weights.get(f.number, ())))} if weights else {}),
        }
        for f in findings
    ]
    collection = {"type": "FeatureCollection", "features": features}
    write_whole(path, json.dumps(collection, indent=1).encode())
