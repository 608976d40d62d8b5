"""A person's rows as distinct options: finding them before the votes, and sifting them after."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np

from ..features.distances import changed
from ..search import Ladder, Search, Task
from ..statuses import Status
from .outcomes import Outcome

MAX_OPTIONS = 20  # each needs a feature of its own, and no letter would list more
_NEARLY = 1.3  # as cheap: the widest gap that a ladder has anyway
NO_FURTHER_OPTION = Outcome(
    Status.NO_FURTHER_OPTION, "no further option was certified that rests on another feature"
)


def routes(search: Search, groups: Sequence[Sequence[Task]]) -> dict[int, Ladder]:
    """A ladder for each of a person's tasks in turn, while the one before is likely to pass.

    Each leaves alone the features that the earlier ones rest on: those of their dearest changes.
    """
    ladders: dict[int, Ladder] = {}
    waiting = [(list(group), np.zeros(len(group[0].region.home), dtype=bool)) for group in groups]
    while waiting:
        tasks = [queue.pop(0) for queue, _ in waiting]
        tasks = [task.within(task.region.frozen(taken)) for task, (_, taken) in zip(tasks, waiting)]
        going_on = []
        for task, ladder, (queue, taken) in zip(tasks, search.ladders(tasks), waiting):
            n_likely = int((ladder.scores >= search.strategy.passing).sum())
            if n_likely and queue:
                ladder, main = _on_one_feature(task, ladder, n_likely - 1)
                going_on += [(queue, taken | main)] if main.any() else []
            # A weak route would only end the person's test early. The first is their best effort.
            if n_likely or not taken.any():
                ladders[task.person] = ladder
        waiting = going_on
    return ladders


def _on_one_feature(task: Task, ladder: Ladder, likely: int) -> tuple[Ladder, np.ndarray]:
    """What the likely rung rests on, and the ladder without the rungs that rest on another feature.

    The next routes are free to find those. A safer one stays where no other can take its place.
    """
    parts = np.array([task.cost.parts(task.region.pinned(point)) for point in ladder.points])
    costs, feature = parts.sum(axis=1), parts[likely].argmax()
    is_ours = (parts.argmax(axis=1) == feature) | (costs == 0)
    kept = is_ours.copy()
    for i in range(likely):
        kept[i] |= not (is_ours[:i] & (costs[:i] <= _NEARLY * costs[i])).any()
    main = (np.arange(parts.shape[1]) == feature) & (costs[likely] > 0)
    return ladder._replace(points=ladder.points[kept], scores=ladder.scores[kept]), main


def sifted(tasks: Sequence[Task], outcomes: Mapping[int, Outcome]) -> dict[int, Outcome]:
    """Of one person's rows, only those that are a real option, or else the best effort.

    One guarantee covers them all, so dropping some after the votes is safe.
    """
    first, rows = tasks[0], [task.person for task in tasks]
    home = first.region.home
    kept: dict[int, int] = {}  # rows, by the feature that they rest on
    points = {
        i: first.region.pinned(np.asarray(outcomes[i].point))
        for i in rows
        if i in outcomes and outcomes[i].status.is_certified
    }
    for i in sorted(points, key=lambda i: first.cost.parts(points[i]).sum()):
        main = int(first.cost.parts(points[i]).argmax())
        if main not in kept and not any(
            _adds_work(points[i], points[k], home) for k in kept.values()
        ):
            kept[main] = i
    tried = [i for i in rows if i in outcomes]
    chosen = list(kept.values()) or [max(tried, key=lambda i: outcomes[i].is_best_effort)]
    return {i: outcomes[i] if i in chosen else NO_FURTHER_OPTION for i in rows}


def _adds_work(point: np.ndarray, cheaper: np.ndarray, home: np.ndarray) -> bool:
    """Whether it changes every feature that a cheaper option does."""
    return bool(changed(point, home)[changed(cheaper, home)].all())
