"""Fitting: first without some animals, to validate on them, and then with all."""

import copy
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from robofish_core.arrays import Array
from robofish_core.errors import UserError
from robofish_sim.learned.file import LearnedFish
from robofish_sim.learned.network import LAYERS, MEMORY, TRAIT_SPREAD, TRAITS
from robofish_sim.learned.recording import Recording
from robofish_sim.learned.senses import INPUTS, MIRROR_ORDER, MIRROR_SIGNS, USUAL_SPEED
from robofish_train.fitting.examples import Examples, make_examples
from robofish_train.fitting.posterior import Posterior, surprise
from robofish_train.fitting.settings import FitSettings
from robofish_train.muon import Muon

LANES, WINDOW = 128, 24
"""An update takes so many stretches of so many steps."""
RESTART = 0.15
"""The chance that a lane moves elsewhere after an update. Otherwise its memory carries on."""
PASSES, FEWEST_UPDATES, MOST_UPDATES = 50, 400, 4000
VALIDATIONS, PATIENCE = 8, 3
LEARNING_RATE = 0.006
TEMPERATURE = 0.3
"""The weight of the prior. At 1 the weights' noise blurs what a small network has learned."""


class Lanes:
    """Stretches of the examples of some animals, half of them seen in a mirror."""

    def __init__(self, examples: Examples, steps: Array, random: np.random.Generator) -> None:
        self._examples, self._steps, self._random = examples, steps, random
        self._places = random.integers(len(steps), size=LANES)
        self.memory = torch.zeros(MEMORY, LANES)

    def __len__(self) -> int:
        return len(self._steps)

    def take(self) -> tuple[Tensor, Tensor, Tensor]:
        """Inputs [WINDOW × LANES, INPUTS], moves [WINDOW × LANES, 2], and their recordings."""
        at = self._steps[(self._places + np.arange(WINDOW)[:, None]) % len(self)]
        inputs, moves = self._examples.inputs[at], self._examples.moves[at]
        inputs[:, LANES // 2 :] = _mirrored(inputs[:, LANES // 2 :])
        moves[:, LANES // 2 :, 0] *= -1
        parts = (
            inputs.reshape(-1, INPUTS),
            moves.reshape(-1, 2),
            self._examples.recording[at].ravel(),
        )
        return torch.from_numpy(parts[0]), torch.from_numpy(parts[1]), torch.from_numpy(parts[2])

    def go_on(self, memory: Tensor) -> None:
        stays = self._random.random(LANES) >= RESTART
        elsewhere = self._random.integers(len(self), size=LANES)
        self._places = np.where(stays, self._places + WINDOW, elsewhere)
        self.memory = memory.detach() * torch.from_numpy(stays)


class Fitter:
    def __init__(self, examples: Examples, recordings: int, seed: int) -> None:
        self.examples, self.random = examples, np.random.default_rng(seed)
        some = examples.inputs[:: 1 + len(examples.inputs) // 2**16]
        some = np.concatenate((some, _mirrored(some)))
        # An input that the data never show, such as a robot, is ignored for good.
        varies = np.ptp(examples.inputs, axis=0) > 0
        self.centre = torch.from_numpy(some.mean(0))
        self.scale = torch.from_numpy((varies | varies[MIRROR_ORDER]) / some.std(0).clip(0.1))
        torch.manual_seed(seed)
        self.posterior = posterior = Posterior(recordings, float(examples.moves[:, 1].mean()))
        matrices = [weights for name, weights in posterior.weights.items() if name != "head"]
        others = [*posterior.biases.values(), posterior.weights["head"]]
        quick = [*posterior.log_deviations.values(), posterior.temperaments]
        self._optimizers = [
            Muon(matrices, LEARNING_RATE, torch.float32),
            torch.optim.Adam(others, LEARNING_RATE, (0.9, 0.99), fused=True),
            torch.optim.Adam(quick, LEARNING_RATE, (0.9, 0.99), fused=True),
        ]

    def lanes(self, which: Array) -> Lanes:
        return Lanes(self.examples, np.flatnonzero(which), self.random)

    def update(self, lanes: Lanes, rate: float) -> None:
        loss = self._surprise(lanes, known=True)
        self.posterior.zero_grad()
        (loss + TEMPERATURE * self.posterior.divergence() / len(lanes)).backward()
        torch.nn.utils.clip_grad_norm_(self.posterior.parameters(), 1.0)
        for optimizer, factor in zip(self._optimizers, (1, 0.5, 3), strict=True):
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * rate * factor
            optimizer.step()

    @torch.no_grad()
    def score(self, which: Array) -> float:
        """The mean surprise, always at the same of these steps, for a usual temperament."""
        lanes = Lanes(self.examples, np.flatnonzero(which), np.random.default_rng(0))
        self.posterior.eval()
        losses = [
            self._surprise(lanes, known=False) for _ in range(min(30, 2 + len(lanes) // 2000))
        ]
        self.posterior.train()
        return float(torch.stack(losses).mean())

    def _surprise(self, lanes: Lanes, known: bool) -> Tensor:
        inputs, moves, recording = lanes.take()
        if known:
            own = TRAIT_SPREAD * torch.randn(LANES, TRAITS).repeat(WINDOW, 1)
            traits = self.posterior.temperaments.index_select(0, recording) + own
        else:
            traits = self.posterior.temperaments.mean(0).expand(len(recording), -1)
        inputs = torch.cat(((inputs - self.centre) * self.scale, traits), 1)
        predicted, memory = self.posterior(inputs.T, lanes.memory)
        lanes.go_on(memory)
        return surprise(predicted, *moves.T.contiguous()).mean()


def fit(recordings: Sequence[Recording], settings: FitSettings) -> tuple[LearnedFish, list[str]]:
    """The fish of recordings that share a period, and the animals that it was validated on."""
    torch.set_num_threads(1)  # The matrices are too small for a second thread to pay.
    examples = make_examples(recordings)
    fitter, steps = Fitter(examples, len(recordings), settings.seed), len(examples.moves)
    chosen = _hold_out(examples, settings.validation, fitter.random)
    held = np.isin(examples.animal, chosen)
    usual = min(max(PASSES * steps // (LANES * WINDOW), FEWEST_UPDATES), MOST_UPDATES)
    half = (settings.updates or usual) // 2
    with tqdm(None, "fitting", 2 * half, leave=False, unit="update", disable=None) as bar:
        validation = _validate(fitter, held, half, bar)
        training = fitter.score(~held)
        lanes = fitter.lanes(np.ones(steps, bool))
        for update in range(half):
            fitter.update(lanes, 1 - update / half)
            bar.update()
    facts = {
        "recordings": len(recordings),
        "with_robot": sum(one.robot is not None for one in recordings),
        "animals": len(examples.names),
        "validation_animals": len(chosen),
        "fish_minutes": steps * recordings[0].period / 60,
        "period": recordings[0].period,
        "training_loss": training,
        "validation_loss": validation,
        "baseline_loss": _baseline(examples.moves[~held], examples.moves[held]),
        "sees_partners": any(one.robot is not None or one.fish.shape[1] > 1 for one in recordings),
        "settings": settings.model_dump(),
    }
    return LearnedFish(_arrays(fitter, recordings), facts), [examples.names[n] for n in chosen]


def _hold_out(examples: Examples, share: float, random: np.random.Generator) -> Array:
    """Some animals, but never the one with the most data, which may be nearly all."""
    candidates = np.argsort(np.bincount(examples.animal), kind="stable")[:-1]
    return np.sort(random.permutation(candidates)[: max(1, round(share * len(examples.names)))])


def _validate(fitter: Fitter, held: Array, updates: int, bar: tqdm) -> float:
    """Fit without the held steps until their loss stops falling, and keep its best weights."""
    lanes, losses = fitter.lanes(~held), [fitter.score(held)]
    best = copy.deepcopy(fitter.posterior.state_dict())
    for part in np.array_split(np.arange(updates), min(VALIDATIONS, updates)):
        if len(losses) - np.nanargmin(losses) <= PATIENCE:
            for update in part:
                fitter.update(lanes, min(1, (update + 1) / 20))
            losses.append(fitter.score(held))
            if losses[-1] == np.nanmin(losses):
                best = copy.deepcopy(fitter.posterior.state_dict())
        bar.update(len(part))
    fitter.posterior.load_state_dict(best)
    return float(np.nanmin(losses))


def _baseline(fitted: Array, held: Array) -> float:
    """The loss of a fish that senses nothing, and draws each move from one normal distribution."""
    variance = fitted.var(0, dtype=float) + 1e-4
    squares = ((held - fitted.mean(0, dtype=float)) ** 2).mean(0)
    return float((np.log(math.tau * variance) + squares / variance).sum() / 2)


@torch.no_grad()
def _arrays(fitter: Fitter, recordings: Sequence[Recording]) -> dict[str, Array]:
    posterior, examples = fitter.posterior, fitter.examples
    steps = np.bincount(examples.recording, minlength=len(recordings))
    of_each = {
        "temperaments": posterior.temperaments.detach().numpy(),
        "fish": np.array([one.fish.shape[1] for one in recordings]),
        "robots": np.array([one.robot is not None for one in recordings]),
        "steps": steps,
    }
    arrays = {name: values[steps > 0] for name, values in of_each.items()} | {
        "tick": np.array(recordings[0].period),
        "fastest": USUAL_SPEED * np.quantile(examples.moves[:, 1], 0.9999) ** 2,
        "centre": fitter.centre.numpy(),
        "scale": fitter.scale.numpy(),
    }
    for name in LAYERS:
        arrays[f"{name}_mean"] = posterior.mean(name).numpy()
        arrays[f"{name}_deviation"] = posterior.log_deviations[name].exp().numpy()
    if not all(np.isfinite(values).all() for values in arrays.values()):
        raise UserError("the fit diverged; try another --seed")
    return {name: np.asarray(values, np.float32) for name, values in arrays.items()}


def _mirrored(inputs: Array) -> Array:
    return inputs[..., MIRROR_ORDER] * MIRROR_SIGNS
