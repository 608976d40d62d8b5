"""Pickling the user's objects. Ours are stored as a public name with its arguments."""

from __future__ import annotations

import dataclasses
import pickle
from typing import IO, Dict, Optional, Sequence, Tuple

import cloudpickle

from .. import optimizers
from .._types import Model, Setting, Table
from ..features import Constraints
from ..models import changes
from ..targets import Between
from .concealing import Concealing

_PROTOCOL = 4  # the newest that Python 3.7 reads
_CHANGES = (
    "AddData",
    "Architecture",
    "Bootstrap",
    "LabelNoise",
    "Mixture",
    "Seed",
    "Subsample",
    "Turnover",
)
PUBLIC_CLASSES = {
    "Between": Between,
    "Constraints": Constraints,
    **{name: getattr(changes, name) for name in (*_CHANGES, "Recipe")},
    **{name: getattr(optimizers, name) for name in optimizers.__all__},
}
_Reference = Tuple[str, Optional[Dict[str, Setting]]]  # a class, or an instance with its arguments
_SAMPLED, _BLANKED = "sampled model", "blanked table"


def dump_objects(
    file: IO[bytes], objects: dict[str, Setting], sampled: Sequence[Model], concealing: Concealing
) -> None:
    """The number of sampled models, then each of them, then the rest, as pickles in a row.

    A pickler holds a copy of all that it has passed, so a single pickle would double the memory.
    """
    try:
        for part in (len(sampled), *sampled):
            _Pickler(file, concealing).dump(part)
        _Pickler(file, concealing, sampled).dump(objects)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise TypeError(
            f"Cannot save, because a model or function cannot be pickled: {error}"
        ) from error


def load_objects(file: IO[bytes]) -> dict[str, Setting]:
    first = _Unpickler(file).load()
    if isinstance(first, dict):  # format 1 is a single pickle
        return first
    return _Unpickler(file, [_Unpickler(file).load() for _ in range(first)]).load()


class _Pickler(cloudpickle.CloudPickler):
    """`elsewhere` are models that have a pickle of their own."""

    def __init__(
        self, file: IO[bytes], concealing: Concealing, elsewhere: Sequence[Model] = ()
    ) -> None:
        super().__init__(file, protocol=_PROTOCOL)
        self._concealing = concealing
        self._blanked: list[Table] = []
        self._elsewhere = {id(model): i for i, model in enumerate(elsewhere)}

    def persistent_id(self, obj: Setting) -> _Reference | None:
        if id(obj) in self._elsewhere:
            return _SAMPLED, {"position": self._elsewhere[id(obj)]}
        if self._concealing.applies_to(obj) and not any(obj is own for own in self._blanked):
            self._blanked.append(self._concealing(obj))
            return _BLANKED, {"table": self._blanked[-1]}
        kind = obj if isinstance(obj, type) else type(obj)
        if not str(kind.__module__).startswith("betarce_plugins."):
            return None
        if PUBLIC_CLASSES.get(kind.__name__) is not kind:
            raise pickle.PicklingError(f"{kind.__name__} is internal to betarce_plugins")
        if obj is kind:
            return kind.__name__, None
        return kind.__name__, {
            part.name: getattr(obj, part.name) for part in dataclasses.fields(obj)
        }


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], elsewhere: Sequence[Model] = ()) -> None:
        super().__init__(file)
        self._elsewhere = elsewhere

    def persistent_load(self, pid: _Reference) -> object:
        name, arguments = pid
        if arguments is None:
            return PUBLIC_CLASSES[name]
        if name == _BLANKED:
            return arguments["table"]
        if name == _SAMPLED:
            return self._elsewhere[arguments["position"]]
        # Format 1 calls a recipe's schema `_schema`.
        renamed = {"schema" if key == "_schema" else key: arguments[key] for key in arguments}
        renamed.pop("rescued_for", None)  # a field that older recipes have
        return PUBLIC_CLASSES[name](**renamed)
