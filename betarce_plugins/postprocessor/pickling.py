"""Pickling the user's objects. Ours are stored as a public name with its arguments."""

from __future__ import annotations

import dataclasses
import pickle
from typing import Dict, Optional, Tuple

import cloudpickle

from .. import optimizers
from .._types import Setting
from ..models import changes
from ..targets import Between

PROTOCOL = 4  # the newest that Python 3.7 reads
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
    **{name: getattr(changes, name) for name in (*_CHANGES, "Recipe")},
    **{name: getattr(optimizers, name) for name in optimizers.__all__},
}
_Reference = Tuple[str, Optional[Dict[str, Setting]]]  # a class, or an instance with its arguments


class Pickler(cloudpickle.CloudPickler):
    def persistent_id(self, obj: Setting) -> _Reference | None:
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


class Unpickler(pickle.Unpickler):
    def persistent_load(self, pid: _Reference) -> object:
        name, arguments = pid
        if arguments is None:
            return PUBLIC_CLASSES[name]
        # Format 1 calls a recipe's schema `_schema`.
        renamed = {"schema" if key == "_schema" else key: arguments[key] for key in arguments}
        return PUBLIC_CLASSES[name](**renamed)
