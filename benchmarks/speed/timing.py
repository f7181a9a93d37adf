"""Timing within one process, on a CPU or a GPU."""

import time
from collections.abc import Callable, Sequence

import numpy as np
import torch

ROUNDS = 5


def by_turns(works: Sequence[Callable[[], object]], device: torch.device) -> list[list[float]]:
    """Each work's seconds in each round. They alternate, after a round that warms them up."""
    rounds = [[_seconds(work, device) for work in works] for _ in range(ROUNDS + 1)]
    return np.transpose(rounds[1:]).tolist()


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    """Quick work is repeated, so that the first run's cold cache does not decide."""
    began, runs = time.perf_counter(), 0
    while (spent := time.perf_counter() - began) < 0.2 or not runs:
        work()
        runs += 1
        if device.type == "cuda":
            torch.cuda.synchronize(device)
    return spent / runs
