"""Robust counterfactuals for DiCE (`dice-ml` 0.12)."""

from ..._support import require

require("dice_ml", "dice")

from .explainer import RobustDice  # noqa: E402

__all__ = ["RobustDice"]
