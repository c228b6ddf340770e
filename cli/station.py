"""What the ground operator sees."""

import time
from collections.abc import Iterator

from rich.console import Group
from rich.live import Live
from rich.text import Text

from cli.output import count, say
from cli.tables import console, finding_line, findings_table
from ground.receiver import POLL_S, Receiver
from line.model import Line
from telemetry.messages import SILENT_AFTER_S, Phase

_REFRESH_S = 0.25
_TROUBLE = (Phase.INTERRUPTED, Phase.NO_AUTOPILOT, Phase.NO_DETECTOR)


def watch(receiver: Receiver, line: Line | None) -> None:
    """A live table on a terminal, and a line for each change anywhere else."""
    listed, shown, refresh_at_s = set(receiver.store.findings), set[object](), 0.0
    for finding in () if console.is_terminal else receiver.store.findings.values():
        say(f"Stored {finding_line(finding, line)}")
    with Live(console=console, auto_refresh=False, transient=True) as live:
        while True:
            for finding in receiver.poll():
                if finding.id not in listed:
                    listed.add(finding.id)
                    if console.is_terminal:
                        console.bell()
                    else:
                        say(f"NEW {finding_line(finding, line)}")
            if time.monotonic() >= refresh_at_s:
                refresh_at_s, links = time.monotonic() + _REFRESH_S, dict(_link_lines(receiver))
                if console.is_terminal:
                    latest = list(receiver.store.findings.values())[
                        -max(console.height - len(links) - 5, 1) :
                    ]
                    live.update(
                        Group(*links.values(), Text(), findings_table(latest, True, line)),
                        refresh=True,
                    )
                else:
                    for key in links.keys() - shown:
                        say(links[key].plain)
                    shown = set(links)
            time.sleep(POLL_S)


def _link_lines(receiver: Receiver) -> Iterator[tuple[object, Text]]:
    """Each line, with a key that changes when the line is worth printing again."""
    if receiver.tests:
        yield "test", Text("A preflight test alert has arrived.", "green")
    elif not receiver.contacts:
        yield None, Text("NO LINK: no aircraft has been heard yet.", "bold red")
    if receiver.malformed:
        yield (
            "malformed",
            Text(f"Dropped {count(receiver.malformed, 'malformed message')}.", "yellow"),
        )
    for flight, contact in receiver.contacts.items():
        status, age_s = contact.status, time.monotonic() - contact.heard_at_s
        received = sum(finding.flight == flight for finding in receiver.store.findings.values())
        over = status and status.phase == Phase.FINISHED and received >= status.findings
        silent = age_s > SILENT_AFTER_S and not over
        parts = [f"NO LINK for {age_s:.0f} s" if silent else "all received" if over else "link up"]
        if status:
            parts += [status.phase.text] + [f"tower {status.tower} of {status.towers}"] * bool(
                status.tower
            )
            parts += [f"photos {status.photos} of {status.planned}", f"backlog {status.backlog}"]
            parts += [f"{status.missed} NOT INSPECTED"] * bool(status.missed)
            parts += [f"findings {received} of {max(status.findings, received)}"]
        troubled = silent or (status and (status.missed or status.phase in _TROUBLE))
        key = flight, silent, status and (status.phase, status.tower, bool(status.missed))
        yield (
            key,
            Text(f"Flight {flight:08x}: {', '.join(parts)}", "bold red" if troubled else "green"),
        )
