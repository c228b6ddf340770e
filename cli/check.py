"""`inspect check`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.options import AsJson, Config, Towers, open_route
from cli.output import count, say

if TYPE_CHECKING:
    from mission.review import Review


def check(
    route: Annotated[Path, typer.Argument(help="A QGroundControl .plan file.")],
    towers: Towers = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Summarise a route, or refuse it with the reason. Needs no aircraft."""
    from mission.review import review
    from mission.settings import load_settings

    checked = review(open_route(route, towers), load_settings(config).limits)
    say(json.dumps(_facts(checked)) if as_json else summary(checked))


def _facts(checked: "Review") -> dict[str, object]:
    route, closest = checked.route, checked.closest
    return {
        "route": str(route.path),
        "items": len(route.items),
        "photos": checked.shots.expected,
        "length_m": round(checked.length_m),
        "duration_s": round(checked.duration_s),
        "home_amsl_m": route.home.altitude_amsl_m,
        "lowest_amsl_m": round(checked.amsl_range_m[0], 2),
        "highest_amsl_m": round(checked.amsl_range_m[1], 2),
        "fence_zones": len(route.fence),
        "rally_points": len(route.rally),
        "towers": route.line and len(route.line.towers),
        "clearance": "legs checked" if closest else "unchecked",
        "clearance_m": closest and round(closest.distance_m, 1),
        "warnings": checked.warnings,
    }


def summary(checked: "Review") -> str:
    route, closest = checked.route, checked.closest
    low_m, high_m = checked.amsl_range_m
    rows = {
        "Route": f"{route.path.name}: {count(len(route.items), 'item')}, {checked.length_m:.0f} m, "
        f"at least {checked.duration_s / 60:.1f} min",
        "Photos": f"{'about ' * bool(checked.shots.series)}{checked.shots.expected}",
        "Altitude": f"{low_m:.0f} to {high_m:.0f} m AMSL, from a launch point at "
        f"{route.home.altitude_amsl_m:.0f} m AMSL",
        "Fence": f"{count(len(route.fence), 'zone')}, {count(len(route.rally), 'rally point')}",
        "Clearance": "UNCHECKED: there is no line geometry. Give it with --towers.",
    }
    if route.line and closest:
        rows["Clearance"] = (
            f"{closest.distance_m:.1f} m at the least on the planned legs, from {closest.obstacle}"
        )
        rows["Unchecked"] = "terrain, cut corners, and a return or resume from mid-route"
        rows["Line"] = (
            f"{count(len(route.line.towers), 'tower')}, {count(len(route.line.spans), 'span')}"
        )
    lines = [*rows.items(), *(("Warning", warning) for warning in checked.warnings)]
    return "\n".join(f"{name:<10} {text}" for name, text in lines)
