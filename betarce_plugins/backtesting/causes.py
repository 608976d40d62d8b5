"""Why advice failed. The real models are compared with models of the rows in a random order."""

from __future__ import annotations

from functools import partial
from typing import Sequence

import numpy as np
import pandas as pd

from .._process import parallel_map, with_progress
from ..models.changes import Bootstrap, Change, Seed, Subsample, Turnover
from ..postprocessor.settings import resolve_changes
from .judging import Replayed
from .origin import Plan
from .pooling import pooled
from .timeline import Timeline

_N_SHUFFLES = 19  # with no drift, the real order differs more than all of them once in 20
_SURE = 3  # standard deviations of the shuffles, which makes such a false alarm rarer still
_N_ROWS = 1000  # that the models are compared on; a disagreement of 2% shows in 20 of them
_BOOTSTRAP_SHARE = 0.25  # of new rows, as its docstring says
_SLACK = 0.05  # windows of equal time differ in their number of rows


def diagnose(
    plan: Plan, replayed: Replayed, table: pd.DataFrame, checks: Sequence[tuple[int, int]]
) -> tuple[bool | None, list[str]]:
    """Whether the models drifted, or None if that was not tested; and sentences for the summary."""
    delta = plan.settings.test.delta
    falls_short = (pooled(table)["survival"] < delta).any()
    # Delta allows a low check now and then, so a single one counts only if most advice failed.
    if not (falls_short or (table["survival"] < min(delta, 0.5)).any()):
        return None, []
    gaps, drift = _disagreements(plan, replayed, checks), None
    if gaps.empty:
        notes = ["cause unknown: no model could be trained on the shuffled rows to test for drift"]
    else:
        # A permutation test. Each check is measured against its usual gap, and squaring lets one
        # break show among many checks.
        sizes = ((gaps / gaps.mean()) ** 2).mean(axis=1).fillna(0) ** 0.5
        drift = bool(sizes[0] > max(sizes[1:].max(), sizes[1:].mean() + _SURE * sizes[1:].std()))
        notes = [
            f"{'cause: drift' if drift else 'no sign of a change over time'}; earlier and later "
            f"models disagree on {gaps.iloc[0].mean():.1%} of the rows, and on "
            f"{gaps[1:].mean().mean():.1%} if the history is shuffled"
        ]
    covered = _new_share_covered(resolve_changes(plan.settings.given.changes))
    new_share = _new_share(replayed.timeline, checks)
    if falls_short and covered is not None and new_share > covered + _SLACK:
        notes.append(
            f"changes= is too narrow: it simulates {covered:.0%} of new rows, but the later "
            f"models had {new_share:.0%}; pass changes=[Turnover({new_share:.2g}), Seed()]"
        )
    elif falls_short and drift is False:
        notes.append(
            "either changes= is too narrow for this model, or these few retrainings were unlucky; "
            "widen it or raise delta, or backtest more origins to find out which"
        )
    return drift, notes


def _disagreements(
    plan: Plan, replayed: Replayed, checks: Sequence[tuple[int, int]]
) -> pd.DataFrame:
    """On what share of the rows the model that gave advice and the one that judged it disagree.

    There is a column for each check. The first row is for the real order, the others for shuffles.
    """
    timeline, rng = replayed.timeline, np.random.default_rng(plan.seed)
    rows = timeline.frame.iloc[rng.permutation(len(timeline.labels))[:_N_ROWS]]
    used = sorted({k for check in checks for k in check})
    work = partial(_verdicts_if_shuffled, plan, timeline, used, rows)
    seeds = rng.integers(2**31, size=_N_SHUFFLES).tolist()
    shuffled = parallel_map(work, seeds, plan.settings.given.n_jobs, max_nbytes=None)
    label = f"Looking for drift, with {_N_SHUFFLES * len(used):,} models of shuffled rows"
    real = {k: replayed.models[k].judge_known(rows) for k in used}
    gaps = pd.DataFrame(
        [pd.Series(verdicts[k] - verdicts[later]).abs().mean() for k, later in checks]
        for verdicts in [real, *with_progress(shuffled, label, _N_SHUFFLES)]
    )
    return gaps.loc[:, gaps.iloc[0].notna() & gaps[1:].notna().any()]


def _verdicts_if_shuffled(
    plan: Plan, timeline: Timeline, origins: Sequence[int], rows: pd.DataFrame, seed: int
) -> dict[int, np.ndarray]:
    shuffled, verdicts = timeline.shuffled(np.random.default_rng(seed)), {}
    for k in origins:
        try:
            model = plan.train_real_model(shuffled.within(timeline.windows[k]), seed + k)
            verdicts[k] = model.judge_known(rows)
        except Exception:  # noqa: BLE001  A shuffled window may lack a class, as a real one may.
            verdicts[k] = np.full(len(rows), np.nan)
    return verdicts


def _new_share(timeline: Timeline, checks: Sequence[tuple[int, int]]) -> float:
    """Of a judging model's rows, the share that the advising one lacked, at the longest horizon."""
    windows, longest = timeline.windows, max(later - k for k, later in checks)
    pairs = [(windows[k], windows[later]) for k, later in checks if later - k == longest]
    return float(np.mean([min((b.end - a.end) / (b.end - b.start), 1) for a, b in pairs]))


def _new_share_covered(changes: Sequence[Change]) -> float | None:
    """The share of new rows that the changes simulate; None if we cannot tell for one of them."""
    total = 0.0
    for change in changes:
        if isinstance(change, Turnover):
            total += change.share
        elif isinstance(change, Bootstrap):
            total += _BOOTSTRAP_SHARE
        elif isinstance(change, Subsample):  # a half varies as much as a bootstrap
            total += _BOOTSTRAP_SHARE * (1 / change.fraction - 1)
        elif not isinstance(change, Seed):
            return None
    return total
