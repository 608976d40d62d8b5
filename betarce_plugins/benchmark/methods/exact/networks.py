"""A linear model or a ReLU network in a programme, with a binary for each unit that can switch."""

from __future__ import annotations

import numpy as np

from ..network import Network
from .moves import Moves
from .programme import Programme, Sum, total

_ROUNDING = 1e-6  # of a step: a bound that lies on the grid must stay within reach
_FINEST_STEP = 1e-7  # of a range: the solver's tolerance. It would take a finer one for no move.


def require_logits(moves: Moves, network: Network, margin: float) -> None:
    """Let each coordinate move along its grid, and require the margin over every other class."""
    for i in range(len(moves.start)):
        for sign in (1, -1):
            _allow_moves(moves, i, sign)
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


def _allow_moves(moves: Moves, i: int, sign: int) -> None:
    """Whole steps along a coordinate, after a shorter first one if it starts off its grid."""
    room = abs((moves.upper if sign > 0 else moves.lower)[i] - moves.start[i])
    step, first = 1.0, 0.0  # as for a category
    if i < len(moves.encoding.numbers):
        j, region = moves.encoding.numbers[i], moves.region
        scale = moves.encoding.schema.scale[j]
        step = (region.grid.steps[j] or 0) / scale
        if step < _FINEST_STEP:
            moves.add(i, np.array([sign]), room, whole=False)
            return
        first = (-sign * region.home[j] / scale) % step
        first = first if _ROUNDING < first / step < 1 - _ROUNDING else 0
    most = np.floor((room - first) / step + _ROUNDING)
    steps = moves.add(i, np.array([sign * step]), max(most, 0), whole=True)
    if first:
        is_begun = moves.add(i, np.array([sign * first]), most >= 0, whole=True)
        moves.programme.require(total(steps), total(is_begun, -most), most=0)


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
