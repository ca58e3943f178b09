"""A net's weights as plain arrays, and as ONNX."""

import logging
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from hedgerow.models.archive import Document, checked, require
from hedgerow.neural.classifiers import Classifier
from hedgerow.neural.looping import device

Net = TypeVar("Net", bound=nn.Module)


def pack_weights(net: nn.Module) -> Document:
    return {name: own.cpu().numpy().ravel() for name, own in net.state_dict().items()}


def with_weights(build: Callable[[], Net], stored: Document) -> Net:
    """The net is first built with no memory, so that a damaged file cannot ask for too much."""
    with torch.device("meta"):
        shapes = {name: own.shape for name, own in build().state_dict().items()}
    require(shapes.keys() == stored.keys(), "a net's weights are missing")
    arrays = {name: checked(stored[name], "fi", own.numel()) for name, own in shapes.items()}
    require(all(np.isfinite(own).all() for own in arrays.values()), "a weight is not finite")
    with torch.random.fork_rng([]):
        net = build()
    net.load_state_dict(
        {name: torch.tensor(own).reshape(shapes[name]) for name, own in arrays.items()}
    )
    return net.to(device()).eval()


class _Probabilities(nn.Module):
    def __init__(self, net: Classifier) -> None:
        super().__init__()
        self.net = net

    def forward(self, pixels: Tensor) -> Tensor:
        shares: Tensor = self.net(pixels.permute(0, 3, 1, 2)).softmax(1)
        return shares


def onnx_model(net: Classifier, n_channels: int, side: int) -> Any:
    example = torch.zeros(2, side, side, n_channels, dtype=torch.uint8, device=device())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Probabilities(net).eval(),
            (example,),
            input_names=["pixels"],
            output_names=["probabilities"],
            dynamic_shapes=[{0: "pictures"}],
            verbose=False,
        )
    assert program
    return program.model_proto
