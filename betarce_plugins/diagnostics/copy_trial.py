"""Do copies of a row change what a recipe does, where we cannot look inside it?

To a cleaning step a copy is the nearest neighbour, and across a hidden split it rewards
overfitting. Either moves all retrainings away from the deployed model, which saw no copies.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..models.bank import Role
from ..models.changes import Bootstrap, Turnover
from ..models.space import ModelSpace
from ..search import SearchModels
from .mismatch import Draw, gaps_of

_N_TRIALS = 6  # each shares its rows with a search model, so few pairs show a difference
# Of the scores' spread. Copies moved the mean of plain models by at most 0.12, and that of a
# cleaning pipeline by up to 0.9.
_MATTERS = 0.15
_SURE = 2.5  # standard errors


def copies_mislead(models: SearchModels, space: ModelSpace, draw: Draw, role: Role) -> bool:
    """Whether the same draws without copies give models that are more like the deployed one."""
    may_repeat = space.uses(Bootstrap, Turnover) and space.retraining.is_opaque
    if not may_repeat or space.retraining.minds_copies(space.original):
        return False
    # Trees are meant to be surer of themselves on copies, which makes up for their few rows.
    kinds = ("mean",) if space.original.is_local else ("mean", "spread")
    usual = {gap.what: gap for gap in gaps_of(models) if gap.kind in kinds}
    if not any(gap.size > _MATTERS / 2 for gap in usual.values()):
        return False  # no model that differs enough could be nearer
    n_trials = min(_N_TRIALS, len(models))
    try:
        trials = models.deployed.read_others(
            draw(replace(space, avoids_copies=True), role, n_trials)
        )
    except (RuntimeError, ValueError):  # a trainer that needs the table's full length
        return False
    for gap in gaps_of(SearchModels(models.deployed, trials, models.training_rows)):
        if gap.what in usual:
            with_copies = usual[gap.what]
            shifts = gap.sampled - with_copies.sampled[:n_trials]
            noise = _SURE * shifts.std(ddof=1) / np.sqrt(n_trials)
            before = with_copies.sampled.mean() - gap.deployed
            is_nearer = abs(before + shifts.mean()) < abs(before)
            if is_nearer and abs(shifts.mean()) > max(_MATTERS * with_copies.scale, noise):
                return True
    return False
