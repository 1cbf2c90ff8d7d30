"""RMSprop with momentum, as `torch.optim.RMSprop` defines it, in two passes over the weights.

torch's takes seven, which is over half of an update's time. With β₁ = 0 and no bias correction,
a step of its fused AdamW on a velocity is exactly v ← momentum × v − gradient / its RMS.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw

SMOOTHING = 0.99
_STEPS_PAST_BIAS = 1e5
_STATE = ("velocity", "last_gradient", "mean_square")


class RMSprop(torch.optim.Optimizer):
    def __init__(self, weights: Sequence[Tensor], lr: float, momentum: float) -> None:
        super().__init__(weights, {"lr": lr, "momentum": momentum})
        for weight in weights:
            self.state[weight] = {name: torch.zeros_like(weight) for name in _STATE}

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        weights = group["params"]
        velocities, lasts, squares = ([self.state[w][name] for w in weights] for name in _STATE)
        adamw(
            velocities,
            [weight.grad for weight in weights],
            lasts,
            squares,
            max_exp_avg_sqs=[],
            state_steps=[torch.tensor(_STEPS_PAST_BIAS) for _ in weights],
            fused=True,
            amsgrad=False,
            beta1=0.0,
            beta2=SMOOTHING,
            lr=1.0,
            weight_decay=1 - group["momentum"],
            eps=1e-8,
            maximize=False,
        )
        for weight, velocity in zip(weights, velocities, strict=True):
            weight.add_(velocity, alpha=group["lr"])
