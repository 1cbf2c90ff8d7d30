"""A replay buffer for each network."""

from typing import Any, NamedTuple

import numpy as np
import torch


class Transitions(NamedTuple):
    """Each begins with the axes [networks, batch]."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_observations: np.ndarray
    continues: np.ndarray
    """False after a capture. An episode that is cut off would have gone on."""


class Replay:
    def __init__(self, networks: int, capacity: int, cells: int) -> None:
        self._capacity, rows = capacity, networks * capacity
        self._starts = np.arange(networks)[:, None] * capacity
        self.added = np.zeros((networks, 1), np.int64)
        self._stored = Transitions(
            np.zeros((rows, cells), np.uint8),
            np.zeros(rows, np.uint8),
            np.zeros(rows, np.float32),
            np.zeros((rows, cells), np.uint8),
            np.zeros(rows, bool),
        )

    def add(self, transitions: Transitions, valid: np.ndarray) -> None:
        """Keep the transitions that are valid, in place of each network's oldest."""
        counts = valid.cumsum(1)
        rows = (self._starts + (self.added + counts - 1) % self._capacity)[valid]
        for stored, new in zip(self._stored, transitions, strict=True):
            stored[rows] = new[valid]
        self.added += counts[:, -1:]

    def sample(self, batch: int, random: np.random.Generator) -> Transitions:
        held = np.minimum(self.added, self._capacity)
        rows = self._starts + (random.random((len(held), batch)) * held).astype(np.intp)
        return Transitions(*(stored.take(rows, 0) for stored in self._stored))

    def checkpoint(self) -> list[torch.Tensor]:
        return [torch.from_numpy(array) for array in (self.added, *self._stored)]

    def restore(self, checkpoint: list[Any]) -> None:
        for ours, saved in zip(self.checkpoint(), checkpoint, strict=True):
            ours.copy_(saved)
