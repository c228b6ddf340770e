"""Writes the planted defects, and scores findings against them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from line.geodesy import Array, LocalFrame
from sim.scene import Defect

FOUND_WITHIN_M = 3.0


@dataclass(frozen=True)
class Score:
    planted: int
    errors_m: list[float]  # of each defect that was found
    within_radius: int
    false: int
    twice: int
    missed: list[str]


def write_truth(path: Path, defects: list[Defect], frame: LocalFrame) -> None:
    features = []
    for number, defect in enumerate(defects, 1):
        latitude, longitude, altitude = frame.to_geodetic(defect.position_enu_m)
        properties = {"id": f"planted-{number}", "label": defect.label, "asset": defect.asset}
        features.append(
            {
                "type": "Feature",
                "geometry": {
                    "type": "Point",
                    "coordinates": [round(longitude, 8), round(latitude, 8)],
                },
                "properties": properties | {"altitude_amsl_m": round(altitude, 2)},
            }
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}, indent=1))


def score(truth_path: Path, findings_path: Path) -> Score:
    """A finding counts for the nearest planted defect of its label within 3 m, in 3-D."""
    truth, findings = (
        json.loads(path.read_bytes())["features"] for path in (truth_path, findings_path)
    )
    frame = LocalFrame(*truth[0]["geometry"]["coordinates"][::-1]) if truth else LocalFrame(0, 0)

    def position(feature: dict[str, dict[str, Array]]) -> Array:
        longitude, latitude = feature["geometry"]["coordinates"]
        return frame.to_enu(latitude, longitude, feature["properties"]["altitude_amsl_m"])

    hits: dict[int, list[tuple[float, float]]] = {}
    for finding in findings:
        distances_m = [
            (float(np.linalg.norm(position(finding) - position(defect))), index)
            for index, defect in enumerate(truth)
            if defect["properties"]["label"] == finding["properties"]["label"]
        ]
        distance_m, index = min(distances_m, default=(np.inf, 0))
        if distance_m <= FOUND_WITHIN_M:
            hits.setdefault(index, []).append((distance_m, finding["properties"]["error_radius_m"]))
    best, matched = [min(each) for each in hits.values()], sum(map(len, hits.values()))
    missed = [defect["properties"]["label"] for n, defect in enumerate(truth) if n not in hits]
    within = sum(distance_m <= radius_m for distance_m, radius_m in best)
    return Score(
        len(truth),
        [each[0] for each in best],
        within,
        len(findings) - matched,
        matched - len(best),
        missed,
    )
