"""Steps per CPU-second of the grid swarm and its learner, beside the paper's gym-swarm.

Agents move at random and an ended episode starts anew. Ours also makes 5 × 5 observations, which
gym-swarm lacks. It has no learner either, so ours is set beside one plain torch network an agent.
For the peer, put gym-swarm, gym 0.26, scikit-learn and seaborn on PYTHONPATH, with
`DistanceMetric` in its source imported from `sklearn.metrics`.

With `--whole`, it instead trains the default swarm and the curriculum, which takes a few minutes,
and scores both against the baselines.
"""

import copy
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from robofish_sim.swarm.environment import parallel_env
from robofish_sim.swarm.settings import SwarmSettings
from robofish_sim.swarm.worlds import Worlds
from robofish_train.swarm.dqn import DQN
from robofish_train.swarm.networks import dueling
from robofish_train.swarm.settings import SwarmTrainSettings

SECONDS = 1.5
SIZES = {5: 10, 50: 32, 1000: 140, 10_000: 450}
"""The side of the grid for each number of agents, at about the paper's density."""
random = np.random.default_rng(0)


def rate(step: Callable[[], Any]) -> float:
    step()
    began, steps = time.process_time(), 0
    while (spent := time.process_time() - began) < SECONDS:
        step()
        steps += 1
    return steps / spent


def batched(agents: int, count: int) -> float:
    worlds = Worlds(SwarmSettings(agents=agents, size=SIZES[agents]), count, random)

    def step() -> None:
        outcome = worlds.step(random.integers(8, size=(count, agents)))
        worlds.rewards(outcome)
        if (ended := outcome.terminated | outcome.truncated).any():
            worlds.reset(ended)
        worlds.observe()

    return count * rate(step)


def pettingzoo(agents: int) -> float:
    env = parallel_env(agents=agents, size=SIZES[agents])

    def step() -> None:
        if not env.agents:
            env.reset()
        env.step(dict(zip(env.agents, random.integers(8, size=agents).tolist(), strict=True)))

    return rate(step)


def gym_swarm(agents: int) -> float | None:
    if not importlib.util.find_spec("gym_swarm") or agents > 50:  # It takes seconds a step.
        return None
    from gym_swarm.envs import DiscreteSwarmEnv

    env = DiscreteSwarmEnv()
    env.set_env_parameters(agents, SIZES[agents], verbose=False)
    env.reset()

    def step() -> None:
        if env.done:
            env.reset()
        env.step(dict(enumerate(random.integers(8, size=agents).tolist())))

    return rate(step)


def updates(settings: SwarmTrainSettings) -> float:
    learner = DQN(settings)
    learner.iterate(0)
    return rate(learner.update)


def plain_updates(settings: SwarmTrainSettings) -> float:
    """The same update by autograd on one-hot inputs, one agent after another, without a buffer."""
    dqn, inputs, nn = settings.dqn, settings.field**2 * (settings.codes - 1), torch.nn
    learners = []
    for _ in range(settings.agents):
        hidden = nn.Linear(inputs, dqn.width), nn.ReLU(), nn.Linear(dqn.width, dqn.width), nn.ReLU()
        network = nn.Sequential(*hidden, nn.Linear(dqn.width, 1 + settings.actions))
        optimizer = torch.optim.Adam(network.parameters(), fused=True)
        learners.append((network, copy.deepcopy(network).requires_grad_(False), optimizer))
    seen, next_seen = (torch.rand(2, dqn.batch, inputs) < 0.01).float()
    actions, rewards = torch.randint(settings.actions, (dqn.batch, 1)), torch.rand(dqn.batch, 1)

    def update() -> None:
        for network, target, optimizer in learners:
            targets = rewards + dqn.discount * dueling(target(next_seen)).amax(1, keepdim=True)
            optimizer.zero_grad()
            nn.functional.mse_loss(dueling(network(seen)).gather(1, actions), targets).backward()
            optimizer.step()

    return rate(update)


def robofish(*arguments: str) -> dict[str, Any]:
    command = [sys.executable, "-m", "robofish_bringup", "swarm", *arguments, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def whole() -> None:
    gains = ("random", "return"), ("random", "survival_steps"), ("constant", "return")
    titles = " | ".join(f"{score} above {name}" for name, score in gains)
    print(f"| 4,000 episodes | Wall, s | CPU, s | Return | {titles} |\n" + "|---" * 7 + "|")
    for name, options in {"default": [], "curriculum": ["--curriculum"]}.items():
        with tempfile.TemporaryDirectory() as out:
            before = os.times()
            robofish("train", "--out", out, *options)
            *_, user, system, wall = np.subtract(os.times(), before)
            scores = robofish("evaluate", out)
        found = [(scores, "return")] + [
            (scores["baselines"][b]["swarm_minus"], s) for b, s in gains
        ]
        cells = [f"{of[score]:.1f} ± {of[score + '_ci'][1] - of[score]:.1f}" for of, score in found]
        print(f"| {name} | {wall:.0f} | {user + system:.0f} | {' | '.join(cells)} |")


def main() -> None:
    torch.set_num_threads(1)
    peers = {agents: gym_swarm(agents) for agents in SIZES}
    rows = [
        *((f"PettingZoo, {n:,} agents", pettingzoo(n), peers[n]) for n in (5, 50, 1000)),
        *((f"`Worlds`, 1,024 of {n} agents", batched(n, 1024), peers[n]) for n in (5, 50)),
        *((f"`Worlds`, one of {n:,} agents", batched(n, 1), peers[n]) for n in (1000, 10_000)),
    ]
    for field in (5, 9):
        settings = SwarmTrainSettings(field=field)
        name = f"updates of 5 networks, {field} × {field} field"
        rows.append((name, updates(settings), plain_updates(settings)))
    print(
        "| Steps or updates | Per CPU-second | ms each | The peer's | Ratio |\n" + "|---" * 5 + "|"
    )
    for name, ours, peer in rows:
        against = f"{peer:,.0f} | {ours / peer:,.1f}" if peer else "– | –"
        print(f"| {name} | {ours:,.0f} | {1000 / ours:.2g} | {against} |")
    if peers[5] is None:
        print("\ngym-swarm is not installed, so it was skipped.")


if __name__ == "__main__":
    whole() if "--whole" in sys.argv else main()
