"""The backtest: train at every origin, advise, and judge the advice on the later models."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Callable, Iterable, Mapping, Sequence, TypeVar

import numpy as np

from ..._process import global_seeds, parallel_map, with_progress
from ..._support import check_count, check_share
from ..._types import ArrayLike, Label, Name, Setting, Table
from ...features import (
    AnyConstraints,
    Constraints,
    People,
    as_names,
    check_constraints,
    for_each_row,
)
from ...models.fit_params import checked_fit_params
from ..estimator import BetaRCE, recipe_of
from ..fitting import Columns, learn_schema
from ..refusals import OF_FIT, Refusal, checked_accept
from ..settings import resolve_seed, resolve_settings
from ..targeting import Wanted
from ..training_data import TrainingData
from .history import Backtest
from .judging import Obstacle, tabulate
from .origin import Bases, Origin, Plan
from .timeline import Timeline, check_no_hindsight, split_off_time
from .windows import Span, Window, cut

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
    threshold: float | None = None,
    constraints: AnyConstraints = None,
    bases: Bases | None = None,
    n_people: int = 50,
    categorical: Iterable[Name] | None = None,
    one_hot: Mapping[Name, Sequence[Name]] | None = None,
    carried: Iterable[Name] | None = None,
    sample_weight: ArrayLike = None,
    fit_params: Mapping[str, Setting] | None = None,
    accept: Iterable[str] | None = None,
) -> Backtest:
    """Would certified advice have survived the retrainings of your own past?

    An origin is the end of a training window. At each, the recipe is trained on the window, and
    people in it whom that model rejects get advice. The models of the following origins judge it.

    Args:
        rce: Gives the recipe and the settings. Neither it nor its model need be fitted.
        X: The rows, in time order.
        y: Their labels.
        target: The label that people want, or a `Between` for a regressor. None is `rce`'s.
        step: From one origin to the next: a number of rows, or with `time` an offset like "30D".
        window: How far back a model's training rows reach, likewise. None keeps them all.
        horizon: At how many following origins the advice is checked.
        time: Each row's time, or the name of the column of `X` that holds it.
        start: How far into the data the first origin lies. None is one window, or else one step.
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
        fit_params: As in `BetaRCE.fit`, but without a fixed validation set.
        accept: As in `BetaRCE.fit`. A fitted `rce` gives the default. An origin whose fit is
            refused gives no advice, and has the status "refused".

    Returns:
        How the advice fared, by origin and horizon.

    Raises:
        ValueError: If later rows could reach an origin's advice, or there are under two origins.

    Examples:
        >>> from sklearn.linear_model import RidgeClassifier
        >>> from betarce_plugins import BetaRCE, backtest
        >>> from betarce_plugins.datasets import synthetic_loans
        >>> rce = BetaRCE(RidgeClassifier(), delta=0.7, random_state=0)
        >>> history = backtest(rce, *synthetic_loans(1200), target=1, window=400, step=400)
        >>> history.table[["origin", "horizon"]].to_numpy().tolist()
        [[400, 1], [400, 2], [800, 1]]
    """
    arguments, fitted = recipe_of(rce)
    settings = resolve_settings(arguments)
    target = arguments.target if target is None else target
    constraints = arguments.constraints if constraints is None else constraints
    if target is None:
        raise ValueError("Say which label people want: pass target= here, or once to BetaRCE.")
    horizon, n_people = check_count("horizon", horizon), check_count("n_people", n_people)
    if threshold is not None:
        check_share("threshold", threshold)
    if not (bases is None or callable(bases)):
        raise TypeError("bases must be a function bases(model, X, y, people).")
    X, times = split_off_time(arguments, X, time)
    if fitted is not None:
        given, schema = fitted.fit_arguments, fitted.deployed.schema
        if given.weighted and sample_weight is None:
            raise ValueError("rce was fitted with sample_weight. Pass one for each row of X.")
        fit_params = given.fit_params_for(X) if fit_params is None else fit_params
        categorical = schema.category_names if categorical is None else categorical
        one_hot = schema.one_hot_groups if one_hot is None else one_hot
        carried = schema.carried if carried is None else carried
        accept = {own.name for own in fitted.doubts} & {*OF_FIT} if accept is None else accept
    data = TrainingData(X, y, sample_weight, checked_fit_params(fit_params))
    check_no_hindsight(arguments, data)
    timeline = Timeline.of(data, target)
    windows = cut(len(X), times, window, step, start)
    if not (constraints is None or callable(constraints) or isinstance(constraints, Constraints)):
        raise TypeError("A backtest chooses its people, so pass a Constraints or a function.")
    columns = Columns(as_names(categorical), one_hot, as_names(carried))
    schema = learn_schema(arguments, X, columns)
    settings.check_names(schema)
    check_constraints(constraints, schema)
    People.of(schema, for_each_row(constraints, schema.align(X)[:1]))

    wanted, one_worker = Wanted(target, threshold), replace(settings, n_jobs=None)
    accept = checked_accept(accept or (), OF_FIT)
    plan = Plan(arguments, one_worker, columns, wanted, constraints, bases, n_people, accept)
    with global_seeds():  # so that none of several threads restores them under another
        return _replay(plan, timeline, windows, horizon, settings.n_jobs)


def _replay(
    plan: Plan, timeline: Timeline, windows: Sequence[Window], horizon: int, n_jobs: int | None
) -> Backtest:
    seed = resolve_seed(plan.arguments.random_state)
    origins, obstacles = {}, {}
    for k, window in enumerate(windows):
        obstacle = timeline.obstacle(window)
        if obstacle is None:
            n_new = window.end - (windows[k - 1].end if k else 0)
            # By the window alone, so that a longer history leaves the earlier advice as it was.
            own_seed = np.random.SeedSequence([seed, window.start, window.end]).generate_state(1)
            origins[k] = Origin(timeline.within(window), n_new, int(own_seed[0]))
        else:
            obstacles[k] = Obstacle(*obstacle)

    jobs: dict[int, tuple[Setting, ...]] = {k: (origin,) for k, origin in origins.items()}
    models, failures = _at_each("Training each origin's model", plan.train_real_model, jobs, n_jobs)
    jobs = {k: (origins[k], model) for k, model in models.items() if k < len(windows) - 1}
    advice, unadvised = _at_each("Advising at each origin", plan.advise, jobs, n_jobs)
    obstacles.update({**failures, **unadvised})
    return tabulate(plan, timeline, windows, horizon, models, advice, obstacles)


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
