"""A forecaster that reads a series' last values with a GRU."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hedgerow.clock import Clock
from hedgerow.engine.arrays import Floats, Longs
from hedgerow.neural.looping import device, fit, session

_WIDTH, _BATCH, _STEPS, _HELD_OUT, _AT_ONCE = 32, 256, 900, 0.15, 8192


class Inputs(NamedTuple):
    windows: Floats  # for each origin
    owners: Longs  # each question's origin
    features: Floats
    starts: Floats  # the linear model's answers, which the net corrects


class _Net(nn.Module):
    def __init__(self, n_features: int) -> None:
        super().__init__()
        self.reader = nn.GRU(1, _WIDTH, batch_first=True)
        self.head = nn.Sequential(
            nn.Linear(_WIDTH + n_features, 2 * _WIDTH),
            nn.GELU(),
            nn.Dropout(0.1),
            nn.Linear(2 * _WIDTH, 2 * _WIDTH),
            nn.GELU(),
            last := nn.Linear(2 * _WIDTH, 1),
        )
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)

    def forward(self, windows: Tensor, features: Tensor) -> Tensor:
        memory = self.reader(torch.asinh(windows)[..., None])[1][0]
        correction: Tensor = self.head(torch.cat([memory, features], 1))
        return correction[:, 0]


def fit_recurrent(
    inputs: Inputs, targets: Floats, seed: int, jobs: int | None, clock: Clock
) -> Callable[[Inputs], Floats]:
    """The examples are in order of time, and the last of them decide when to stop."""
    means, spreads = inputs.features.mean(axis=0), inputs.features.std(axis=0)
    spreads[spreads <= 1e-6 * np.abs(means)] = np.inf
    n_fitted, wanted = int((1 - _HELD_OUT) * len(targets)), targets - inputs.starts

    def tensor(cells: Floats) -> Tensor:
        return torch.as_tensor(cells, dtype=torch.float32, device=device())

    def corrections(own: Inputs, rows: Longs) -> Tensor:
        features = ((own.features[rows] - means) / spreads).clip(-5, 5)
        found: Tensor = net(tensor(own.windows[own.owners[rows]]), tensor(features))
        return found

    def loss_of(rows: Longs) -> Tensor:
        return (corrections(inputs, rows) - tensor(wanted[rows])).abs().mean()

    with session(seed, jobs):
        net, held = _Net(len(means)).to(device()), np.arange(n_fitted, len(targets))
        fit(
            net,
            loss_of,
            lambda: loss_of(held[:: 1 + len(held) // _AT_ONCE]).item(),
            n_rows=n_fitted,
            batch_size=min(_BATCH, n_fitted // 4),
            n_epochs=int(np.clip(_STEPS * _BATCH // n_fitted, 4, 30)),
            rate=4e-3,
            clock=clock,
        )

    @torch.no_grad()
    def answers(own: Inputs) -> Floats:
        parts = np.array_split(np.arange(len(own.owners)), 1 + len(own.owners) // _AT_ONCE)
        return own.starts + torch.cat([corrections(own, rows) for rows in parts]).cpu().numpy()

    return answers
