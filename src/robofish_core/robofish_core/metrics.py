"""Measures of leadership. Points are (x, y, ...) along the last axis, under any leading shape."""

from robofish_core.arrays import Array, namespace


def distance(a: Array, b: Array) -> Array:
    x, y = a[..., 0] - b[..., 0], a[..., 1] - b[..., 1]
    return namespace(x).sqrt(x * x + y * y)


def follow(before: Array, after: Array, robot: Array) -> Array:
    """Equation 2 for each fish: how far it moved towards where the robot was at the start."""
    x, y = robot[..., 0] - before[..., 0], robot[..., 1] - before[..., 1]
    along = (after[..., 0] - before[..., 0]) * x + (after[..., 1] - before[..., 1]) * y
    return along / (namespace(x).sqrt(x * x + y * y) + 1e-12)


def mean_over_fish(values: Array, counted: Array) -> Array:
    """The mean along the last axis of the values that count, or 0 where none does."""
    kept = namespace(values).where(counted, values, 0.0)
    if kept.shape[-1] == 1:  # The usual case, in which the sums would be most of the cost.
        return kept[..., 0]
    total = kept.sum(-1)
    return total / counted.sum(-1, dtype=total.dtype).clip(1.0, None)
