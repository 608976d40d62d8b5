"""Give every applicant in a file an answer, from a saved fit and under its policy."""

from __future__ import annotations

import argparse
import json
import logging
import os
import signal
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator, cast

from .._support import atomic_path, check_amount, check_count, require, suggest
from ..postprocessor.estimator import BetaRCE, fit_of
from ..postprocessor.fitted import Fitted
from ..postprocessor.options import MAX_OPTIONS
from ..reading import read_like
from ..review import files, page

_MANY_UNREADABLE = 3
_EPILOG = f"""A saved fit runs code when it is loaded, so use only one that you trust.
Exit codes: 0, every applicant has an answer; 2, bad input, and nothing was written;
{_MANY_UNREADABLE}, the files were written, but more rows than --max-unreadable could not be read;
130 or 143, stopped, and nothing was written. Any other is a fault of the program."""
_log = logging.getLogger("betarce_plugins")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, add = _EPILOG, parser.add_argument
    add("fit", type=Path, help="a file from BetaRCE.save. Loading it runs code: you must trust it.")
    add("applicants", type=Path, help="a CSV or Parquet file with the training columns, and others")
    add("--options", type=int, default=3, metavar="N", help="the most for each person (default: 3)")
    add("--decimal", choices=[".", ","], help="the decimal mark, if the file leaves it open")
    add("--n-jobs", type=int, metavar="N", help="workers (default: those of the saved fit)")
    text = f"above this share of the rows, exit with {_MANY_UNREADABLE} (default: 0.5)"
    add("--max-unreadable", type=float, default=0.5, metavar="SHARE", help=text)
    add("--quiet", action="store_true", help="print only errors")
    add = parser.add_argument_group("the table of advice").add_argument
    add(
        "--out",
        type=Path,
        default=Path("advice.csv"),
        help=".csv or .parquet (default: advice.csv)",
    )
    add("--all-columns", action="store_true", help="with every feature, and the whole report")
    add = parser.add_argument_group("for a reviewer").add_argument
    add("--evidence", type=Path, help="the record, as JSON")
    add("--report", type=Path, help="the page, as HTML")
    add("--include", nargs="+", metavar="COLUMN", help="keep these in both, such as an identifier")
    add("--by", metavar="COLUMN", help="compare its groups (default: each protected category)")
    add("--title", help="of the page")


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    with _as_a_job(arguments.quiet):
        rce = _loaded(arguments.fit, arguments.n_jobs)
        as_text = cast(Fitted, fit_of(rce)).ignored_columns()  # so that an identifier stays whole
        people = read_like(arguments.applicants, rce.schema_, arguments.decimal, as_text)
        columns = {str(name): name for name in [*people, *rce.schema_.one_hot_groups]}
        for name in filter(None, [*(arguments.include or ()), arguments.by]):
            if name not in columns:
                raise ValueError(
                    f"{arguments.applicants} has no column {name!r}. {suggest(name, columns)}"
                )
        _log.info("Read %s applicants from %s", f"{len(people):,}", arguments.applicants)
        result = rce.advise(people, n_options=arguments.options)

        table = result.table(brief=not arguments.all_columns)
        contents = {arguments.out: files.table_file(table, arguments.out)}
        if arguments.evidence or arguments.report:
            include = [columns[name] for name in arguments.include or ()]
            evidence = result.evidence(include=include, by=columns.get(arguments.by))
            if arguments.report:
                contents[arguments.report] = page.page(evidence, arguments.title).encode()
            if arguments.evidence:
                contents[arguments.evidence] = json.dumps(evidence).encode()
        with ExitStack() as stack:  # no file is replaced unless all were written
            for path, content in contents.items():
                stack.enter_context(atomic_path(path, private=True)).write_bytes(content)
        _log.info("Wrote %s", ", ".join(map(str, contents)))
    if not arguments.quiet:
        print(result.summary())

    answers = result.people()
    causes = answers.loc[answers["answer"] == "unreadable", "detail"]
    if len(causes):
        count = f"{len(causes):,} of {len(answers):,} applicants are unreadable"
        first = f"The first is person {causes.index[0]} in the output"
        print(f"{count}. {first}: {causes.iloc[0]}", file=sys.stderr)
    return _MANY_UNREADABLE if len(causes) > arguments.max_unreadable * len(answers) else 0


def _check(arguments: argparse.Namespace) -> None:
    """All that can be known before the long work."""
    check_count("--options", arguments.options, maximum=MAX_OPTIONS)
    if check_amount("--max-unreadable", arguments.max_unreadable) > 1:
        raise ValueError("--max-unreadable is a share of the rows, from 0 to 1, such as 0.05.")
    files.check_table_path(arguments.out)
    if arguments.report:
        require("matplotlib", "plot")
    elif arguments.title or (not arguments.evidence and (arguments.include or arguments.by)):
        raise ValueError("--include and --by need --evidence or --report, and --title the latter.")
    taken = {arguments.fit.resolve(), arguments.applicants.resolve()}
    for path in filter(None, [arguments.out, arguments.evidence, arguments.report]):
        target = path.resolve()
        if target in taken:
            raise ValueError(f"{path} is named twice, and would be overwritten. Choose another.")
        if target.is_dir() or not os.access(target.parent, os.W_OK):
            raise ValueError(f"Cannot write {path}. Name a file in a folder that you may write to.")
        taken.add(target)


def _loaded(path: Path, n_jobs: int | None) -> BetaRCE:
    rce = BetaRCE.load(path)
    for name, setting in {"target": rce.target_, "constraints": rce.constraints_}.items():
        if setting is None:
            raise ValueError(
                f"{path} was saved without {name}. In Python, run BetaRCE.load(path).set_params("
                f"policy=Policy({name}=...)).save(path), which trains nothing again."
            )
    return rce if n_jobs is None else rce.set_params(n_jobs=n_jobs)


@contextmanager
def _as_a_job(quiet: bool) -> Iterator[None]:
    """Progress goes to the log, and a scheduler's signal to stop lets us clean up."""
    handler, level = logging.StreamHandler(), _log.level
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    _log.addHandler(handler)
    _log.setLevel(logging.WARNING if quiet else logging.INFO)
    try:
        yield
    finally:
        _log.removeHandler(handler)
        _log.setLevel(level)
        signal.signal(signal.SIGTERM, usual)
