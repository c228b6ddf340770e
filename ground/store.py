"""What the ground station has received, on disk."""

from pathlib import Path

from telemetry.messages import Finding, decode, encode
from telemetry.storage import open_database, write_findings

_SCHEMA = """
CREATE TABLE findings (
    flight INTEGER NOT NULL, number INTEGER NOT NULL, revision INTEGER NOT NULL,
    message BLOB NOT NULL, PRIMARY KEY (flight, number));
"""


class GroundStore:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._db = open_database(folder / "ground.db", [_SCHEMA])
        rows = self._db.execute("SELECT message FROM findings ORDER BY rowid")
        self.findings = {f.id: f for (data,) in rows if isinstance(f := decode(data), Finding)}
        self.export()

    def add(self, finding: Finding) -> bool:
        """Whether this was news. Either way it, or a later revision, is on disk afterwards."""
        known = self.findings.get(finding.id)
        if known and known.revision >= finding.revision:
            return False
        with self._db:
            self._db.execute(
                "INSERT INTO findings VALUES (?, ?, ?, ?) ON CONFLICT (flight, number) "
                "DO UPDATE SET revision = excluded.revision, message = excluded.message",
                (finding.flight, finding.number, finding.revision, encode(finding)),
            )
        self.findings[finding.id] = finding
        return True

    def export(self) -> None:
        write_findings(self.folder / "findings.geojson", self.findings.values())

    def close(self) -> None:
        self._db.close()
