"""The `betarce` command."""

from __future__ import annotations

import argparse
import sys
from typing import Sequence

from .._version import __version__
from . import advise, benchmark, demo, plan


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="betarce", description="Counterfactual explanations that survive retraining."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    modules = {"demo": demo, "advise": advise, "plan": plan, "benchmark": benchmark}
    for name, module in modules.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except (ValueError, OSError, ImportError) as error:
        print(f"betarce {arguments.command}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"betarce {arguments.command}: interrupted", file=sys.stderr)
        return 130
