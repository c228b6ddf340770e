"""OpenVINO on the CPU."""

import sys
from pathlib import Path

import numpy as np

# Importing OpenVINO imports its model converter, which reports to a usage-statistics server.
# A None entry makes that one import fail, which OpenVINO allows for.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402


class CpuNetwork:
    def __init__(self, path: Path) -> None:
        # FP32 on every processor, so that a photo gives the same result everywhere.
        options = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        try:
            self._request = (
                openvino.Core().compile_model(path, "CPU", options).create_infer_request()
            )
        except RuntimeError as error:
            raise ValueError(
                f"{path}: not a usable ONNX file. Export the weights again."
            ) from error

    def __call__(self, images_bgr_nhwc: np.ndarray) -> list[np.ndarray]:
        return list(self._request.infer([images_bgr_nhwc]).to_tuple())
