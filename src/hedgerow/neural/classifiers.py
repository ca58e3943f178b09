"""The nets that classify pictures. Each ends in a map of features, its mean, and one linear layer.

So the same layer, applied at each place of the map, shows where the net looked (Zhou, 2016).
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hedgerow.clock import Clock
from hedgerow.engine.arrays import Floats, Longs, Pixels
from hedgerow.neural.looping import Epoch, device, fit, half_precision

_BATCH, _SMOOTHING, _PIXELS_AT_ONCE = 64, 0.05, 1 << 19


class Classifier(nn.Module):
    means: Tensor
    spreads: Tensor

    def __init__(self, body: nn.Module, n_channels: int, n_features: int, n_classes: int) -> None:
        super().__init__()
        self.body, self.head = body, nn.Linear(n_features, n_classes)
        self.register_buffer("means", torch.zeros(n_channels, 1, 1))
        self.register_buffer("spreads", torch.ones(n_channels, 1, 1))

    def feature_map(self, pixels: Tensor) -> Tensor:
        scaled = (pixels.float() - self.means) / self.spreads
        found: Tensor = self.body(scaled.contiguous(memory_format=torch.channels_last))
        return found

    def features(self, pixels: Tensor) -> Tensor:
        return self.feature_map(pixels).mean((2, 3))

    def forward(self, pixels: Tensor) -> Tensor:
        scores: Tensor = self.head(self.features(pixels))
        return scores

    def probabilities(self, pixels: Pixels) -> Floats:
        return self._over(pixels, lambda own: self(own).double().softmax(1))

    def summaries(self, pixels: Pixels) -> Floats:
        return self._over(pixels, self.features)

    @torch.no_grad()
    def explained(self, pixels: Pixels) -> tuple[Floats, Floats]:
        """The probabilities, and what each place adds to the likeliest class's lead."""
        self.eval()
        weights, shares, evidence = self.head.weight - self.head.weight.mean(0), [], []
        for found in map(self.feature_map, batches(pixels)):
            shares.append(self.head(found.mean((2, 3))).double().softmax(1))
            evidence.append(torch.einsum("nfyx,nf->nyx", found, weights[shares[-1].argmax(1)]))
        return torch.cat(shares).cpu().numpy(), torch.cat(evidence).cpu().numpy()

    @torch.no_grad()
    def _over(self, pixels: Pixels, job: Callable[[Tensor], Tensor]) -> Floats:
        self.eval()
        return np.concatenate([job(own).cpu().numpy() for own in batches(pixels)])


def batches(pixels: Pixels) -> Iterator[Tensor]:
    size = max(1, _PIXELS_AT_ONCE // math.prod(pixels.shape[2:]))
    for start in range(0, len(pixels), size):
        yield torch.tensor(pixels[start : start + size], device=device())


def _layer(n_in: int, n_out: int) -> nn.Module:
    convolution = nn.Conv2d(n_in, n_out, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(n_out), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = _layer(width, width)

    def forward(self, cells: Tensor) -> Tensor:
        found: Tensor = cells + self.layer(cells)
        return found


def small_net(n_channels: int, side: int, n_classes: int) -> Classifier:
    """The picture is halved, and the features doubled, until it is about 7 places wide."""
    n_stages = int(np.clip(round(math.log2(side / 7)), 1, 5))
    widths = [max(16, 128 >> own) for own in range(n_stages, -1, -1)]
    layers = [_layer(n_channels, widths[0])]
    for n_in, n_out in itertools.pairwise(widths):
        layers += [nn.MaxPool2d(2, ceil_mode=True), _layer(n_in, n_out), _Residual(n_out)]
    return Classifier(nn.Sequential(*layers), n_channels, widths[-1], n_classes)


def jittered(pixels: Tensor, reach: int) -> Tensor:
    """Each picture moved by a few pixels. None is mirrored, since left and right may be classes."""
    count, _, height, width = pixels.shape
    moves = torch.randint(-reach, reach + 1, (2, count, 1), device=pixels.device)
    rows = (torch.arange(height, device=pixels.device) + moves[0]).clamp(0, height - 1)
    columns = (torch.arange(width, device=pixels.device) + moves[1]).clamp(0, width - 1)
    pixels = pixels.gather(2, rows[:, None, :, None].expand_as(pixels))
    return pixels.gather(3, columns[:, None, None, :].expand_as(pixels))


def _blotted(pixels: Tensor, fill: Tensor) -> Tensor:
    """Half of the pictures lose a square, so that no one part decides."""
    count, _, side, _ = pixels.shape
    centres = torch.rand(2, count, 1, device=pixels.device) * side
    near = (torch.arange(side, device=pixels.device) - centres).abs() < side / 7
    is_blotted = near[0, :, :, None] & near[1, :, None, :]
    is_blotted[: count // 2] = False
    return torch.where(is_blotted[torch.randperm(count)][:, None], fill, pixels)


def fit_small_net(
    pixels: Pixels, classes: Longs, fitted: Longs, held: Longs, n_epochs: int, clock: Clock
) -> tuple[Classifier, list[Epoch]]:
    _, n_channels, side, _ = pixels.shape
    net = small_net(n_channels, side, int(classes.max()) + 1)
    net = net.to(device(), memory_format=torch.channels_last)
    sample = torch.tensor(pixels[np.sort(fitted[:: 1 + len(fitted) // 500])]).float()
    net.means[:, 0, 0], net.spreads[:, 0, 0] = sample.mean((0, 2, 3)), sample.std((0, 2, 3)) + 1e-3

    def loss_of(rows: Longs) -> Tensor:
        own = torch.tensor(pixels[fitted[rows]], device=device()).float()
        with half_precision():
            scores = net(_blotted(jittered(own, max(1, side // 20)), net.means))
        truth = torch.tensor(classes[fitted[rows]], device=device())
        return functional.cross_entropy(scores.float(), truth, label_smoothing=_SMOOTHING)

    def held_out_loss() -> float:
        shares = probabilities_of(net, pixels, held)
        return float(-np.log(shares[np.arange(len(held)), classes[held]] + 1e-12).mean())

    sizes = {"n_rows": len(fitted), "batch_size": int(np.clip(len(fitted) // 8, 2, _BATCH))}
    return net, fit(net, loss_of, held_out_loss, **sizes, n_epochs=n_epochs, rate=6e-3, clock=clock)


def probabilities_of(net: Classifier, pixels: Pixels, rows: Longs) -> Floats:
    """`pixels` may be far larger than memory."""
    parts = np.array_split(rows, 1 + len(rows) // 512)
    return np.concatenate([net.probabilities(pixels[own]) for own in parts])
