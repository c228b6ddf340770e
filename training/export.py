"""Turns trained networks into ONNX files that take OpenCV's bytes and give probabilities."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.export import Dim

from perception.labels import OBJECT_LABELS, STRAND_LABEL
from perception.model_files import ModelSettings
from perception.networks.banet import BANetV2
from perception.networks.fornet import LWFORNet
from perception.networks.patchnet import PatchNet
from perception.patches import PATCH_WH
from training.objects import LONG_SIDES_PX
from training.wires import LONG_SIDE_PX


class _Wires(BANetV2):
    def forward(self, images: Tensor) -> list[Tensor]:
        return [super().forward(images)[0][:, 0]]


class _Strands(PatchNet):
    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        patches, pixels = super().forward(images)
        return patches.sigmoid(), pixels.sigmoid()


class _Objects(LWFORNet):
    def forward(self, images: Tensor) -> list[Tensor]:
        rows = self.decode(super().forward(images))
        return [rows[..., :4], rows[..., 4:5].sigmoid() * rows[..., 5:].sigmoid()]


_NETWORKS: dict[str, tuple[Callable[[], nn.Module], list[str], ModelSettings]] = {
    "wires": (_Wires, ["log_odds"], ModelSettings({"wire": 0.5}, (0, LONG_SIDE_PX))),
    "strands": (_Strands, ["scores", "strand_maps"], ModelSettings({STRAND_LABEL: 0.5})),
    "objects": (
        _Objects,
        ["boxes_xywh", "scores"],
        ModelSettings(dict.fromkeys(OBJECT_LABELS, 0.5), LONG_SIDES_PX),
    ),
}


def export_network(name: str, trained: Path, out: Path) -> None:
    """Writes the ONNX file, its settings with neutral thresholds, and a copy to train on from."""
    build, outputs, settings = _NETWORKS[name]
    network, state = build().eval(), load_file(trained)
    network.load_state_dict(state)
    if name == "strands":
        example, sizes = (2, *PATCH_WH[::-1], 3), {0: Dim.DYNAMIC}
    else:
        example, sizes = (1, 256, 320, 3), {1: Dim.DYNAMIC, 2: Dim.DYNAMIC}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network,
            (torch.zeros(example, dtype=torch.uint8),),
            input_names=["images"],
            output_names=outputs,
            dynamic_shapes=(sizes,),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    onnx.save(_compact(program.model_proto), out / f"{name}.onnx")
    halved = {key: value.half() if value.ndim == 4 else value for key, value in state.items()}
    (out / f"{name}.safetensors").write_bytes(save(halved))
    settings.save(out, name)


def _compact(model: onnx.ModelProto) -> onnx.ModelProto:
    """Stores kernels in half precision, and drops the exporter's notes, which hold local paths."""
    graph = model.graph
    for item in (graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        item.ClearField("metadata_props")
    graph.ClearField("value_info")
    for kernel in (tensor for tensor in graph.initializer if len(tensor.dims) == 4):
        values, name = onnx.numpy_helper.to_array(kernel), kernel.name
        if values.dtype == np.float32 and values.size > 100:
            kernel.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            cast = onnx.helper.make_node("Cast", [kernel.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
    return model
