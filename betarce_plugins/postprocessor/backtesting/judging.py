"""Each origin's advice before the models that were trained after it."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd

from ..._types import Label
from ...diagnostics.refusals import as_accepted
from ...features import as_frame
from ..targeting import Wanted
from .history import Backtest
from .origin import Advice, Plan, RealModel
from .timeline import Timeline
from .windows import Window

_MEASURES = ("certified", "survival", "base_survival", "accepted_anyway", "cost", "base_cost")
_COLUMNS = ("origin", "horizon", "checked_at", "status", "n_people", *_MEASURES, "detail")


class Obstacle(NamedTuple):
    status: str
    detail: str


def tabulate(
    plan: Plan,
    timeline: Timeline,
    windows: Sequence[Window],
    horizon: int,
    models: Mapping[int, RealModel],
    advice: Mapping[int, Advice | None],
    obstacles: Mapping[int, Obstacle],
) -> Backtest:
    """The mappings go by an origin's position in `windows`."""
    lines = []
    for k, window in enumerate(windows):
        given = advice.get(k)
        for later in range(k + 1, min(k + 1 + horizon, len(windows))):
            line = {"origin": window.origin, "horizon": later - k, **_of_origin(given)}
            line["checked_at"] = windows[later].origin
            if given is None:
                nobody = Obstacle("nobody_rejected", "the model accepts every row of its window")
                line.update(obstacles.get(k, nobody)._asdict())
            elif later not in models:
                status, detail = obstacles[later]
                line.update(status=status, detail=f"no later model, since {detail}")
            else:
                lacking = [*timeline.lacking(window), *timeline.lacking(windows[later])]
                line.update(_judged(given, models[later], plan.wanted, lacking))
            lines.append(line)

    frame, pieces, warned = as_frame(timeline.data.X, "X"), [], {}
    for k, given in advice.items():
        if given is not None:
            people = frame.index[windows[k].start + given.certified.index.to_numpy(dtype=int)]
            origin = [windows[k].origin] * len(people)
            pieces.append(given.certified.set_index([pd.Index(origin), people.to_flat_index()]))
            doubts = [*(as_accepted(doubt) for doubt in models[k].doubts), *given.warnings]
            if doubts:
                warned[windows[k].origin] = doubts
    nothing = frame[:0].set_index([pd.Index([]), pd.Index([])])
    certified = pd.concat([piece for piece in pieces if len(piece)] or [nothing])
    table = pd.DataFrame(lines, columns=_COLUMNS).astype(dict.fromkeys(_MEASURES, float))
    delta = plan.settings.test.delta
    return Backtest(table, certified.rename_axis(["origin", "person"]), warned, delta)


def _of_origin(given: Advice | None) -> dict[str, Label]:
    if given is None:
        return {"n_people": 0}
    return {
        "n_people": len(given.people),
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
