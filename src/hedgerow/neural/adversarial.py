"""A convolutional GAN, by class where there are classes.

It has the hinge loss, a critic with spectral normalisation and Miyato's projection, and pictures
that are moved a little before the critic sees them, so that it cannot learn them by heart.
"""

import copy
import itertools
import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

from hedgerow.clock import Clock
from hedgerow.engine.arrays import Longs, Pixels
from hedgerow.neural.classifiers import jittered
from hedgerow.neural.looping import device, half_precision

_NOISE, _WIDTH, _BATCH, _STEPS_BETWEEN_REPORTS = 64, 128, 64, 50
_GENERATOR_RATE, _CRITIC_RATE, _CLASS_WEIGHT = 6e-4, 1e-3, 0.3


def _widths(side: int) -> list[int]:
    """From the smallest map, of 4 to 7 places, to the one before the picture."""
    n_doublings = max(1, math.ceil(math.log2(side / 7)))
    return [max(32, _WIDTH >> own) for own in range(n_doublings)]


class Generator(nn.Module):
    def __init__(self, n_channels: int, side: int, n_classes: int) -> None:
        super().__init__()
        widths, self.side = _widths(side), side
        start = math.ceil(side / 2 ** len(widths))
        self.classes = nn.Embedding(n_classes, _NOISE)
        layers: list[nn.Module] = [
            nn.Linear(2 * _NOISE, widths[0] * start**2, bias=False),
            nn.Unflatten(1, (widths[0], start, start)),
        ]
        for n_in, n_out in itertools.pairwise([*widths, 16]):
            growing = nn.ConvTranspose2d(n_in, n_out, 4, 2, 1, bias=False)
            layers += [nn.BatchNorm2d(n_in), nn.ReLU(), growing]
        last = nn.Conv2d(16, n_channels, 3, padding=1)
        self.layers = nn.Sequential(*layers, nn.BatchNorm2d(16), nn.ReLU(), last, nn.Tanh())

    def forward(self, classes: Tensor) -> Tensor:
        """From -1 to 1, or a little beyond, so that pure black and white can be reached."""
        noise = torch.randn(len(classes), _NOISE, device=classes.device)
        drawn: Tensor = self.layers(torch.cat([noise, self.classes(classes)], 1))
        return (1.05 * drawn[..., : self.side, : self.side]).float()

    @torch.no_grad()
    def draw(self, classes: Longs) -> Pixels:
        parts = torch.tensor(classes, device=device()).split(256)
        drawn = [
            (127.5 * (self.eval()(own) + 1)).round().clamp(0, 255).byte().cpu() for own in parts
        ]
        return torch.cat(drawn).numpy()


class _Critic(nn.Module):
    def __init__(self, n_channels: int, side: int, n_classes: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for n_in, n_out in itertools.pairwise([n_channels, 32, *_widths(side)[::-1]]):
            layers += [spectral_norm(nn.Conv2d(n_in, n_out, 3, 2, 1)), nn.LeakyReLU(0.1)]
            side = -(-side // 2)
        last = spectral_norm(nn.Linear(_WIDTH * side**2, _WIDTH))
        self.layers = nn.Sequential(*layers, nn.Flatten(), last, nn.LeakyReLU(0.1))
        self.realness, self.classes = nn.Linear(_WIDTH, n_classes), nn.Linear(_WIDTH, n_classes)
        self.shared = nn.Linear(_WIDTH, 1)

    def forward(self, pixels: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        """How real each looks as one of its class, and the loss of naming that class."""
        found = self.layers(jittered(pixels, 1).contiguous(memory_format=torch.channels_last))
        realness = self.shared(found) + self.realness(found).gather(1, classes[:, None])
        naming = functional.cross_entropy(self.classes(found).float(), classes, reduction="none")
        return realness[:, 0].float(), naming


def fit_generator(
    pixels: Pixels, classes: Longs, fitted: Longs, n_steps: int, clock: Clock
) -> tuple[Generator, int]:
    """A running mean of the weights, which is steadier than the last, and the steps taken."""
    shape = (pixels.shape[1], pixels.shape[2], int(classes.max()) + 1)
    generator, critic = (
        own.to(device(), memory_format=torch.channels_last)
        for own in (Generator(*shape), _Critic(*shape))
    )
    steady, size = copy.deepcopy(generator), min(_BATCH, len(fitted))
    optimizers = [
        torch.optim.Adam(own.parameters(), rate, (0.0, 0.99), fused=True)
        for own, rate in ((generator, _GENERATOR_RATE), (critic, _CRITIC_RATE))
    ]

    def descend(optimizer: torch.optim.Optimizer, loss: Tensor, done: float) -> None:
        group = optimizer.param_groups[0]
        group["lr"] = optimizer.defaults["lr"] * min(1, 0.05 + 2 * (1 - done))
        optimizer.zero_grad()
        loss.backward(inputs=group["params"])
        optimizer.step()

    for step in itertools.count(1):
        done = min(1.0, max(step / n_steps, clock.used))
        rows = np.sort(fitted[torch.randint(len(fitted), (size,)).numpy()])
        real = torch.tensor(pixels[rows], device=device()) / 127.5 - 1
        wanted = torch.tensor(classes[rows], device=device())
        with half_precision():
            fake = generator(wanted)
            realness, naming = critic(torch.cat([real, fake.detach()]), wanted.repeat(2))
        hinge = functional.relu(1 - realness[:size]) + functional.relu(1 + realness[size:])
        descend(optimizers[1], (hinge + naming[:size]).mean(), done)
        with half_precision():
            realness, naming = critic(fake, wanted)
        descend(optimizers[0], (_CLASS_WEIGHT * naming - realness).mean(), done)
        with torch.no_grad():
            for mean, own in zip(steady.parameters(), generator.parameters(), strict=True):
                mean.lerp_(own, max(0.003, min(1, 20 / step)))
        if step % _STEPS_BETWEEN_REPORTS == 0:
            clock.say(f"step {step:,} of {n_steps:,}")
        if done >= 1:
            break
    with torch.no_grad():  # the mean weights need batch statistics of their own
        for _ in range(60):
            steady(
                torch.tensor(
                    classes[torch.randint(len(classes), (_BATCH,)).numpy()], device=device()
                )
            )
    return steady.eval(), step
