"""Pickling the user's objects. Whatever they hold of ours is stored under its public name."""

from __future__ import annotations

import dataclasses
import importlib
import inspect
import io
import pickle
import sys
from typing import IO, Mapping, Sequence

import cloudpickle

from .._types import Model, Stored, Table
from .concealing import Concealing
from .migrations import upgrade_fields

_PROTOCOL = 4  # the newest that Python 3.7 reads
_SAMPLED, _BLANKED = "sampled model", "blanked table"
# Those that import a heavy library come last.
_PUBLIC_MODULES = [
    f"betarce_plugins{name}"
    for name in (
        "",
        ".optimizers",
        ".datasets",
        ".adapters.toolkit",
        ".plotting",
        ".benchmark",
        ".adapters.carla",
        ".adapters.dice",
    )
]


def dump_objects(
    file: IO[bytes],
    objects: Mapping[str, object],
    sampled: Sequence[Model] = (),
    concealing: Concealing | None = None,
    is_pickle: bool = False,
) -> None:
    """The number of sampled models, then each of them, then the rest, as pickles in a row.

    A pickler holds a copy of all that it has passed, so a single pickle would double the memory.
    """
    try:
        for part in (len(sampled), *sampled):
            _Pickler(file, concealing, is_pickle).dump(part)
        _Pickler(file, concealing, is_pickle, sampled).dump(objects)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise TypeError(
            f"Cannot save, because a model or function cannot be pickled: {error}"
        ) from error


def dump_beside(value: object, stored: Sequence[object], concealing: Concealing) -> bytes:
    """A pickle that may hold our internals, and only refers to the `stored` objects."""
    file = io.BytesIO()
    _Pickler(file, concealing, True, stored).dump(value)
    return file.getvalue()


def load_beside(content: bytes, stored: Sequence[object]) -> Stored:
    return _Unpickler(io.BytesIO(content), stored).load()


def load_objects(file: IO[bytes]) -> Stored:
    first = _Unpickler(file).load()
    if isinstance(first, dict):  # format 1 is a single pickle
        return first
    return _Unpickler(file, [_Unpickler(file).load() for _ in range(first)]).load()


class _Pickler(cloudpickle.CloudPickler):
    """`elsewhere` are models that have a pickle of their own."""

    def __init__(
        self,
        file: IO[bytes],
        concealing: Concealing | None,
        allows_internals: bool,
        elsewhere: Sequence[Model] = (),
    ) -> None:
        super().__init__(file, protocol=_PROTOCOL)
        self._concealing, self._allows_internals = concealing, allows_internals
        self._blanked: list[Table] = []
        self._elsewhere = {id(model): i for i, model in enumerate(elsewhere)}

    def persistent_id(self, obj: Model) -> tuple[str, dict[str, object] | None] | None:
        """A public name, and for an instance of that class its arguments."""
        if id(obj) in self._elsewhere:
            return _SAMPLED, {"position": self._elsewhere[id(obj)]}
        concealing = self._concealing
        if concealing and concealing.applies_to(obj) and id(obj) not in map(id, self._blanked):
            self._blanked.append(concealing(obj))
            return _BLANKED, {"table": self._blanked[-1]}
        named = obj if isinstance(obj, type) or inspect.isfunction(obj) else type(obj)
        if not str(named.__module__).startswith("betarce_plugins."):
            return None
        name, modules = named.__name__, map(sys.modules.get, _PUBLIC_MODULES)
        if any(name in getattr(m, "__all__", ()) and getattr(m, name) is named for m in modules):
            if obj is named:
                return name, None
            if dataclasses.is_dataclass(obj) and vars(named)["__dataclass_params__"].frozen:
                return name, {
                    part.name: getattr(obj, part.name) for part in dataclasses.fields(obj)
                }
        if self._allows_internals and name != "BetaRCE":  # which would pickle itself without end
            return None
        raise pickle.PicklingError(
            f"it refers to {name}, which is internal to betarce_plugins. Give it plain values."
        )


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], elsewhere: Sequence[Model] = ()) -> None:
        super().__init__(file)
        self._elsewhere = elsewhere

    def persistent_load(self, pid: Stored) -> object:
        name, arguments = pid
        if name == _BLANKED:
            return arguments["table"]
        if name == _SAMPLED:
            return self._elsewhere[arguments["position"]]
        return _public(name) if arguments is None else _public(name)(**upgrade_fields(arguments))

    def find_class(self, module: str, name: str) -> object:
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError):
            if not module.startswith("betarce_plugins."):
                raise
            return _public(name)  # formats 1 and 2 name the module in which a function stood


def _public(name: str) -> Stored:
    for module in map(importlib.import_module, _PUBLIC_MODULES):
        if name in module.__all__:
            return getattr(module, name)
    raise AttributeError(f"betarce_plugins has no {name!r}")
