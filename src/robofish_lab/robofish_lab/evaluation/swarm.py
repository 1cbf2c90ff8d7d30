"""A grid swarm's scores beside the baselines', from the same starts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from tqdm import tqdm

from robofish_core.statistics import Estimate, mean_interval
from robofish_lab.evaluation.summary import FORMAT, Column, aligned, cell, flatten
from robofish_sim.swarm.episodes import BASELINES, Policy, baseline, play
from robofish_sim.swarm.settings import SwarmSettings

Scores = Mapping[str, Mapping[str, np.ndarray]]
"""For `swarm` and each baseline, each score of every episode."""
COLUMNS = {
    "return": Column("return", 1),
    "survival_steps": Column("survival, steps", 1),
    "caught": Column("caught, %", 1, 100),
    "polarization": Column("polarization", 3),
    "attraction": Column("attraction", 3),
    "repulsion": Column("repulsion", 3),
}
_CELLS_AT_ONCE = 2**17


def evaluate(policy: Policy, task: SwarmSettings, episodes: int, seed: int) -> Scores:
    random = np.random.default_rng([seed, 4])
    batch = max(1, _CELLS_AT_ONCE // max(task.agents * task.field**2, task.size**2))
    parts: dict[str, list[dict[str, np.ndarray]]] = {name: [] for name in ("swarm", *BASELINES)}
    with tqdm(total=episodes * len(parts), unit="episode", leave=False, disable=None) as bar:
        for done in range(0, episodes, batch):
            count = min(batch, episodes - done)
            for name, found in parts.items():
                act = baseline(name, random) if name in BASELINES else policy
                found.append(play(task, act, count, np.random.default_rng([seed, 5, done])))
                bar.update(count)
    return {
        name: {score: np.concatenate([part[score] for part in found]) for score in found[0]}
        for name, found in parts.items()
    }


def as_table(scores: Scores, task: SwarmSettings) -> str:
    rows = [["moves", *(column.title for column in COLUMNS.values())]]
    for name, found in scores.items():
        rows.append([name, *(cell(mean_interval(found[key]), COLUMNS[key]) for key in COLUMNS)])
    return (
        f"{aligned(rows)}\n{len(scores['swarm']['return']):,} episodes of up to "
        f"{task.episode_steps} steps, with {task.agents} agents on {task.size} × {task.size} cells "
        f"{'with' if task.walls else 'without'} walls. Means ± their 95% confidence intervals."
    )


def as_json(scores: Scores, **facts: Any) -> dict[str, Any]:
    """Under each baseline, `swarm_minus` holds the differences from it, episode by episode."""
    swarm, baselines = scores["swarm"], {}
    for name in BASELINES:
        differences = {key: swarm[key] - values for key, values in scores[name].items()}
        baselines[name] = {
            **flatten(_estimates(scores[name])),
            "swarm_minus": flatten(_estimates(differences)),
        }
    return {"format": FORMAT, **facts, **flatten(_estimates(swarm)), "baselines": baselines}


def _estimates(scores: Mapping[str, np.ndarray]) -> dict[str, Estimate]:
    return {name: mean_interval(values) for name, values in scores.items()}
