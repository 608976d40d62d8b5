"""Checking each origin's advice on the models that were trained after it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Mapping

import numpy as np
import pandas as pd

from .origin import Advice, RealModel
from .statuses import CheckStatus, Obstacle
from .timeline import Timeline

_COUNTS = ("n_people", "n_advice", "n_bases")
_MEASURES = ("certified", "survival", "base_survival", "accepted_anyway", "cost", "base_cost")
_COLUMNS = ("origin", "horizon", "checked_at", "status", *_COUNTS, *_MEASURES, "detail")
_NO_NEW_ROWS = Obstacle(CheckStatus.NO_NEW_ROWS, "no labelled row was added between two origins")
_NOBODY = Obstacle(CheckStatus.NOBODY_REJECTED, "the model accepts every row of its window")


@dataclass(frozen=True, eq=False)
class Replayed:
    """What happened at each origin. The keys are positions in the timeline's windows."""

    timeline: Timeline
    models: Mapping[int, RealModel]
    advice: Mapping[int, Advice]
    obstacles: Mapping[int, Obstacle]

    def table(self, horizon: int) -> tuple[pd.DataFrame, list[tuple[int, int]]]:
        """The table, and the advising and the judging origin of each line that has a survival."""
        n = len(self.timeline.windows)
        pairs = [(k, later) for k in range(n) for later in range(k + 1, min(k + 1 + horizon, n))]
        table = pd.DataFrame([self._line(*pair) for pair in pairs], columns=_COLUMNS)
        checks = [pair for pair, is_known in zip(pairs, table["survival"].notna()) if is_known]
        return table.astype(dict.fromkeys(_MEASURES, float)), checks

    def certified_rows(self) -> pd.DataFrame:
        """All certified advice, by origin and by the person's label in `X`."""
        frame, pieces = self.timeline.frame, []
        categories = frame.select_dtypes("category").dtypes.to_dict()
        for k, advice in self.advice.items():
            window, rows = self.timeline.windows[k], advice.certified
            if len(rows):
                people = frame.index[window.start + rows.index.to_numpy(dtype=int)]
                index = [pd.Index([window.origin] * len(people)), people.to_flat_index()]
                pieces.append(rows.astype(categories).set_index(index))
        nothing = frame[:0].set_index([pd.Index([]), pd.Index([])])
        return pd.concat(pieces or [nothing]).rename_axis(["origin", "person"])

    def _line(self, k: int, later: int) -> dict[str, object]:
        windows, advice = self.timeline.windows, self.advice.get(k)
        line = {
            "origin": windows[k].origin,
            "horizon": later - k,
            "checked_at": windows[later].origin,
        }
        if advice is None:
            status, detail = self.obstacles.get(k, _NOBODY if windows[k].advises else _NO_NEW_ROWS)
            return {**line, **dict.fromkeys(_COUNTS, 0), "status": status.value, "detail": detail}
        line.update(
            n_people=len(advice.people),
            n_advice=len(advice.certified),
            n_bases=len(advice.bases),
            certified=advice.certified.index.nunique() / len(advice.people),
            cost=advice.cost,
            base_cost=advice.base_cost,
        )
        if later not in self.models or not windows[later].judges:
            status, detail = self.obstacles.get(later, _NO_NEW_ROWS)
            return {**line, "status": status.value, "detail": f"no later model, since {detail}"}

        verdicts = {
            "survival": self.models[later].judge(advice.certified),
            "base_survival": self.models[later].judge(advice.bases),
            "accepted_anyway": self.models[later].judge(advice.people),
        }
        line.update({name: np.mean(held == 1) for name, held in verdicts.items() if len(held)})
        lacking = list(
            dict.fromkeys(c for j in (k, later) for c in self.timeline.lacking(windows[j]))
        )
        notes = [f"a window has no row of the class {lacking}"] if lacking else []
        n_unread = np.isnan(verdicts["survival"]).sum()
        if n_unread:
            notes.append(
                f"the later model raised on {n_unread} certified rows, which count as failed"
            )
        return {**line, "status": CheckStatus.OK.value, "detail": "; ".join(notes)}
