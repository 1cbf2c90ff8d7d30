"""Does a policy's memory adapt to the fish it meets?"""

from collections import deque

import numpy as np

from robofish_behavior.leader import Leader, Observation
from robofish_sim.score import drawn_parameters, play
from robofish_sim.settings import TaskSettings


class Forgetful:
    """A leader whose memory is wiped before every step. Score it like any other."""

    def __init__(self, leader: Leader) -> None:
        self._leader = leader
        self.name, self.spec = f"{leader.name} without memory", leader.spec
        self.state_size = leader.state_size

    def act(self, observation: Observation, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._leader.act(observation, np.zeros_like(state))


def probe_memory(
    leader: Leader, settings: TaskSettings, episodes: int = 2000, seed: int = 0, seconds: float = 20
) -> dict[str, float]:
    """For each parameter that varies, the R² of a linear read-out of the memory after `seconds`.

    The memory also holds what was just seen, such as the distance that a fish allows, so compare
    with the probe of `Forgetful(leader)`.
    """
    [last] = deque(play(leader, settings, episodes, seed, seconds), maxlen=1)
    parameters = drawn_parameters(last.task)
    return {
        name: held_out_r_squared(last.memory, values)
        for name, values in parameters.items()
        if np.ptp(values) > 1e-6
    }


def held_out_r_squared(features: np.ndarray, target: np.ndarray, folds: int = 5) -> float:
    """The R² of ridge regression on rows that it was not fitted to. Chance is 0 or just below."""
    x, predicted = features.astype(float), np.zeros(len(target))
    x /= x.std(0) + 1e-12
    for fold in range(folds):
        held = np.arange(len(x)) % folds == fold
        centre, level = x[~held].mean(0), target[~held].mean()
        left, singular, right = np.linalg.svd(x[~held] - centre, full_matrices=False)
        y = target[~held] - level
        projected = left.T @ y
        # The penalty is chosen on the fitted rows alone, by generalized cross-validation.
        penalties = np.logspace(-2, 6, 17)[:, None]
        shrunk = singular**2 / (singular**2 + penalties)
        residual = ((y - (shrunk * projected) @ left.T) ** 2).sum(1)
        penalty = penalties[np.argmin(residual / (len(y) - 1 - shrunk.sum(1)) ** 2)]
        weights = right.T @ (projected * singular / (singular**2 + penalty))
        predicted[held] = (x[held] - centre) @ weights + level
    return float(1 - np.mean((target - predicted) ** 2) / np.var(target))
