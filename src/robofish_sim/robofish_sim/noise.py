"""Random numbers in plain array operations.

A library's generator would differ between NumPy and torch, and torch's either is global or
stops a compiled graph. These are hashes of counters, so one seed gives one episode everywhere.
"""

import math
from typing import Any

import numpy as np

from robofish_core.arrays import Array

_LOW_32 = 0xFFFFFFFF


def generator(seed: int, purpose: str) -> np.random.Generator:
    """The generator of what is drawn once an episode. Each purpose has its own stream."""
    return np.random.default_rng([*purpose.encode(), seed])


def assign(target: Array, values: Any, xp: Any) -> None:
    """Write host values into an array where it lies, so that a captured graph sees them."""
    device = getattr(target, "device", None)
    target[...] = xp.asarray(np.array(values), dtype=target.dtype, device=device)


class Noise:
    """Draws rows of uniform and of normal numbers, each of the given shape."""

    def __init__(
        self, uniforms: int, normals: int, shape: tuple[int, ...], xp: Any, device: Any
    ) -> None:
        self._xp, self._uniforms, self._normals = xp, uniforms, normals
        self._pairs = math.ceil(normals / 2)
        size = (uniforms + 2 * self._pairs, *shape)
        self._counter = xp.zeros(size, dtype=xp.int64, device=device)
        self._stride = xp.zeros(size, dtype=xp.int64, device=device)

    def reset(self, random: np.random.Generator) -> None:
        assign(self._counter, random.integers(2**32, size=self._counter.shape), self._xp)
        assign(self._stride, random.integers(2**32, size=self._stride.shape) | 1, self._xp)

    def draw(self) -> tuple[Array, Array]:
        xp = self._xp
        self._counter += self._stride
        # A 32-bit mixer from Chris Wellons's hash-prospector. In 64 bits nothing overflows.
        bits = self._counter & _LOW_32
        bits = ((bits ^ (bits >> 16)) * 0x21F0AAAD) & _LOW_32
        bits = ((bits ^ (bits >> 15)) * 0x735A2D97) & _LOW_32
        uniform = (xp.astype(bits >> 9, xp.float32) + 0.5) * 2.0**-23
        if not self._normals:
            return uniform, uniform[:0]
        first, middle = self._uniforms, self._uniforms + self._pairs
        radius, angle = xp.sqrt(-2 * xp.log(uniform[first:middle])), uniform[middle:] * math.tau
        normal = xp.concat((radius * xp.cos(angle), radius * xp.sin(angle)))
        return uniform[:first], normal[: self._normals]
