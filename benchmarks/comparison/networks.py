"""The two whole models that are tested and timed, and inputs for them."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Arrays = dict[str, NDArray[Any]]


def download_minilm() -> Path:
    from huggingface_hub import hf_hub_download

    revision = "751bff37182d3f1213fa05d7196b954e230abad9"
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", revision=revision))


def minilm_inputs(batch_size: int, sequence_length: int = 128) -> Arrays:
    """Random tokens, each row padded after a random length."""
    random = np.random.default_rng(batch_size)
    lengths = random.integers(sequence_length // 2, sequence_length, (batch_size, 1))
    return {
        "input_ids": random.integers(0, 30522, (batch_size, sequence_length)),
        "attention_mask": (np.arange(sequence_length) < lengths).astype(np.int64),
        "token_type_ids": random.integers(0, 2, (batch_size, sequence_length)),
    }


def resnet_inputs(batch_size: int, side: int = 224) -> Arrays:
    return {"image": np.random.default_rng(batch_size).standard_normal((batch_size, 3, side, side), np.float32)}


class _Network:
    def __init__(self) -> None:
        self.random = np.random.default_rng(18)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def weight(self, values: NDArray[Any]) -> str:
        self.weights.append(numpy_helper.from_array(values.astype(np.float32), f"weight{len(self.weights)}"))
        return self.weights[-1].name

    def filters(self, *shape: int) -> str:
        return self.weight(self.random.standard_normal(shape, np.float32) * np.sqrt(2 / np.prod(shape[1:])))

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op_type}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def normalized_conv(self, x: str, channels: int, filters: int, size: int, stride: int) -> str:
        weights = self.filters(filters, channels, size, size)
        y = self.add("Conv", x, weights, kernel_shape=[size] * 2, strides=[stride] * 2, pads=[size // 2] * 4)
        ranges = ((0.5, 1), (-0.2, 0.2), (-0.2, 0.2), (0.7, 1.5))
        return self.add("BatchNormalization", y, *(self.weight(self.random.uniform(*r, filters)) for r in ranges))

    def block(self, x: str, channels: int, filters: int) -> str:
        stride = filters // channels
        y = self.add("Relu", self.normalized_conv(x, channels, filters, 3, stride))
        y = self.normalized_conv(y, filters, filters, 3, 1)
        shortcut = x if stride == 1 else self.normalized_conv(x, channels, filters, 1, stride)
        return self.add("Relu", self.add("Add", y, shortcut))


def resnet18(side: int = 224) -> onnx.ModelProto:
    """ResNet-18's layers with random weights, and its batch normalizations not folded."""
    net = _Network()
    x = net.add("Relu", net.normalized_conv("image", 3, 64, 7, 2))
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for filters in (64, 64, 128, 128, 256, 256, 512, 512):
        x, channels = net.block(x, channels, filters), filters
    x = net.add("Flatten", net.add("GlobalAveragePool", x))
    x = net.add("Gemm", x, net.filters(1000, 512), net.weight(net.random.uniform(-1, 1, 1000)), transB=1)
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch_size", 3, side, side])
    logits = helper.make_tensor_value_info(x, TensorProto.FLOAT, ["batch_size", 1000])
    graph = helper.make_graph(net.nodes, "resnet18", [image], [logits], net.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
