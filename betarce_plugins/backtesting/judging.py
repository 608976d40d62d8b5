"""Each origin's advice before the models that were trained after it."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd

from .._types import Label
from ..postprocessor.targeting import Wanted
from .origin import Advice, RealModel
from .timeline import Timeline
from .windows import Window, is_stale

_COUNTS = ("n_people", "n_advice", "n_bases")
_MEASURES = ("certified", "survival", "base_survival", "accepted_anyway", "cost", "base_cost")
_COLUMNS = ("origin", "horizon", "checked_at", "status", *_COUNTS, *_MEASURES, "detail")


class Obstacle(NamedTuple):
    status: str
    detail: str


NO_NEW_ROWS = Obstacle("no_new_rows", "no labelled row was added from one origin to the next")
_NOBODY = Obstacle("nobody_rejected", "the model accepts every row of its window")


def tabulate(
    wanted: Wanted,
    timeline: Timeline,
    windows: Sequence[Window],
    horizon: int,
    models: Mapping[int, RealModel],
    advice: Mapping[int, Advice | None],
    obstacles: Mapping[int, Obstacle],
) -> tuple[pd.DataFrame, list[tuple[int, int]]]:
    """The table, and the two origins of each check that has a survival.

    The mappings go by an origin's position in `windows`.
    """
    lines, checks = [], []
    for k, window in enumerate(windows):
        given = advice.get(k)
        for later in range(k + 1, min(k + 1 + horizon, len(windows))):
            line = {"origin": window.origin, "horizon": later - k, **_of_origin(given)}
            line["checked_at"] = windows[later].origin
            if given is None:
                reason = NO_NEW_ROWS if is_stale(windows, k + 1) else _NOBODY
                line.update(obstacles.get(k, reason)._asdict())
            elif later not in models or is_stale(windows, later):
                status, detail = obstacles.get(later, NO_NEW_ROWS)
                line.update(status=status, detail=f"no later model, since {detail}")
            else:
                lacking = [*timeline.lacking(window), *timeline.lacking(windows[later])]
                line.update(_judged(given, models[later], wanted, lacking))
                checks += [(k, later)] if len(given.certified) else []
            lines.append(line)
    return pd.DataFrame(lines, columns=_COLUMNS).astype(dict.fromkeys(_MEASURES, float)), checks


def all_advice(
    frame: pd.DataFrame, windows: Sequence[Window], advice: Mapping[int, Advice | None]
) -> pd.DataFrame:
    """The certified rows, by origin and by the person's label in `frame`."""
    pieces, categories = [], frame.select_dtypes("category").dtypes.to_dict()
    for k, given in advice.items():
        if given is not None and len(given.certified):
            people = frame.index[windows[k].start + given.certified.index.to_numpy(dtype=int)]
            index = [pd.Index([windows[k].origin] * len(people)), people.to_flat_index()]
            pieces.append(given.certified.astype(categories).set_index(index))
    nothing = frame[:0].set_index([pd.Index([]), pd.Index([])])
    return pd.concat(pieces or [nothing]).rename_axis(["origin", "person"])


def _of_origin(given: Advice | None) -> dict[str, Label]:
    if given is None:
        return dict.fromkeys(_COUNTS, 0)
    return {
        "n_people": len(given.people),
        "n_advice": len(given.certified),
        "n_bases": len(given.bases),
        "certified": given.certified.index.nunique() / len(given.people),
        "cost": given.cost,
        "base_cost": given.base_cost,
    }


def _judged(
    given: Advice, model: RealModel, wanted: Wanted, lacking: Sequence[Label]
) -> dict[str, Label]:
    verdicts = {
        "survival": model.judge(given.certified, wanted),
        "base_survival": model.judge(given.bases, wanted),
        "accepted_anyway": model.judge(given.people, wanted),
    }
    notes = [f"a window has no row of the class {list(dict.fromkeys(lacking))}"] if lacking else []
    n_unread = int(np.isnan(verdicts["survival"]).sum())
    if n_unread:
        notes.append(f"the later model raised on {n_unread} certified rows, which count as failed")
    shares = {name: np.mean(own == 1) if len(own) else np.nan for name, own in verdicts.items()}
    return {"status": "ok", **shares, "detail": "; ".join(notes)}
