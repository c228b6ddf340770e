"""Rich tables that more than one command shows."""

import math
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cli.output import printable
from line.model import Line
from telemetry.messages import Finding

console = Console(
    markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 160
)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> Table:
    """The first `left` columns hold text, and the rest numbers."""
    built = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for index, heading in enumerate(headings):
        built.add_column(heading, justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        built.add_row(*(Text(printable(cell)) for cell in row))
    return built


def _asset(finding: Finding, line: Line | None) -> str:
    """With the line at hand, a place on a span also gets its distance from the first tower."""
    for span in line.spans if line else ():
        if span.id == finding.asset and line:
            here = line.frame.to_enu(finding.latitude_deg, finding.longitude_deg, 0.0)
            east, north, _ = here - line.feet_enu_m[span.start.id]
            return f"{span.id} +{math.hypot(east, north):.0f} m"
    return finding.asset or "unplaced"


def findings_table(
    findings: Iterable[Finding], with_flight: bool = False, line: Line | None = None
) -> Table:
    headings = "#", "Defect", "Asset", "Score", "Latitude", "Longitude", "m AMSL", "± m"
    rows = (
        (
            f.id if with_flight else f.number,
            f.label,
            _asset(f, line),
            f"{f.score:.2f}",
            f"{f.latitude_deg:.6f}",
            f"{f.longitude_deg:.6f}",
            f"{f.altitude_amsl_m:.1f}",
            f"{f.error_radius_m:.1f}",
        )
        for f in findings
    )
    return table(headings, rows, left=3)


def finding_line(finding: Finding, line: Line | None = None) -> str:
    f = finding
    return (
        f"{f.id}: {f.label} {f.score:.2f} at {_asset(f, line)}, {f.latitude_deg:.6f}, "
        f"{f.longitude_deg:.6f}, {f.altitude_amsl_m:.1f} m AMSL, within {f.error_radius_m:.1f} m"
    )
