"""The backtest: train at every origin, advise, and judge the advice on the later models."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Callable, Iterable, Mapping, Sequence, TypeVar

import numpy as np

from .._process import global_seeds, parallel_map, with_progress
from .._support import check_count, check_same_order, check_share
from .._types import ArrayLike, Label, Name, Setting, Table
from ..diagnostics.refusals import (
    OF_FIT,
    Hindsight,
    Mismatch,
    Refusal,
    accepted,
    checked_accept,
)
from ..features import (
    AnyConstraints,
    Constraints,
    People,
    as_names,
    check_constraints,
    for_each_row,
)
from ..models.cloning import lost_training
from ..models.fit_params import checked_fit_params
from ..postprocessor.estimator import BetaRCE, fit_of
from ..postprocessor.fitting import Columns
from ..postprocessor.grouping import grouped, with_groups_of_fit
from ..postprocessor.settings import Settings, resolve_changes, resolve_seed
from ..postprocessor.targeting import Wanted
from ..postprocessor.training_data import TrainingData
from . import causes, hindsight
from .history import Backtest
from .judging import Obstacle, all_advice, tabulate
from .origin import Bases, Origin, Plan
from .spans import Span
from .timeline import FitParamsOf, Timeline, split_off_time
from .windows import Spans, Window, cut, gives_advice, is_stale

R = TypeVar("R")


def backtest(
    rce: BetaRCE,
    X: Table,
    y: ArrayLike,
    *,
    target: Label = None,
    step: Span,
    window: Span | None = None,
    horizon: int = 4,
    time: ArrayLike = None,
    start: Span | None = None,
    delay: Span = 0,
    threshold: float | None = None,
    constraints: AnyConstraints = None,
    bases: Bases | None = None,
    n_people: int = 50,
    categorical: Iterable[Name] | None = None,
    one_hot: Mapping[Name, Sequence[Name]] | None = None,
    carried: Iterable[Name] | None = None,
    sample_weight: ArrayLike = None,
    fit_params: Mapping[str, Setting] | FitParamsOf | None = None,
    groups: ArrayLike = None,
    accept: Iterable[str] | None = None,
) -> Backtest:
    """Would certified advice have survived the retrainings of your own past?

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
        threshold: The probability that the target class must reach.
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
            window. A fixed `eval_set` gives way to the latest fifth of each window.
        groups: As in `BetaRCE.fit`, for the rows of `X`.
        accept: As in `BetaRCE.fit`, and "hindsight". A fitted `rce` gives the default. An origin
            whose fit is refused gives no advice, and has the status "refused".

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
            f"Pass a BetaRCE, such as BetaRCE(model); got {type(rce).__name__}. A RobustDice has "
            "a backtest method of its own."
        )
    settings, fitted = Settings.of(rce), fit_of(rce)
    arguments = settings.given
    target = arguments.target if target is None else target
    constraints = arguments.constraints if constraints is None else constraints
    if target is None:
        raise ValueError("Say which label people want: pass target= here, or once to BetaRCE.")
    horizon, n_people = check_count("horizon", horizon), check_count("n_people", n_people)
    if threshold is not None:
        threshold = check_share("threshold", threshold)
    if not (bases is None or callable(bases)):
        raise TypeError("bases must be a function bases(model, X, y, people).")
    fit_params_of, fixed = (fit_params, {}) if callable(fit_params) else (None, fit_params)
    # First, since times that are paired wrongly may also look unsorted.
    check_same_order({"X": X, "y": y, "time": time})
    X, times = split_off_time(arguments, X, time)
    data = TrainingData(X, y, sample_weight, {})
    data = with_groups_of_fit(data, groups, arguments, fitted)
    X = data.X
    if fitted is not None:
        given, schema = fitted.fit_arguments, fitted.deployed.schema
        if given.weighted and sample_weight is None:
            raise ValueError("rce was fitted with sample_weight. Pass one for each row of X.")
        fixed = given.fit_params_for(X) if fixed is None else fixed
        categorical = schema.category_names if categorical is None else categorical
        one_hot = schema.one_hot_groups if one_hot is None else one_hot
        carried = schema.carried if carried is None else carried
        accept = {own.name for own in fitted.doubts} & {*OF_FIT} if accept is None else accept
    data = data._replace(fit_params=checked_fit_params(fixed))
    data.check_order()
    hindsight.check_replayable(arguments, data)
    windows = cut(len(X), times, Spans(step, window, start, delay), _n_models_each(settings))
    if not (constraints is None or callable(constraints) or isinstance(constraints, Constraints)):
        raise TypeError("A backtest chooses its people, so pass a Constraints or a function.")
    columns = Columns(as_names(categorical), one_hot, as_names(carried))
    data, columns, schema = grouped(arguments, data, columns)
    settings.check_names(schema)
    check_constraints(constraints, schema)
    timeline = Timeline.of(data, windows[-1].end, target, fit_params_of)
    People.of(schema, for_each_row(constraints, schema.align(X)[:1]))

    wanted, one_worker = (
        Wanted(target, threshold),
        replace(settings, given=replace(arguments, n_jobs=None)),
    )
    accept = checked_accept(accept or (), [*OF_FIT, Hindsight.name])
    is_fixed = fit_params_of is None
    plan = Plan(
        arguments, one_worker, columns, wanted, constraints, bases, n_people, accept, is_fixed
    )
    with global_seeds():  # so that none of several threads restores them under another
        return _replay(plan, timeline, windows, horizon, arguments.n_jobs)


def _n_models_each(settings: Settings) -> int:
    """An origin's own model, and those of its fit."""
    counts = settings.guarantee.counts(settings.test.n_models, settings.n_search_models)
    return 1 + sum(counts.values())


def _replay(
    plan: Plan, timeline: Timeline, windows: Sequence[Window], horizon: int, n_jobs: int | None
) -> Backtest:
    seed, delta = resolve_seed(plan.arguments.random_state), plan.settings.test.delta
    doubts = accepted(hindsight.of_recipe(plan.arguments), plan.accept)
    origins, obstacles = _origins(timeline, windows, seed)
    given_at = {windows[k].end: origin.data.fit_params for k, origin in origins.items()}
    doubts += accepted(hindsight.of_warm_starts(given_at.values()), plan.accept)
    if plan.arguments.trainer is None:
        lost = lost_training(plan.arguments.model, next(iter(given_at.values()), {}))
        doubts += accepted((Mismatch(cause) for cause in lost), plan.accept)
    if not plan.has_fixed_fit_params:
        doubts += accepted(hindsight.of_validation_rows(timeline.frame, given_at), plan.accept)

    advising = [k for k in origins if gives_advice(windows, k)]
    n_models = len(origins) + len(advising) * (_n_models_each(plan.settings) - 1)
    title = f"Training {n_models:,} models at {len(origins)} origins"
    jobs: dict[int, tuple[Setting, ...]] = {k: (origin,) for k, origin in origins.items()}
    models, failures = _at_each(f"{title}: the real ones", plan.train_real_model, jobs, n_jobs)
    jobs = {k: (origins[k], models[k]) for k in advising if k in models}
    advice, unadvised = _at_each(f"{title}: advising", plan.advise, jobs, n_jobs)
    obstacles.update({**failures, **unadvised})
    table, checks = tabulate(plan.wanted, timeline, windows, horizon, models, advice, obstacles)

    notes, drift = [], None
    if causes.needs_a_cause(table, delta):
        found = causes.compare_with_shuffles(plan, timeline, windows, models, checks, seed, n_jobs)
        changes, share = resolve_changes(plan.arguments.changes), causes.new_share(windows, checks)
        notes += causes.explain(table, delta, found, changes, share)
        drift = None if found is None else found.is_drift
    if any(len(model.data.X) < len(origins[k].data.X) for k, model in models.items()):
        notes.append("each origin validated on rows of its own window, and trained on the others")
    if plan.arguments.transform not in [None, *(own.inputs.transform for own in models.values())]:
        notes.append("each origin fitted transform= again, on its own window")
    everywhere = list(dict.fromkeys(own.as_accepted() for own in doubts))
    warned = {
        windows[k].origin: [*everywhere, *given.warnings]
        for k, given in advice.items()
        if given is not None and (everywhere or given.warnings)
    }
    return Backtest(table, all_advice(timeline.frame, windows, advice), warned, delta, drift, notes)


def _origins(
    timeline: Timeline, windows: Sequence[Window], seed: int
) -> tuple[dict[int, Origin], dict[int, Obstacle]]:
    """Those that need a model, and why others can have none; by their position."""
    origins, obstacles, frame, last_advised = {}, {}, timeline.frame, 0
    for k, window in enumerate(windows):
        obstacle = timeline.obstacle(window)
        advises = gives_advice(windows, k)
        if obstacle is not None:
            obstacles[k] = Obstacle(*obstacle)
        elif advises or not is_stale(windows, k):
            # By the window alone, so that a longer history leaves the earlier advice as it was.
            own_seed = np.random.SeedSequence([seed, window.start, window.end]).generate_state(1)
            rows, n_new = frame.iloc[window.start : window.now], window.now - last_advised
            origins[k] = Origin(timeline.within(window), rows, n_new, int(own_seed[0]))
        last_advised = window.now if advises else last_advised
    return origins, obstacles


def _at_each(
    label: str, work: Callable[..., R], jobs: Mapping[int, tuple[Setting, ...]], n_jobs: int | None
) -> tuple[dict[int, R], dict[int, Obstacle]]:
    """The results and the failures, by origin. What fails at every origin is raised."""
    answers = parallel_map(partial(_attempt, work), jobs.values(), n_jobs, max_nbytes=None)
    results, errors = {}, {}
    for k, answer in zip(jobs, list(with_progress(answers, label, len(jobs)))):
        if isinstance(answer, Exception):
            errors[k] = answer
        else:
            results[k] = answer
    if errors and not results:
        raise next(iter(errors.values()))
    return results, {k: _obstacle(error) for k, error in errors.items()}


def _obstacle(error: Exception) -> Obstacle:
    if isinstance(error, Refusal):
        return Obstacle("refused", str(error))
    return Obstacle("failed", f"{type(error).__name__}: {error}")


def _attempt(work: Callable[..., R], arguments: tuple[Setting, ...]) -> R | Exception:
    try:
        return work(*arguments)
    except Exception as error:  # noqa: BLE001  One odd window must not cost all the others.
        return error
