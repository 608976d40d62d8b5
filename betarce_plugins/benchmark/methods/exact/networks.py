"""A linear model or a ReLU network in a programme, with a binary for each unit that can switch."""

from __future__ import annotations

import numpy as np

from ..network import Network
from .moves import Moves
from .programme import Programme, Sum, total

_ROUNDING = 1e-6  # of a step: a bound that lies on the grid must stay within reach


def require_logits(moves: Moves, network: Network, margin: float) -> None:
    """Let each coordinate move along its grid, and require the margin over every other class."""
    encoding, steps = moves.encoding, np.ones(len(moves.start))
    for i, j in enumerate(encoding.numbers):
        steps[i] = (moves.region.grid.steps[j] or 0) / encoding.schema.scale[j]
    for i, step in enumerate(steps):
        for room in (moves.upper[i] - moves.start[i], moves.lower[i] - moves.start[i]):
            most = np.floor(abs(room) / step + _ROUNDING) if step else abs(room)
            moves.add(i, np.sign([room]) * (step or 1), most, whole=bool(step))
    units, low, high = moves.as_sums(), moves.lower, moves.upper
    at_start, slopes = moves.start, np.eye(len(moves.start))
    for i, (weights, bias) in enumerate(network.layers):
        if i and network.activation == "relu":
            units = _rectified(moves.programme, units, low, high)
            low, high, at_start = (np.maximum(each, 0) for each in (low, high, at_start))
        units = Sum(units.variables, weights.T @ units.weights, units.constant @ weights + bias)
        at_start, slopes = at_start @ weights + bias, slopes @ np.abs(weights)
        centre, slack = (low + high) / 2 @ weights + bias, (high - low) / 2 @ np.abs(weights)
        # Tight bounds are what makes it solvable. In L1, no move beats the steepest coordinate.
        reach = moves.radius * slopes.max(axis=0)
        low = np.maximum(centre - slack, at_start - reach)
        high = np.minimum(centre + slack, at_start + reach)
    for weights, constant in zip(units.weights, np.asarray(units.constant)):
        moves.programme.require(Sum(units.variables, weights, constant), least=margin)


def _rectified(programme: Programme, inputs: Sum, low: np.ndarray, high: np.ndarray) -> Sum:
    """`max(input, 0)` of each unit, whose input lies between `low` and `high`."""
    outputs = programme.variables(np.maximum(high, 0))
    for i in np.flatnonzero(high > 0):
        own = Sum(inputs.variables, inputs.weights[i], np.asarray(inputs.constant)[i])
        excess = own, total(outputs[i], -1)  # the input minus the output
        programme.require(*excess, least=0 if low[i] >= 0 else -np.inf, most=0)
        if low[i] < 0:
            is_on = programme.variables(1, whole=True)
            programme.require(*excess, total(is_on, low[i]), least=low[i])
            programme.require(total(outputs[i]), total(is_on, -high[i]), most=0)
    return Sum(outputs, np.eye(len(outputs)), np.zeros(len(outputs)))
