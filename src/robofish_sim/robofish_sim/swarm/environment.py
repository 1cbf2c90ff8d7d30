"""The swarm as a PettingZoo parallel environment. `Worlds` is the batched task beneath it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from robofish_sim.swarm.render import STEPS_A_SECOND, GridRenderer
from robofish_sim.swarm.settings import ALL_TERMS, SwarmSettings
from robofish_sim.swarm.worlds import Worlds


class SwarmEnv(ParallelEnv):
    """Keyword arguments are `SwarmSettings`. An agent's info holds its share of each term."""

    metadata = {  # noqa: RUF012
        "name": "robofish_swarm_v0",
        "render_modes": ["rgb_array"],
        "render_fps": STEPS_A_SECOND,
    }

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode: is {render_mode!r}, and must be None or 'rgb_array'")
        self.render_mode, self.settings = render_mode, SwarmSettings.load(overrides=settings)
        task = self.settings
        self.possible_agents = [f"agent_{number}" for number in range(task.agents)]
        self.agents: list[str] = []
        self.action_spaces = {name: spaces.Discrete(task.actions) for name in self.possible_agents}
        self.observation_spaces = {
            name: spaces.Box(0, task.codes - 1, (task.field, task.field), np.uint8)
            for name in self.possible_agents
        }
        self.state_space = spaces.Box(0, task.codes - 1, (task.size, task.size), np.uint8)
        self._random = np.random.default_rng()
        self.worlds = Worlds(task, 1, self._random)
        self._renderer = GridRenderer(self.worlds.grid) if render_mode else None

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        if seed is not None:
            self._random.bit_generator.state = np.random.default_rng(seed).bit_generator.state
        self.worlds.reset()
        self.agents = list(self.possible_agents)
        return self._by_agent(self.worlds.observe()[0]), {name: {} for name in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not self.agents:
            raise RuntimeError("no episode is running; call reset first")
        chosen = np.array([[actions.get(name, -1) for name in self.agents]])
        count = self.settings.actions
        if chosen.ndim != 2 or chosen.dtype.kind not in "iu" or (chosen // count).any():
            raise ValueError(f"actions: every agent needs a whole number from 0 to {count - 1}")
        outcome = self.worlds.step(chosen.astype(np.intp))
        terminated, truncated = bool(outcome.terminated[0]), bool(outcome.truncated[0])
        terms = outcome.terms[:, 0].T.tolist()
        result = (
            self._by_agent(self.worlds.observe()[0]),
            self._by_agent(self.worlds.rewards(outcome)[0].tolist()),
            dict.fromkeys(self.agents, terminated),
            dict.fromkeys(self.agents, truncated),
            self._by_agent([dict(zip(ALL_TERMS, shares, strict=True)) for shares in terms]),
        )
        if terminated or truncated:
            self.agents = []
        return result

    def state(self) -> np.ndarray:
        """The whole grid [y, x], in the codes of an observation."""
        return self.worlds.grid.contents()[0, :-1].reshape(self.state_space.shape)

    def render(self) -> np.ndarray | None:
        return self._renderer.draw(f"step {self.worlds.steps[0]}") if self._renderer else None

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))


parallel_env = SwarmEnv
"""The name under which PettingZoo's users look for it."""
