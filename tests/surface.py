"""The public surface as plain data: names, signatures, attributes and command-line flags.

`python tests/surface.py > tests/fixtures/surface_<version>.json` records it for a release.
"""

import argparse
import contextlib
import dataclasses
import importlib
import inspect
import json
from unittest import mock

MODULES = ["", ".optimizers", ".plotting", ".benchmark", ".adapters.carla", ".adapters.dice"]


def parameters(function):
    """The name, kind and default of each public parameter."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
        if not p.name.startswith("_") and p.name != "self"
    ]


def describe(value):
    if isinstance(value, dict):
        return {"keys": list(value)}
    if inspect.isfunction(value):
        return {"parameters": parameters(value)}
    if not inspect.isclass(value) or issubclass(value, Exception):
        return {}
    members = {name: getattr(value, name) for name in vars(value) if not name.startswith("_")}
    fields = [f.name for f in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    methods = {name: member for name, member in members.items() if inspect.isroutine(member)}
    attributes = {*members, *fields} - set(methods)
    record = {
        "methods": {name: parameters(method) for name, method in methods.items()},
        "attributes": sorted(name for name in attributes if not name.startswith("_")),
    }
    # Users do not construct these: we do, or they are protocols.
    if value.__name__ not in ("Case", "Optimizer", "Result", "State"):
        record["parameters"] = parameters(value)
    return record


def names_of(module):
    imported = importlib.import_module(f"betarce_plugins{module}")
    return {name: describe(getattr(imported, name)) for name in imported.__all__}


def commands():
    """Each command's flags, with how many values they take, their default and their choices."""
    from betarce_plugins.cli import main

    spy = mock.patch.object(
        argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit
    )
    with spy as parse_args, contextlib.suppress(SystemExit):
        main([])
    parser = parse_args.call_args[0][0]
    (subcommands,) = (a.choices for a in parser._actions if isinstance(a.choices, dict))
    return {
        name: {
            flag: [a.nargs, repr(a.default), a.choices, getattr(a.type, "__name__", None)]
            for a in command._actions
            for flag in a.option_strings
        }
        for name, command in {"": parser, **subcommands}.items()
    }


if __name__ == "__main__":
    surface = {"modules": {module: names_of(module) for module in MODULES}, "commands": commands()}
    print(json.dumps(surface, indent=1))
