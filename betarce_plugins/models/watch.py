"""Noticing that a model was refitted or set anew, in far less time than a prediction takes."""

from __future__ import annotations

from operator import is_
from typing import Collection, Sequence

from .._types import Model


class Watch:
    """Holds on to every attribute of the models' parts, since a shortcut holds some of them."""

    def __init__(self, models: Sequence[Model]) -> None:
        self._held: dict[int, tuple[object, list[object]]] = {}
        waiting = list(models)
        while waiting:
            holder = waiting.pop()
            if id(holder) not in self._held and _holds_parts(holder):
                self._held[id(holder)] = holder, list(_contents(holder))
                waiting += _contents(holder)

    def saw_change(self) -> bool:
        pairs = ((_contents(holder), then) for holder, then in self._held.values())
        return not all(len(now) == len(then) and all(map(is_, now, then)) for now, then in pairs)


def _holds_parts(value: object) -> bool:
    is_part = hasattr(value, "fit") or hasattr(value, "predict_proba")
    return isinstance(value, (list, tuple, dict)) or (is_part and hasattr(value, "__dict__"))


def _contents(holder: object) -> Collection[object]:
    if isinstance(holder, (list, tuple)):
        return holder
    return (holder if isinstance(holder, dict) else vars(holder)).values()
