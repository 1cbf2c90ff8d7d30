"""Runs one leader at a time, and changes to the next between two steps."""

import threading

import numpy as np

from robofish_behavior.leader import Leader, Observation
from robofish_core.errors import UserError


class Pilot:
    """Each leader gets a generation number, and acts only on observations made for that number."""

    def __init__(self) -> None:
        self.leader: Leader | None = None
        self.generation = 0
        self._newest = 0
        self._waiting: dict[int, Leader] = {}
        self._lock = threading.Lock()
        self._episode: int | None = None
        self._state = np.zeros((1, 0), np.float32)

    def offer(self, leader: Leader) -> int:
        """Queue a leader, from any thread, and return its generation."""
        with self._lock:
            self._newest += 1
            self._waiting[self._newest] = leader
            # An observation may still be on its way for one of the last few, never for older ones.
            self._waiting.pop(self._newest - 8, None)
            return self._newest

    def select(self, generation: int) -> Leader | None:
        """The leader of this generation, which takes over if it was waiting."""
        with self._lock:
            if generation in self._waiting:
                self.leader, self.generation = self._waiting[generation], generation
                self._waiting = {g: w for g, w in self._waiting.items() if g > generation}
                self._episode = None
        return self.leader if generation == self.generation else None

    def act(self, observation: Observation, episode: int) -> tuple[float, float]:
        """The selected leader's turn and forward. A failure raises UserError and clears memory."""
        assert self.leader is not None
        if episode != self._episode:
            self._episode = episode
            self._state = np.zeros((1, self.leader.state_size), np.float32)
        try:
            action, self._state = self.leader.act(observation, self._state)
        except UserError:
            self._episode = None
            raise
        return float(action[0, 0]), float(action[0, 1])
