"""The backtest: train at every origin, advise, and judge the advice on the later models."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Callable, Iterable, Mapping, Sequence, TypeVar, cast

from .._process import global_seeds, parallel_map, with_progress
from .._support import check_count, check_flag, check_same_order
from .._types import Column, Label, Name, Table
from ..diagnostics.refusals import OF_FIT, Hindsight, Refusal, accepted, checked_accept
from ..features import (
    AnyConstraints,
    Constraints,
    Special,
    as_names,
    check_constraints,
    for_each_row,
)
from ..models.fit_params import checked_fit_params
from ..postprocessor.estimator import BetaRCE, fit_of
from ..postprocessor.fitting import Columns
from ..postprocessor.grouping import grouped, with_groups_of_fit
from ..postprocessor.options import MAX_OPTIONS
from ..postprocessor.settings import Settings, resolve_seed, wanted_by
from ..postprocessor.targeting import Threshold, Wanted, checked_threshold
from ..postprocessor.training_data import TrainingData
from . import causes, hindsight
from .history import Backtest
from .judging import Replayed
from .origin import Bases, Plan
from .spans import Span
from .statuses import CheckStatus, Obstacle
from .timeline import FitParamsOf, Timeline, split_off_time
from .windows import Spans, cut

R = TypeVar("R")


def backtest(
    rce: BetaRCE,
    X: Table,
    y: Column,
    *,
    target: Label = None,
    step: Span,
    window: Span | None = None,
    horizon: int = 4,
    time: Name | Column = None,
    start: Span | None = None,
    delay: Span = 0,
    threshold: Threshold | None = None,
    constraints: AnyConstraints = None,
    bases: Bases | None = None,
    n_people: int = 50,
    categorical: Iterable[Name] | None = None,
    one_hot: Mapping[Name, Sequence[Name]] | None = None,
    carried: Iterable[Name] | None = None,
    sample_weight: Column | None = None,
    fit_params: Mapping[str, object] | FitParamsOf | None = None,
    groups: Name | Column = None,
    accept: Iterable[str] | None = None,
    special: Special = None,
    rules: bool | None = None,
    n_options: int | None = None,
) -> Backtest:
    """Would certified advice have survived the retrainings that really happened in the past?

    An origin is a moment of retraining. At each, the recipe is trained on a window of earlier rows,
    and people whom that model rejects get advice. The models of the following origins judge it.

    Args:
        rce: Gives the recipe and the settings. Neither it nor its model need be fitted.
        X: The rows, in time order.
        y: Their labels.
        target: The label that people want, or a `Between` for a regressor. None is `rce`'s.
        step: From one origin to the next: a number of rows, or with `time` an offset like "30D".
        window: How far back a model's training rows reach, likewise. None keeps them all.
        horizon: At how many following origins the advice is checked.
        time: Each row's time, or the name of the column of `X` that holds it.
        start: How far into the data the first origin lies. None is one window, or else one step,
            and then the delay.
        delay: How long a row's label takes to be known, in rows or as an offset. A window ends
            that long before its origin.
        threshold: As in `Policy`. None is that of `rce`'s. A `TopShare` is of each window's rows.
        constraints: What the advice may change: a `Constraints`, or a function of the person.
            None is `rce`'s.
        bases: `bases(model, X, y, people)` gives an origin's counterfactuals, each with the index
            of its person. None is the cheapest valid advice that our search finds.
        n_people: The most people who get advice at an origin.
        categorical: As in `BetaRCE.fit`. A fitted `rce` gives the default, and for the next two.
        one_hot: As in `BetaRCE.fit`.
        carried: As in `BetaRCE.fit`.
        sample_weight: A weight for each row of `X`.
        fit_params: As in `BetaRCE.fit`, or a function `fit_params(X, y)` that makes them for a
            window. A fixed `eval_set` is replaced by the latest fifth of each window.
        groups: As in `BetaRCE.fit`, for the rows of `X`.
        accept: As in `BetaRCE.fit`, and "hindsight". A fitted `rce` gives the default. An origin
            whose fit is refused gives no advice, and has the status "refused".
        special: As in `BetaRCE.fit`. None takes what a fitted `rce` was given.
        rules: Likewise. Each origin learns its own.
        n_options: Gives each person up to so many distinct options, as `BetaRCE.advise` does.

    Returns:
        How the advice fared, by origin and horizon.

    Raises:
        ValueError: If later rows could reach an origin's advice, or there are under two origins or
            over 500.

    Examples:
        >>> from sklearn.linear_model import RidgeClassifier
        >>> from betarce_plugins import BetaRCE, backtest
        >>> from betarce_plugins.datasets import synthetic_loans
        >>> rce = BetaRCE(RidgeClassifier(), delta=0.7, random_state=0)
        >>> history = backtest(rce, *synthetic_loans(1200), target=1, window=400, step=400)
        >>> history.table[["origin", "horizon"]].to_numpy().tolist()
        [[400, 1], [400, 2], [800, 1]]
    """
    if not isinstance(rce, BetaRCE):
        raise TypeError(
            f"Pass a BetaRCE, such as BetaRCE(model); got {type(rce).__name__}. For a RobustDice, "
            "call its backtest method."
        )
    settings, fitted = Settings.of(rce), fit_of(rce)
    arguments = settings.given
    target, threshold = cast("tuple[Label, Threshold]", wanted_by(arguments, target, threshold))
    constraints = arguments.constraints_ if constraints is None else constraints
    if target is None:
        raise ValueError("Say which label people want: pass target= here, or once to BetaRCE.")
    horizon, n_people = check_count("horizon", horizon), check_count("n_people", n_people)
    if n_options is not None:
        n_options = check_count("n_options", n_options, maximum=MAX_OPTIONS)
    if threshold is not None:
        threshold = checked_threshold(threshold)
    if not (bases is None or callable(bases)):
        raise TypeError("bases must be a function bases(model, X, y, people).")
    fit_params_of, fixed = (fit_params, {}) if callable(fit_params) else (None, fit_params)
    # First, since times that are paired wrongly may also look unsorted.
    check_same_order({"X": X, "y": y, "time": time})
    X, times = split_off_time(arguments.model, X, time)
    data = with_groups_of_fit(TrainingData(X, y, sample_weight, {}), groups, arguments, fitted)
    X = data.X
    if fitted is not None:
        given, schema = fitted.fit_arguments, fitted.deployed.schema
        if given.weighted and sample_weight is None:
            raise ValueError("rce was fitted with sample_weight. Pass one for each row of X.")
        fixed = given.fit_params_for(X) if fixed is None else fixed
        categorical = schema.category_names if categorical is None else categorical
        one_hot = schema.one_hot_groups if one_hot is None else one_hot
        carried = schema.carried if carried is None else carried
        special = given.special if special is None else special
        rules = given.learns_rules if rules is None else rules
        accept = {doubt.name for doubt in fitted.doubts} & {*OF_FIT} if accept is None else accept
    data = data._replace(fit_params=checked_fit_params(fixed))
    data.check_order()
    hindsight.check_replayable(arguments, data)
    windows = cut(len(X), times, Spans(step, window, start, delay), _n_models_each(settings))
    if not (constraints is None or callable(constraints) or isinstance(constraints, Constraints)):
        raise TypeError(
            "A backtest picks the people, so constraints cannot be a list. Pass one "
            "Constraints, or a function of the person."
        )
    columns = Columns(
        as_names(categorical),
        one_hot,
        as_names(carried),
        special,
        rules is None or check_flag("rules", rules),
    )
    data, columns, schema = grouped(arguments, data, columns)
    settings.check_names(schema)
    check_constraints(constraints, schema)
    timeline = Timeline.of(data, windows, target, fit_params_of)
    check_constraints(for_each_row(constraints, schema.align(X)[:1]), schema)
    accept = checked_accept(accept or (), [*OF_FIT, Hindsight.name])

    # The plan holds the policy's rule and limits. Its words name columns that a window may lack.
    settings = replace(settings, given=replace(arguments, constraints=constraints, policy=None))
    wanted, seed = Wanted(target, threshold), resolve_seed(arguments.random_state)
    plan = Plan(
        settings, columns, wanted, bases, n_people, accept, fit_params_of is None, seed, n_options
    )
    with global_seeds():  # so that none of several threads restores them under another
        return _replay(plan, timeline, horizon)


def _n_models_each(settings: Settings) -> int:
    """How many models an origin trains: its real one, and those of its fit."""
    return 1 + settings.test.n_models + settings.n_search_models


def _replay(plan: Plan, timeline: Timeline, horizon: int) -> Backtest:
    arguments, windows = plan.settings.given, timeline.windows
    origins, obstacles = timeline.origins(plan.seed)
    doubts = accepted(hindsight.refusals(arguments, timeline, origins), plan.accept)

    advising = [k for k in origins if windows[k].advises]
    n_models = len(origins) + len(advising) * (_n_models_each(plan.settings) - 1)
    title = f"Training {n_models:,} models at {len(origins)} origins"
    training = {k: partial(plan.train_real_model, at.data, at.seed) for k, at in origins.items()}
    models, untrained = _run(training, f"{title}: the real ones", arguments.n_jobs)
    searches = {k: partial(plan.advise, origins[k], models[k]) for k in advising if k in models}
    found, unadvised = _run(searches, f"{title}: advising", arguments.n_jobs)
    advice = {k: given for k, given in found.items() if given is not None}
    replayed = Replayed(timeline, models, advice, {**obstacles, **untrained, **unadvised})
    table, checks = replayed.table(horizon)

    drift, notes = causes.diagnose(plan, replayed, table, checks)
    if any(len(model.data.X) < len(origins[k].data.X) for k, model in models.items()):
        notes.append("each origin validated on some rows of its window, and trained on the others")
    if arguments.transform not in [None, *(model.inputs.transform for model in models.values())]:
        notes.append("each origin fitted transform= again, on the rows of its window")
    everywhere = list(dict.fromkeys(doubt.as_accepted() for doubt in doubts))
    by_origin = {windows[k].origin: [*everywhere, *given.warnings] for k, given in advice.items()}
    warnings = {origin: texts for origin, texts in by_origin.items() if texts}
    return Backtest(table, replayed.certified_rows(), warnings, arguments.delta, drift, notes)


def _run(
    jobs: Mapping[int, Callable[[], R]], label: str, n_jobs: int | None
) -> tuple[dict[int, R], dict[int, Obstacle]]:
    """The results and the failures, by origin. If every origin fails, the first error is raised."""
    running = parallel_map(_attempt, jobs.values(), n_jobs, max_nbytes=None)
    answers = dict(zip(jobs, list(with_progress(running, label, len(jobs)))))
    errors = {k: answer for k, answer in answers.items() if isinstance(answer, Exception)}
    results = {k: answer for k, answer in answers.items() if not isinstance(answer, Exception)}
    if errors and not results:
        raise next(iter(errors.values()))
    return results, {k: _obstacle(error) for k, error in errors.items()}


def _obstacle(error: Exception) -> Obstacle:
    if isinstance(error, Refusal):
        return Obstacle(CheckStatus.REFUSED, str(error))
    return Obstacle(CheckStatus.FAILED, f"{type(error).__name__}: {error}")


def _attempt(job: Callable[[], R]) -> R | Exception:
    try:
        return job()
    except Exception as error:  # noqa: BLE001  If one window fails, the others must go on.
        return error
