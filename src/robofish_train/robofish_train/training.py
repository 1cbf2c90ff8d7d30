"""`robofish train`: PPO in a run folder, on one or more processes, ending in a policy file."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from robofish_core.errors import UserError
from robofish_core.files import replacing
from robofish_train.export import export_policy, read_weights
from robofish_train.ppo import PPO
from robofish_train.ranks import Ranks, choose_device, joined
from robofish_train.run_folder import RunFolder, open_run
from robofish_train.session import Progress, run_session
from robofish_train.settings import POLICY_FILE, TrainSettings
from robofish_train.tanks import Tanks

MOST_PROCESSES = 4
"""With more, each has so few of the default tanks that it mostly waits for the others."""
CHECKED_EPISODES = 8


def train(
    settings: TrainSettings, out: Path, on_evaluation: Callable[[Progress], None] | None = None
) -> dict[str, Any] | None:
    """Train or resume in `out`, and return a summary. Only torchrun's first process has one."""
    device = choose_device(settings.device)
    processes = settings.processes or min(
        MOST_PROCESSES, len(os.sched_getaffinity(0)), settings.ppo.tanks // settings.ppo.minibatches
    )
    with joined(device, processes if device.type == "cpu" else 1, _assist) as ranks:
        if ranks.rank > 0:
            _assist(ranks)
            return None
        if settings.ppo.tanks // ranks.size < settings.ppo.minibatches:
            raise UserError(f"ppo.tanks: too few for the minibatches of {ranks.size} processes")
        with open_run(out, settings, POLICY_FILE) as folder:
            learner, progress = _learn(settings, ranks, folder, on_evaluation)
            summary = {
                "steps": progress.steps,
                "seconds": round(progress.seconds, 1),
                "return": progress.evaluations[-1],
            }
            episode = (
                rays.cpu() for rays, _ in learner.tanks.play(learner.actor, CHECKED_EPISODES)
            )
            recipe = settings.model_dump(mode="json", exclude={"start_from"})
            data = export_policy(learner.actor, episode, summary | {"settings": recipe})
            with replacing(out / POLICY_FILE) as scratch:
                scratch.write_bytes(data)
    return {"policy": str(out / POLICY_FILE), **summary}


def make_learner(settings: TrainSettings, ranks: Ranks, steps: int = 0) -> PPO:
    """A learner with the same weights in every process, and with fish that only it meets."""
    seed = int(np.random.SeedSequence([settings.seed, ranks.rank, steps]).generate_state(1)[0])
    torch.manual_seed(settings.seed)
    # Above 2³² lie no seeds that `robofish evaluate` takes.
    learner = PPO(settings, Tanks(settings, ranks, 2**61 + seed), ranks)
    torch.manual_seed(seed)
    return learner


def _assist(ranks: Ranks) -> None:
    _learn(None, ranks, None, None)


def _learn(
    given: TrainSettings | None,
    ranks: Ranks,
    folder: RunFolder | None,
    on_evaluation: Callable[[Progress], None] | None,
) -> tuple[PPO, Progress]:
    """The first process gives the settings and reads the files, which other hosts may lack."""
    settings, checkpoint = ranks.share((given, folder and folder.checkpoint))
    learner = make_learner(settings, ranks, checkpoint["steps"] if checkpoint else 0)
    if settings.start_from and not checkpoint:
        weights = ranks.share(folder and read_weights(settings.start_from, learner.actor))
        learner.actor.load_state_dict(weights)
    return learner, run_session(learner, settings, ranks, folder, checkpoint, on_evaluation)
