"""Compare recourse methods on cost against robustness. Run it again to resume."""

from __future__ import annotations

import argparse
import dataclasses
import runpy
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from .._support import check_choice, require

if TYPE_CHECKING:
    from ..benchmark import Suite

_LISTS = ("datasets", "methods", "models", "changes")
_COUNTS = ("repeats", "n_rows", "n_evaluation_models", "max_train_rows", "seed")
_CSV_OPTIONS = ("target", "positive", "immutable", "decimal", "categorical")
_PRINTED = ["found", "robustness", "end_to_end", "hit_rate"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--suite", default="quick", help="a suite's name, or a Python file that defines `suite`")
    add("--out", type=Path, help="the folder for the results (default: benchmark-<suite>)")
    add("--data-dir", type=Path, help="a folder with the datasets' CSV files, instead of OpenML")
    add("--cache-dir", type=Path, help="for models and finished work (default: under ~/.cache)")
    add("--n-jobs", type=int, help="cells to run at once")
    add("--dask", nargs="?", const=True, default=False, metavar="ADDRESS", help="run on Dask")
    add = parser.add_argument_group("your data").add_argument
    add("--csv", type=Path, help="a file to use instead of the suite's datasets")
    add("--target", help="its label column")
    add("--positive", help="the label of class 1, against all others")
    add("--immutable", nargs="+", metavar="FEATURE", help="features that may not change")
    add("--decimal", choices=[".", ","], help="the decimal mark, if the file leaves it open")
    add("--categorical", nargs="+", metavar="COLUMN", help="columns of codes, or labels such as NA")
    add = parser.add_argument_group("the report").add_argument
    add("--reference", metavar="METHOD", help="what the other methods are measured against")
    add("--highlight", nargs="+", metavar="METHOD", help="methods to set off from the rest")
    add = parser.add_argument_group("overrides of the suite").add_argument
    for name in _LISTS:
        add(f"--{name}", nargs="+", metavar="NAME")
    for name in _COUNTS:
        add(f"--{name.replace('_', '-')}", type=int, metavar="N")
    add("--base", metavar="METHOD", help="what the post-hoc methods start from")
    add("--norm", type=int, choices=[1, 2], help="what the methods minimise")


def run(arguments: argparse.Namespace) -> int:
    from ..benchmark import run_suite
    from ..benchmark.analysis import report, storage, text
    from ..benchmark.running.suites import name_of
    from ..benchmark.vocabulary import RunStatus

    require("matplotlib", "plot")
    suite = _overridden(_suite(arguments.suite), arguments)
    for name in filter(None, [arguments.reference, *(arguments.highlight or ())]):
        check_choice("method", name, map(name_of, suite.methods))
    out = arguments.out or Path(f"benchmark-{Path(arguments.suite).stem}")
    parts = suite.models, suite.changes, suite.evaluate_on or ()
    models, changes, judges = (list(map(name_of, entries)) for entries in parts)
    storage.check_free(out, report.possible_files(models, changes, judges, suite.norm))
    where = {name: getattr(arguments, name) for name in ("data_dir", "cache_dir", "n_jobs", "dask")}
    results = run_suite(suite, out, **where)
    table = results.table
    if (table["status"] == RunStatus.OK.value).any():
        print(text.overview(table)[[*_PRINTED, f"l{suite.norm}_to_factual", "seconds"]].to_string())
    failed = table[table["status"] == RunStatus.FAILED.value]
    for (method, detail), runs in failed.groupby(["method", "detail"]):
        print(f"{method} failed in {len(runs)} runs: {detail}", file=sys.stderr)
    page = results.write_report(out, method=arguments.reference, highlight=arguments.highlight)
    print(f"\nReport: {page}")
    return int(len(failed) > 0)


def _suite(name: str) -> Suite:
    from ..benchmark import SUITES, Suite

    if not name.endswith(".py"):
        return SUITES[check_choice("suite", name, SUITES)]
    suite = runpy.run_path(name).get("suite")
    if not isinstance(suite, Suite):
        raise ValueError(f"{name} must define suite = Suite(...).")
    return suite


def _overridden(suite: Suite, arguments: argparse.Namespace) -> Suite:
    from ..benchmark import read_dataset
    from ..benchmark.running.suites import name_of

    given = {name: value for name, value in vars(arguments).items() if value is not None}
    overrides = {name: given[name] for name in (*_LISTS, *_COUNTS, "base", "norm") if name in given}
    for field in set(_LISTS) & set(given):  # the suite's entries go before built-in ones
        entries = {name_of(entry): entry for entry in getattr(suite, field)}
        overrides[field] = [entries.get(name, name) for name in given[field]]
    options = {name: given[name] for name in _CSV_OPTIONS if name in given}
    if arguments.csv is not None:
        if arguments.target is None:
            raise ValueError("--csv needs --target, the name of the label column.")
        datasets = overrides.get("datasets", ())
        overrides["datasets"] = [*datasets, read_dataset(arguments.csv, **options)]
    elif options:
        raise ValueError(f"--{next(iter(options))} describes a CSV file. Name the file with --csv.")
    return dataclasses.replace(suite, **overrides)
