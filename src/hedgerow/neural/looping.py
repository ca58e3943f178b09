"""What every net's training shares: the device, the schedule, the clock, and the best weights."""

import contextlib
import copy
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hedgerow.clock import Clock
from hedgerow.engine.arrays import Longs
from hedgerow.threads import thread_count

_WARM_UP, _PATIENCE, _LEAST_PATIENCE = 0.1, 0.4, 5  # shares of the run, and epochs


class Epoch(NamedTuple):
    training_loss: float
    held_out_loss: float


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def half_precision() -> Any:
    """Where the processor has it, which about halves the time."""
    kind = device().type
    has_it = (
        torch.cuda.is_bf16_supported() if kind == "cuda" else torch.cpu._is_avx512_bf16_supported()
    )
    return torch.autocast(kind, torch.bfloat16, enabled=bool(has_it))


@contextlib.contextmanager
def session(seed: int = 0, jobs: int | None = None) -> Iterator[None]:
    """The caller's own random state and thread count are put back afterwards."""
    before = torch.get_num_threads()
    torch.set_num_threads(thread_count(jobs))
    try:
        with torch.random.fork_rng(range(torch.cuda.device_count())):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(before)


def fit(
    net: nn.Module,
    loss_of: Callable[[Longs], Tensor],
    held_out_loss: Callable[[], float],
    *,
    n_rows: int,
    batch_size: int,
    n_epochs: int,
    rate: float,
    clock: Clock,
) -> list[Epoch]:
    """Leaves the net with the weights of its best epoch.

    The rate rises and then falls to nothing, by the steps or by the clock, whichever is further on.
    So a run with a short budget still ends on a low rate.
    """
    optimizer = torch.optim.AdamW(net.parameters(), rate, weight_decay=0.05, fused=True)
    n_batches, epochs, best, done = max(1, n_rows // batch_size), list[Epoch](), {}, 0.0
    while done < 1:
        losses = []
        net.train()
        for rows in np.array_split(torch.randperm(n_rows).numpy(), n_batches):
            fall = (1 + math.cos(math.pi * done)) / 2
            optimizer.param_groups[0]["lr"] = rate * fall * min(1, 0.05 + done / _WARM_UP)
            optimizer.zero_grad()
            (loss := loss_of(np.sort(rows))).backward()
            optimizer.step()
            losses.append(loss.item())
            if (done := max((len(epochs) + len(losses) / n_batches) / n_epochs, clock.used)) >= 1:
                break
        net.eval()
        with torch.no_grad():
            epochs.append(Epoch(float(np.mean(losses)), held_out_loss()))
        clock.say(
            f"epoch {len(epochs)} of {n_epochs}, held-out loss {epochs[-1].held_out_loss:.3f}"
        )
        n_stale = int(
            np.argmin(np.nan_to_num([own.held_out_loss for own in epochs[::-1]], nan=np.inf))
        )
        if n_stale == 0:
            best = copy.deepcopy(net.state_dict())
        elif n_stale >= max(_LEAST_PATIENCE, _PATIENCE * n_epochs):
            break
    net.load_state_dict(best)
    return epochs
