"""Why advice failed: the real models beside those of the same rows in a random order."""

from __future__ import annotations

from functools import partial
from typing import Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd

from .._process import parallel_map, with_progress
from ..models.changes import Bootstrap, Change, Seed, Subsample, Turnover
from .origin import Origin, Plan, RealModel
from .pooling import pooled
from .timeline import Timeline
from .windows import Window

N_SHUFFLES = 19  # with no drift, the real order differs more than all of them once in 20
_SURE = 3  # standard deviations of the shuffles, which makes such a false alarm rarer still
_N_ROWS = 1000  # that the models are compared on; a disagreement of 2% shows in 20 of them
_BOOTSTRAP_SHARE = 0.25  # of new rows, as its docstring says
_SLACK = 0.05  # windows of equal time differ in their number of rows


class Comparison(NamedTuple):
    """On what share of the rows the model that gave advice and the one that judged it disagree."""

    real: float
    shuffled: float
    is_drift: bool


def needs_a_cause(table: pd.DataFrame, delta: float) -> bool:
    """Delta allows a low check now and then, so only one that lost most of its advice counts."""
    return _falls_short(table, delta) or bool((table["survival"] < min(delta, 0.5)).any())


def compare_with_shuffles(
    plan: Plan,
    timeline: Timeline,
    windows: Sequence[Window],
    models: Mapping[int, RealModel],
    checks: Sequence[tuple[int, int]],
    seed: int,
    n_jobs: int | None,
) -> Comparison | None:
    """A permutation test. None if the shuffled windows give no models to compare with."""
    rng, n_labelled = np.random.default_rng(seed), len(timeline.labels)
    rows = timeline.frame.iloc[rng.permutation(n_labelled)[:_N_ROWS]]
    used = sorted({k for check in checks for k in check})
    work = partial(_verdicts_if_shuffled, plan, timeline, {k: windows[k] for k in used}, rows)
    seeds = rng.integers(2**31, size=N_SHUFFLES).tolist()
    label = f"Looking for drift, with {N_SHUFFLES * len(used):,} models of shuffled rows"
    orders = [
        {k: models[k].judge_known(rows, plan.wanted) for k in used},
        *with_progress(parallel_map(work, seeds, n_jobs, max_nbytes=None), label, N_SHUFFLES),
    ]
    gaps = pd.DataFrame(
        [[(pd.Series(own[k] - own[later]).abs()).mean() for k, later in checks] for own in orders]
    )
    gaps = gaps.loc[:, gaps.iloc[0].notna() & gaps[1:].notna().any()]
    if gaps.empty:
        return None
    # Each check is measured against its own usual gap. Squares let one break among many show.
    sizes = ((gaps / gaps.mean()) ** 2).mean(axis=1).fillna(0) ** 0.5
    real, others = sizes[0], sizes[1:]
    is_drift = real > max(others.max(), others.mean() + _SURE * others.std())
    return Comparison(gaps.iloc[0].mean(), gaps[1:].mean().mean(), bool(is_drift))


def _verdicts_if_shuffled(
    plan: Plan, timeline: Timeline, windows: Mapping[int, Window], rows: pd.DataFrame, seed: int
) -> dict[int, np.ndarray]:
    shuffled, verdicts = timeline.shuffled(np.random.default_rng(seed)), {}
    for k, window in windows.items():
        try:
            model = plan.train_real_model(Origin(shuffled.within(window), rows[:0], 0, seed + k))
            verdicts[k] = model.judge_known(rows, plan.wanted)
        except Exception:  # noqa: BLE001  As a real window may fail, for lack of a class.
            verdicts[k] = np.full(len(rows), np.nan)
    return verdicts


def explain(
    table: pd.DataFrame,
    delta: float,
    comparison: Comparison | None,
    changes: Sequence[Change],
    new_share: float,
) -> list[str]:
    """Sentences for the summary. `new_share` is of the judging models' rows, on average."""
    lines, is_short = [], _falls_short(table, delta)
    if comparison is None:
        lines.append("cause unknown: the same rows, shuffled, gave no models to compare with")
    else:
        gaps = (
            f"earlier and later models disagree on {comparison.real:.1%} of the rows, and on "
            f"{comparison.shuffled:.1%} if the history is shuffled"
        )
        if comparison.is_drift:
            lines.append(f"cause: drift; {gaps}")
        else:
            lines.append(f"no sign of a change over time: {gaps}, which chance can explain")
    covered = _new_share_covered(changes)
    if is_short and covered is not None and new_share > covered + _SLACK:
        lines.append(
            f"changes= is too narrow: it stands for {covered:.0%} of new rows, but the later "
            f"models had {new_share:.0%}; pass changes=[Turnover({new_share:.2g}), Seed()]"
        )
    elif is_short and comparison is not None and not comparison.is_drift:
        lines.append(
            "either changes= is too narrow for this model, or these few retrainings were unlucky; "
            "widen it or raise delta, and more origins would tell which"
        )
    return lines


def new_share(windows: Sequence[Window], checks: Sequence[tuple[int, int]]) -> float:
    """Of a judging model's rows, the share that the advising one lacked, at the longest horizon."""
    longest = max(later - k for k, later in checks)
    pairs = [(windows[k], windows[later]) for k, later in checks if later - k == longest]
    shares = [min((new.end - old.end) / (new.end - new.start), 1) for old, new in pairs]
    return float(np.mean(shares))


def _falls_short(table: pd.DataFrame, delta: float) -> bool:
    return bool((pooled(table)["survival"] < delta).any())


def _new_share_covered(changes: Sequence[Change]) -> float | None:
    """None if we cannot tell, as of the user's own change."""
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
