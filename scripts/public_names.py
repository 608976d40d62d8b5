"""Everything that the API reference covers, for the site and for the tests of the docstrings."""

import importlib
import inspect

MODULES = [
    f"betarce_plugins{name}"
    for name in (
        "",
        ".adapters.dice",
        ".adapters.carla",
        ".adapters.toolkit",
        ".datasets",
        ".optimizers",
        ".plotting",
        ".benchmark",
    )
]
# The other members of these classes serve the library itself.
ONLY = {
    "Between": [],
    "Case": ["bases", "retrained", "prepare", "note"],
    "Recipe": ["replace", "take"],
    "Refusal": [],
    "Schema": ["learn", "describe", "cast"],
    "Turnover": [],
}
# Users get these from us, so their constructors are no promise.
NOT_CONSTRUCTED = {
    "Backtest",
    "Case",
    "Exposure",
    "Optimizer",
    "Query",
    "Ranking",
    "Result",
    "Schema",
    "State",
    "Status",
}


def names_in(module):
    imported = importlib.import_module(module)
    return {name: getattr(imported, name) for name in imported.__all__}


def members_of(name, value):
    """A class's public methods and properties."""
    if not inspect.isclass(value):
        return []
    ours = [kind for kind in value.__mro__ if kind.__module__.startswith("betarce_plugins")]
    own = [member for kind in ours for member in vars(kind) if not member.startswith("_")]
    kinds = (getattr(value, member) for member in own)
    found = [
        m for m, kind in zip(own, kinds) if inspect.isroutine(kind) or isinstance(kind, property)
    ]
    return ONLY.get(name, found)
