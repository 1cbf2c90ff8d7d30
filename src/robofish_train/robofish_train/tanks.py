"""The tanks of one training process, whatever their scenarios, as one batch of tensors."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from array_api_compat import numpy as numpy_namespace
from array_api_compat import torch as torch_namespace
from torch import Tensor

from robofish_core.arrays import Array
from robofish_sim.settings import TaskSettings
from robofish_sim.task import Task
from robofish_train.networks import Actor
from robofish_train.ranks import Ranks
from robofish_train.settings import TrainSettings
from robofish_train.truth import true_state

RETURN_STEPS = 200
"""A return is the mean reward of a step times this."""
EVALUATION_SECONDS = 60


class Tanks:
    """Each scenario's episodes end together, at the end of a rollout, and apart from others'."""

    def __init__(self, settings: TrainSettings, ranks: Ranks, seed: int) -> None:
        self._settings, self._ranks = settings, ranks
        on_numpy = ranks.device.type == "cpu" and settings.arrays != "torch"
        self._xp: Any = numpy_namespace if on_numpy else torch_namespace
        self.size = settings.ppo.tanks // ranks.size
        shares, kinds = zip(*settings.tasks, strict=True)
        ends = np.round(np.cumsum([0, *shares]) * self.size).astype(int).tolist()
        self._groups = [
            (slice(start, end), self._make(kind, end - start, seed + number))
            for number, (kind, start, end) in enumerate(zip(kinds, ends, ends[1:], strict=False))
            if end > start
        ]
        self._rays = [task.reset().rays for _, task in self._groups]
        self._length = math.ceil(settings.ppo.episode / settings.ppo.rollout)
        turns = len(self._groups) * ranks.size
        self._ages = [self._length * turn // turns for turn in range(ranks.rank, turns, ranks.size)]
        # The last feature tells whether the guard is on.
        self.truth_size = max(len(true_state(self._make(kind, 1, 0))) for kind in kinds) + 1

    def _make(self, settings: TaskSettings, batch: int, seed: int) -> Task:
        device = self._ranks.device if self._xp is torch_namespace else None
        return Task(settings, batch, seed, self._xp, device)

    def _native(self, tensor: Tensor) -> Array:
        return tensor if self._xp is torch_namespace else tensor.numpy()

    @property
    def rays(self) -> Tensor:
        return _joined(self._rays)

    def truth(self) -> Tensor:
        """The true state [tanks, truth_size]."""
        truth = torch.zeros(self.truth_size, self.size, device=self._ranks.device)
        for tanks, task in self._groups:
            state = torch.as_tensor(true_state(task))
            truth[: len(state), tanks] = state
            truth[-1, tanks] = float(task.settings.guard)
        return truth.T

    def step(self, action: Tensor) -> Tensor:
        """Take one step in every tank, and return the rewards."""
        steps = [task.step(self._native(action[tanks])) for tanks, task in self._groups]
        self._rays = [observation.rays for observation, _, _ in steps]
        return _joined([reward for _, reward, _ in steps])

    def renew(self) -> Tensor:
        """End a rollout, and start the episodes that are due. Which tanks go on as they were?"""
        going_on = torch.ones(self.size, dtype=torch.bool, device=self._ranks.device)
        for number, (tanks, task) in enumerate(self._groups):
            self._ages[number] = (self._ages[number] + 1) % self._length
            if self._ages[number] == 0:
                self._rays[number], going_on[tanks] = task.reset().rays, False
        return going_on

    @torch.no_grad()
    def play(self, actor: Actor, episodes: int) -> Iterator[tuple[Tensor, Tensor]]:
        """The rays and rewards of a minute of the task itself, always with the same fish."""
        # Seeds that users can type are below 2³², so `robofish evaluate` never meets these fish.
        seed = 2**62 + self._ranks.rank
        task = self._make(self._settings.part(TaskSettings), episodes, seed)
        rays = torch.as_tensor(task.reset().rays)
        state = torch.zeros(episodes, actor.state_size, device=self._ranks.device)
        for _ in range(round(EVALUATION_SECONDS / self._settings.period)):
            action, state = actor(rays, state)
            observation, reward, _ = task.step(self._native(action))
            yield rays, torch.as_tensor(reward)
            rays = torch.as_tensor(observation.rays)


def _joined(parts: list[Array]) -> Tensor:
    tensors = [torch.as_tensor(part) for part in parts]
    return tensors[0] if len(tensors) == 1 else torch.cat(tensors)
