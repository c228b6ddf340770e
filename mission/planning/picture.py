"""One page to look a plan over on: each sortie's map and height profile, and the assumptions."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import pairwise

import numpy as np

from line.geodesy import Array
from line.model import Line
from line.segments import flat, to_segment
from mission.planning.sortie import Sortie

_WIDTH, _MARGIN = 960, 46
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 960px; margin: 2em auto; padding: 0 1em }
section { break-inside: avoid }
svg { width: 100%; border: 1px solid #ccc; margin: .3em 0 }
text { font-size: 12px }
polyline { fill: none; stroke: #111; stroke-width: 1; stroke-linecap: round }
.tower { stroke-width: 4 }
.other { stroke: #999; stroke-width: 3 }
.route { stroke: #0057d9; stroke-width: 1.6 }
.launch { stroke: #008a4b; stroke-width: 11 }
.fence { stroke: #d55e00; stroke-width: 1.6; stroke-dasharray: 7 5 }
.ground { stroke: #7a5a2a; stroke-width: 2.5 }
.guessed { stroke: #7a5a2a; stroke-width: 2; stroke-dasharray: 1 6 }
.grid { stroke: #e4e4e4 }
.warning { color: #a00000 }
"""
_KEY = (
    "Blue: the route. Green: the launch point. Orange: the fence. Grey: other structures. Brown: "
    "the ground, dotted where it is only known at the towers."
)


class _Drawing:
    """Takes points as complex numbers, with the imaginary part up."""

    def __init__(self, points: np.ndarray, height: int, to_scale: bool) -> None:
        low, high = (complex(f(points.real), f(points.imag)) for f in (np.min, np.max))
        scales = np.array([_WIDTH, height]) - 2 * _MARGIN
        scales = scales / np.maximum([(high - low).real, (high - low).imag], 1)
        self.scales, self._height = scales.min() * np.ones(2) if to_scale else scales, height
        self._middle, self._parts = (low + high) / 2, list[str]()

    def _xy(self, points: np.ndarray | Sequence[complex]) -> Array:
        offsets = np.asarray(points) - self._middle
        return np.stack(
            [
                _WIDTH / 2 + offsets.real * self.scales[0],
                self._height / 2 - offsets.imag * self.scales[1],
            ],
            1,
        )

    def path(self, kind: str, points: np.ndarray | Sequence[complex]) -> None:
        listed = " ".join(f"{x:.1f},{y:.1f}" for x, y in self._xy(points).tolist())
        self._parts.append(f'<polyline class="{kind}" points="{listed}"/>')

    def label(self, text: str, at: complex, shift_x: int = 5) -> None:
        x, y = self._xy([at])[0]
        self._parts.append(f'<text x="{x + shift_x:.0f}" y="{y - 6:.0f}">{escape(text)}</text>')

    def svg(self, caption: str) -> str:
        return (
            f'<svg viewBox="0 0 {_WIDTH} {self._height}">{"".join(self._parts)}<text x="8" '
            f'y="16">{caption}</text></svg>'
        )


def _map(line: Line, sorties: Sequence[Sortie]) -> str:
    frame, routes = line.frame, [sortie.checked.route for sortie in sorties]

    def placed(lat_lon: Iterable[Sequence[float]]) -> np.ndarray:
        return flat(frame.on_map(list(lat_lon)))

    fences = [placed(route.fence[0].vertices_lat_lon) for route in routes]
    drawing = _Drawing(np.hstack(fences), 520, to_scale=True)
    feet = dict(
        zip(line.feet_enu_m, flat(np.array(list(line.feet_enu_m.values()))).tolist(), strict=True)
    )
    for ends in [(s.start, s.end) for s in line.other_spans] + [(t, t) for t in line.other_towers]:
        drawing.path("other", [feet[end.id] for end in ends])
    for crossing in line.crossings:
        drawing.path("other", placed(crossing.tops_lat_lon_amsl[:1] + crossing.tops_lat_lon_amsl))
    drawing.path("wire", [feet[tower.id] for tower in line.towers])
    for number, (route, fence) in enumerate(zip(routes, fences, strict=True), 1):
        stops = placed(route.items[seq].params[4:] for seq in route.stops_enu_m)
        drawing.path("route", stops)
        drawing.path("launch", stops[[0, 0]])
        if len(routes) > 1:
            drawing.label(str(number), stops[0])
        else:
            drawing.path("fence", [*fence, fence[0]])
    for tower in line.towers if len(routes) == 1 else ():
        drawing.path("tower", [feet[tower.id]] * 2)
        drawing.label(tower.id, feet[tower.id])
    return drawing.svg(f"North is up. The map is {_WIDTH / drawing.scales[0]:.0f} m wide.")


def _profile(sortie: Sortie) -> str:
    route = sortie.checked.route
    assert route.line
    line, feet = (
        route.line,
        np.array([route.line.feet_enu_m[tower.id] for tower in route.line.towers]),
    )
    corners = flat(feet)
    marks_m = np.hstack([0, np.cumsum(np.abs(np.diff(corners)))])

    def unrolled(points_enu_m: Array) -> np.ndarray:
        asides_m, shares = to_segment(flat(points_enu_m)[:, None], corners[:-1], corners[1:])
        span = asides_m.argmin(1)
        return np.asarray(
            marks_m[span]
            + shares[np.arange(len(span)), span] * np.diff(marks_m)[span]
            + 1j * points_enu_m[:, 2]
        )

    flown = unrolled(np.array([route.home_enu_m, *route.stops_enu_m.values()]))
    ground = np.vstack([np.linspace(start, end, 30) for start, end in pairwise(feet)])
    if line.terrain:
        ground[:, 2] = line.terrain.at(*line.frame.to_lat_lon(ground))
    under, tops = (
        unrolled(ground[np.isfinite(ground[:, 2])]),
        marks_m + 1j * (feet[:, 2] + [t.height_m for t in line.towers]),
    )
    drawing = _Drawing(everything := np.hstack([flown, under, tops]), 300, to_scale=False)
    step_m = 10 * (int(np.ptp(everything.imag) / 60) + 1)
    for height_m in np.arange(
        np.ceil(everything.imag.min() / step_m) * step_m, everything.imag.max(), step_m
    ):
        drawing.path("grid", 1j * height_m + marks_m[[0, -1]])
        drawing.label(f"{height_m:.0f}", 1j * height_m, -38)
    drawing.path("ground" if line.terrain else "guessed", under)
    for wire in line.wires:
        t = np.linspace(0, 1, 13)
        index = line.spans.index(wire.span)
        drawing.path(
            "wire", marks_m[index] * (1 - t) + marks_m[index + 1] * t + 1j * wire.at(t)[:, 2]
        )
    for tower, top in zip(line.towers, tops, strict=True):
        drawing.path("tower", [top - 1j * tower.height_m, top])
        drawing.label(tower.id, top - 1j * tower.height_m)
    drawing.path("route", flown)
    drawing.path("launch", flown[[0, 0]])
    return drawing.svg(f"Metres AMSL, along {marks_m[-1]:.0f} m of line.")


def page(
    title: str,
    line: Line,
    sorties: Sequence[Sortie],
    captions: Sequence[str],
    assumptions: Sequence[str],
) -> bytes:
    parts = [
        "<!doctype html><meta "
        f'charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>'
    ]
    parts += ["<ul>", *(f"<li>{escape(text)}" for text in assumptions), f"</ul><p>{_KEY}</p>"]
    parts += [_map(line, sorties)] if len(sorties) > 1 else []
    for number, (sortie, caption) in enumerate(zip(sorties, captions, strict=True), 1):
        route = sortie.checked.route
        assert route.line
        parts += [f"<section><h2>{number}. {escape(route.path.name)}</h2><p>{escape(caption)}</p>"]
        parts += [f'<p class="warning">{escape(text)}</p>' for text in sortie.warnings]
        parts += [_map(route.line, [sortie]), _profile(sortie), "</section>"]
    return "\n".join(parts).encode(errors="replace")
