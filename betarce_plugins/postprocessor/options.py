"""A person's rows as distinct options: finding them before the votes, and sifting them after."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np

from ..search import Ladder, Search, Task
from ..search.ladder import WIDEST_GAP
from ..statuses import Status
from .outcomes import Outcome

MAX_OPTIONS = 20  # each needs a feature of its own, and no letter would list more
NO_FURTHER_OPTION = Outcome(
    Status.NO_FURTHER_OPTION, "no further option was certified that rests on another feature"
)


def routes(search: Search, groups: Sequence[Sequence[Task]]) -> dict[int, Ladder]:
    """A ladder for each of a person's tasks in turn, for as long as there is hope.

    Each leaves alone the features that the earlier ones rest on: those of their dearest changes.
    """
    ladders: dict[int, Ladder] = {}
    waiting = [(list(group), np.zeros(len(group[0].region.home), dtype=bool)) for group in groups]
    while waiting:
        firsts = [queue.pop(0) for queue, _ in waiting]
        tasks = [t.within(t.region.frozen(taken)) for t, (_, taken) in zip(firsts, waiting)]
        going_on = []
        for original, task, ladder, (queue, taken) in zip(
            firsts, tasks, search.ladders(tasks), waiting
        ):
            n_likely = int((ladder.scores >= search.strategy.passing).sum())
            if n_likely and queue:
                ladder, main = _on_one_feature(task, ladder, n_likely - 1)
                going_on += [(queue, taken | main)] if main.any() else []
            elif queue:  # only a task with other limits could do better
                others = [each for each in queue if not _are_alike(each, original)]
                going_on += [(others, taken)] if others else []
            # A weak route would only end the person's test early. The first is their best effort.
            if n_likely or not taken.any():
                ladders[task.person] = ladder
        waiting = going_on
    return ladders


def _are_alike(one: Task, other: Task) -> bool:
    same_limits = one.cost.person.constraints(0) is other.cost.person.constraints(0)
    return same_limits and np.array_equal(one.region.outer_bounds, other.region.outer_bounds)


def _on_one_feature(task: Task, ladder: Ladder, likely: int) -> tuple[Ladder, np.ndarray]:
    """What the likely rung rests on, and the ladder without the rungs that rest on another feature.

    The next routes are free to find those. A safer one stays where no other can take its place.
    """
    parts = np.array([task.cost.parts(task.region.pinned(point)) for point in ladder.points])
    costs, feature = parts.sum(axis=1), parts[likely].argmax()
    is_ours = (parts.argmax(axis=1) == feature) | (costs == 0)
    kept = is_ours.copy()
    for i in range(likely):
        kept[i] |= not (is_ours[:i] & (costs[:i] <= WIDEST_GAP * costs[i])).any()
    main = (np.arange(parts.shape[1]) == feature) & (costs[likely] > 0)
    return ladder._replace(points=ladder.points[kept], scores=ladder.scores[kept]), main


def sifted(tasks: Sequence[Task], outcomes: Mapping[int, Outcome]) -> dict[int, Outcome]:
    """Of one person's rows, only those that are a real option, or else the best effort.

    One guarantee covers them all, so dropping some after the votes is safe.
    """
    tried = [task for task in tasks if task.person in outcomes]
    parts = {
        task.person: task.cost.parts(task.region.pinned(np.asarray(outcomes[task.person].point)))
        for task in tried
        if outcomes[task.person].status.is_certified
    }
    kept: list[int] = []
    for i in sorted(parts, key=lambda i: parts[i].sum()):
        if all(_is_distinct(parts[i], parts[cheaper]) for cheaper in kept):
            kept.append(i)
    kept = kept or [max((task.person for task in tried), key=lambda i: outcomes[i].is_best_effort)]
    return {t.person: outcomes[t.person] if t.person in kept else NO_FURTHER_OPTION for t in tasks}


def _is_distinct(parts: np.ndarray, cheaper: np.ndarray) -> bool:
    """Whether it rests on another feature, and spares a change that the cheaper one asks for."""
    return bool(parts.argmax() != cheaper.argmax() and (parts[cheaper > 0] == 0).any())
