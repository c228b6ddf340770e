"""Turns trained networks into ONNX files that take OpenCV's bytes and give probabilities."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from safetensors.torch import save
from torch import Tensor, nn
from torch.export import Dim

from perception.labels import OBJECT_LABELS, STRAND_LABEL
from perception.model_files import ModelSettings
from perception.networks.banet import BANetV2
from perception.networks.fornet import LWFORNet
from perception.patches import PATCH_WH
from training import networks
from training.objects import LONG_SIDES_PX
from training.wires import LONG_SIDE_PX

_NETWORKS = {
    "wires": (["log_odds"], ModelSettings({"wire": 0.5}, (0, LONG_SIDE_PX))),
    "strands": (["scores", "strand_maps"], ModelSettings({STRAND_LABEL: 0.5})),
    "objects": (
        ["boxes_xywh", "scores"],
        ModelSettings(dict.fromkeys(OBJECT_LABELS, 0.5), LONG_SIDES_PX),
    ),
}


class _Deployed(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> list[Tensor]:
        outputs = self.network(images)
        if isinstance(self.network, LWFORNet):
            return list(self.network.decode(outputs))
        if isinstance(self.network, BANetV2):
            return [outputs[0][:, 0]]
        return [output.sigmoid() for output in outputs]


def export_network(name: str, trained: Path, out: Path) -> None:
    """Writes the ONNX file, its settings with neutral thresholds, and a copy to train on from."""
    (outputs, settings), network = _NETWORKS[name], networks.load(name, trained)
    state = network.state_dict()
    if name == "strands":
        example, sizes = (2, *PATCH_WH[::-1], 3), {0: Dim.DYNAMIC}
    else:
        example, sizes = (1, 256, 320, 3), {1: Dim.DYNAMIC, 2: Dim.DYNAMIC}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            _Deployed(network).eval(),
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
