"""The post-processor that every adapter shares."""

from __future__ import annotations

import copy
import dataclasses
import os
from typing import Iterable, Mapping, NamedTuple, Sequence, Sized, cast

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from .._support import atomic_path, check_count, check_flag, check_share
from .._types import Column, Derived, Label, Model, Name, Table
from ..certification import MAX_MODELS
from ..diagnostics.refusals import OF_FIT, ModelsRepeat, Refusal, checked_accept, warn_of
from ..features import AnyConstraints, Constraints, Schema, Special, as_frame, as_names
from ..features.rule_wording import Rule, described
from ..features.words import Words
from ..models.bank import Role, draw_models
from ..models.fit_params import checked_fit_params
from ..models.inputs import Transform
from ..persistence import storage
from ..review import recount, tables
from ..targets import HasProbability, Target
from .batch import Batch
from .calls import Call
from .fitted import Fitted
from .fitting import Columns, Draws, train, usual_targets
from .grouping import grouped, with_groups_of_fit, with_stated_groups
from .options import MAX_OPTIONS
from .policy import words_of
from .result import Result
from .settings import (
    Arguments,
    RandomState,
    Settings,
    check_no_refit_is_needed,
    resolve_seed,
    snapshot,
    wanted_by,
)
from .succession import succeed
from .targeting import Thresholds, Wanted
from .training_data import TrainingData, model_space


class _Fit(NamedTuple):
    fitted: Fitted
    arguments: Arguments  # as they stood at `fit`


# Pickles name this class by its module, so it stays in this one.
@dataclasses.dataclass(eq=False, repr=False)
class BetaRCE(Arguments):
    """Move counterfactuals as little as possible until they hold on retrained models.

    Args:
        model: The deployed, fitted classifier or regressor. It is never refitted or changed.
        target: The class that people want, a set of them or a `Between`, where a call names none.
        constraints: What the advice may change, for the calls that pass none.
        policy: The target and the constraints together with the cut-off, labels and formats.
        changes: What retraining changes; all apply together. None is `[Turnover(1), Seed()]`,
            which stands for a table of all new rows.
        delta: The share of retrained models on which a counterfactual must hold.
        confidence: The confidence of that claim (the paper's alpha).
        guarantee: "holdout" bounds the chance that a person gets any false certificate by
            `1 - confidence`. "paper" tests each row on the models that it searched against,
            which is optimistic.
        n_models: How many models the test counts. None derives it from delta and confidence.
        n_search_models: How many further models guide the search under "holdout". None is 32.
        optimizer: "auto", "growing_spheres", "cma", or an object with `start(problem, rng)`.
        distance: "l1", "l2", "mad", "effort", or a function of two tables of paired rows.
        cost_from: Stay near the "base" counterfactual, or as near the "factual" as possible.
        budget: The most points that the optimizer may have scored for one row.
        trainer: `trainer(X, y, seed) -> model`, for models that scikit-learn cannot clone.
        models: Independent retrained models that you already have, instead of training any.
        transform: A fixed function that rows pass through before any model or the trainer.
        output: What the models return: "label", "probability", "logit", or "value" for a
            regressor. None finds out, for each model on its own.
        tolerance: How far from the advice a person may land: an amount for each named number, or
            a share of every number's training range. The certificate covers that miss. None is
            2% of each range without its long tail, and 0 asks for an exact landing.
        weights: For some features, a factor on their part of the distance.
        change_cost: The search's fee for each changed feature, in units of the distance. None is
            6% of a range; but 0 under "paper" and with a distance function.
        n_jobs: Workers for training and for the search, as in joblib.
        random_state: The same value gives the same result, for any `n_jobs`.

    Raises:
        ValueError: For a setting that is out of range, or that contradicts another.
        TypeError: For a model that cannot predict, or a setting of the wrong kind.

    Examples:
        >>> from sklearn.linear_model import RidgeClassifier
        >>> from betarce_plugins import BetaRCE, Constraints
        >>> from betarce_plugins.datasets import synthetic_loans
        >>> X, y = synthetic_loans()
        >>> model = RidgeClassifier().fit(X, y)
        >>> rce = BetaRCE(model, target=1, random_state=0).fit(X, y)
        >>> rejected = X[model.predict(X) == 0][:3]
        >>> result = rce.advise(rejected, constraints=Constraints(immutable=["age"]))
        >>> result.people()["answer"].tolist()
        ['certified', 'certified', 'certified']
        >>> set(model.predict(result.counterfactuals).tolist())
        {1}
    """

    def __post_init__(self) -> None:
        self._fit: _Fit | None = None
        self._refused: tuple[RandomState, Draws] | None = None
        Settings.of(self)

    def fit(
        self,
        X: Table,
        y: Column | None = None,
        *,
        categorical: Iterable[Name] = (),
        one_hot: Mapping[Name, Sequence[Name]] | None = None,
        sample_weight: Column | None = None,
        fit_params: Mapping[str, object] | None = None,
        carried: Iterable[Name] = (),
        groups: Name | Column = None,
        accept: Iterable[str] = (),
        special: Special = None,
        rules: bool = True,
    ) -> BetaRCE:
        """Learn the features from the model's training data, and train the models.

        Args:
            X: The training rows, as the model was fitted on them.
            y: Their labels; optional with `models=`, and for an outlier detector.
            categorical: Numeric columns that hold category codes.
            one_hot: For data that is already encoded: each feature's name and its 0/1 columns.
                Groups that the rows prove are found too, unless this is `{}`.
            sample_weight: The weights that the model was fitted with, if any.
            fit_params: The further arguments of the model's own `fit`, such as `eval_set`, or of
                the trainer. Those with an entry for each row are resampled with the rows.
            carried: Columns that pass through untouched. Those that the model never reads, dates
                and free text need not be named.
            groups: A column's name, or a value for each row. Rows that share it, such as the
                months of one customer, are resampled together. None takes an ID that repeats.
            accept: The names of refusals to go on in spite of, such as "mismatch". Every result
                then says so. Right after a refusal, this trains no model again.
            special: For some numbers, the values that are no amounts, such as -7 for "no record".
                Advice never enters or leaves one. Those of the other columns are found where they
                are plain to see, unless this is `{}`.
            rules: Whether to learn what every training row obeys, as `rules_`.

        Returns:
            This object, fitted.

        Raises:
            Refusal: If the retrained models would not be like your own.
            ValueError: If the data does not fit the model, or the model space does not vary.
            RuntimeError: If a retraining fails. Leaving it out would bias the sample.

        Warns:
            ModelMismatchWarning: For a mismatch that you accepted.
        """
        settings, accept = Settings.of(self), checked_accept(accept, OF_FIT)
        if accept and self._refused is not None and self._refused[0] is self.random_state:
            draws = self._refused[1]
        else:
            draws = Draws(resolve_seed(self.random_state))
        data = TrainingData(X, y, sample_weight, checked_fit_params(fit_params))
        data = with_stated_groups(data, groups, self)
        columns = Columns(
            as_names(categorical), one_hot, as_names(carried), special, check_flag("rules", rules)
        )
        data, _, schema = grouped(self, data, columns)
        try:
            fitted = train(settings, schema, data, draws, accept, columns)
        except Refusal:
            self._refused = self.random_state, draws
            raise
        self._cut(fitted)
        warn_of(fitted.doubts)
        self._fit, self._refused = _Fit(fitted, snapshot(self)), None
        return self

    @property
    def is_fitted(self) -> bool:
        """Whether `fit` has run."""
        return self._fit is not None

    @property
    def classes_(self) -> list[Label]:
        """The deployed model's classes, in its own order. A regressor has none."""
        return list(self._fitted().deployed.predictor.classes)

    @property
    def schema_(self) -> Schema:
        """The features that `fit` found. `schema_.describe()` shows them."""
        return self._fitted().deployed.schema

    @property
    def rules_(self) -> list[Rule]:
        """What every training row obeys, and all advice too. Each has a `sentence`."""
        return described(self.schema_.in_words(self._words()))

    @property
    def cutoff_(self) -> dict[Label, float] | None:
        """The deployed model's under the policy: a class, and the probability from which it is
        predicted. None if the policy has no threshold, or does not say for which class.
        """
        fitted, threshold = self._fitted(), getattr(self.policy, "threshold", None)
        if isinstance(threshold, Mapping):
            return dict(threshold)
        if threshold is None or self.target_ is None:
            return None
        described = self._cut(fitted)[0].describe(fitted.deployed.predictor)
        return {described["target"]: cast(float, described["threshold"])}

    @property
    def seed_(self) -> int:
        """The number that `fit` made of `random_state`. An adapter seeds its host with it."""
        return self._fitted().bank.seed

    def advise(
        self,
        people: Table,
        target: Label | Column = None,
        constraints: AnyConstraints = None,
        *,
        n_options: int = 3,
        threshold: Thresholds = None,
    ) -> Result:
        """Give everybody an answer: a choice of options, a best effort, or what is in the way.

        One guarantee covers all of a person's options, and their best effort.

        Args:
            people: Their own rows, from which the cost is measured.
            target: As in `robustify`.
            constraints: As in `robustify`. They must have `changeable` or `immutable`.
            n_options: The most options for a person, up to 20. Each rests on another feature.
            threshold: As in `robustify`.

        Returns:
            The options, each person's cheapest first. Its `people()` has everybody's answer.

        Raises:
            NotFittedError: Before `fit`.
            ValueError: If the constraints do not say what can change, or as in `robustify`.
        """
        n_options = check_count("n_options", n_options, maximum=MAX_OPTIONS)
        everybody = range(len(as_frame(people, "people")))
        call = self._call(people, people, target, threshold, constraints)
        return Result(call.as_options_of(everybody).advise(n_options))

    def robustify(
        self,
        counterfactuals: Table,
        factuals: Table | None = None,
        target: Label | Column = None,
        constraints: AnyConstraints = None,
        *,
        threshold: Thresholds = None,
        options_of: Column | None = None,
    ) -> Result:
        """Move each counterfactual to a nearby point that is valid, allowed and certified.

        Args:
            counterfactuals: A pandas or polars DataFrame, or an array, of base counterfactuals.
            factuals: The rows that they explain, paired by position. Rows with the same factual
                are one person's, and one guarantee covers them together.
            target: A label, a set of labels of which any will do, or a `Between` for a regressor;
                or a list with one for each row. None is this object's. It is never guessed.
            constraints: What the advice may change: one `Constraints`, a list with one for each
                row, or a function from a factual, as a Series, to its own. None is this object's.
            threshold: As in `Policy`, or one for each row. None is the policy's. It takes the
                place of the models' `predict`.
            options_of: For each row, whose it is. A person's rows then become distinct options, as
                in `advise`, each started from its base; or, if that is all NaN, from the factual.

        Returns:
            The certified rows, and a report on every row. One that fails gets a status, not an
            error.

        Raises:
            NotFittedError: Before `fit`.
            ValueError: If the columns, the target or the constraints do not fit the training data,
                or the model has changed since `fit`.
        """
        call = self._call(counterfactuals, factuals, target, threshold, constraints)
        return Result((call if options_of is None else call.as_options_of(options_of)).robustify())

    def verify(
        self,
        rows: Table,
        target: Label | Column = None,
        *,
        threshold: Thresholds = None,
        derived: Derived | None = None,
        factuals: Table | None = None,
        constraints: AnyConstraints = None,
    ) -> pd.DataFrame:
        """How fragile is each of these rows, as it stands? Nothing is searched or moved.

        Choosing or editing rows by this report voids the guarantee for them. `realistic` guides a
        search, so a row is not judged by it here.

        Args:
            rows: Counterfactuals.
            target: As in `robustify`.
            threshold: As in `robustify`.
            derived: As in `Constraints`, so that those features follow the landing points. It is
                short for `constraints=Constraints(derived=...)`.
            factuals: As in `robustify`. Without them, each row counts as a person of its own.
            constraints: As in `robustify`. A row that breaks them is not certified.

        Returns:
            A table like `Result.report`.

        Raises:
            NotFittedError: Before `fit`.
            ValueError: If the columns or the target do not fit the training data.
        """
        if derived is not None:
            if constraints is not None:
                raise ValueError(
                    "Pass either derived= or constraints=Constraints(derived=...), not both."
                )
            constraints = Constraints(derived=derived)
        return tables.report(self._call(rows, factuals, target, threshold, constraints).verify())

    def screen(self, rows: Table) -> pd.DataFrame:
        """Ask the deployed model alone, so choosing rows by this table keeps the guarantee.

        Args:
            rows: Any rows with the training columns.

        Returns:
            For each row its `prediction`, under the policy's threshold if there is one; or the
            `status` and `detail` of why it has none.

        Raises:
            NotFittedError: Before `fit`.
        """
        deployed = self._fitted().deployed
        deployed.check_unchanged()
        batch = Batch(deployed, rows, words=self._words())
        decisions, read = batch.base_decisions.copy(), np.array(batch.served, dtype=int)
        for label, cutoff in (self.cutoff_ or {}).items():
            rule = cast(HasProbability, Wanted(label, cutoff).for_rows(1, self.classes_)[0])
            decisions[read] = deployed.decide_at(rule, batch.bases[read], batch.people[read])
        return tables.predictions(batch, decisions, self.classes_)

    def tradeoff(
        self,
        counterfactuals: Table,
        factuals: Table | None = None,
        target: Label | Column = None,
        constraints: AnyConstraints = None,
        *,
        deltas: Sequence[float] | None = None,
        threshold: Thresholds = None,
    ) -> pd.DataFrame:
        """Estimate what robustness costs at several deltas.

        No voting model is asked, so you may choose delta by the table and certify with this fit.

        Args:
            counterfactuals: As in `robustify`.
            factuals: As in `robustify`.
            target: As in `robustify`.
            constraints: As in `robustify`.
            deltas: None is 0.6, 0.7, 0.8, 0.9, 0.95 and this object's own, as far as the models
                reach. A higher one is estimated for a new fit with more models.
            threshold: As in `robustify`.

        Returns:
            For each delta, the share that would be certified and the mean costs.

        Raises:
            NotFittedError: Before `fit`.
            ValueError: As in `robustify`.
        """
        call = self._call(counterfactuals, factuals, target, threshold, constraints)
        test = call.settings.test
        if deltas is None:
            reach = test.lower_bound(test.n_models)
            deltas = sorted(d for d in {0.6, 0.7, 0.8, 0.9, 0.95, test.delta} if d <= reach)
        deltas, lines = [check_share("delta", delta) for delta in deltas], []
        for settings in list(map(call.settings.at_delta, deltas)):  # all are checked first
            answer = dataclasses.replace(call, settings=settings).estimate()
            measures = {"certified": answer.is_certified, **tables.costs(answer)}
            lines.append(pd.DataFrame(measures, dtype=float).mean())
        return pd.DataFrame(lines, index=pd.Index(deltas, name="delta"))

    def sample_models(
        self,
        X: Table,
        y: Column | None,
        n_models: int,
        random_state: RandomState = None,
        *,
        sample_weight: Column | None = None,
        fit_params: Mapping[str, object] | None = None,
        groups: Name | Column = None,
    ) -> list[Model]:
        """Train fresh models from the same space, to measure robustness on.

        They come from a stream of their own, so they are never the search's or the test's.

        Args:
            X: The training rows, which a saved fit does not keep.
            y: Their labels.
            n_models: How many to train.
            random_state: The same value gives the same models.
            sample_weight: None is that of `fit`.
            fit_params: None is those of `fit`.
            groups: None is those of `fit`.

        Returns:
            The fitted models.

        Raises:
            NotFittedError: Before `fit`.
            ValueError: With `models=`, which gives no space to draw from; or if the weights, groups
                or `fit_params` of `fit` are not at hand for these rows.
        """
        arguments, fitted = self._settings().given, self._fitted()
        n_models, given = (
            check_count("n_models", n_models, maximum=MAX_MODELS),
            fitted.fit_arguments,
        )
        if self.models is not None:
            raise ValueError(
                "This BetaRCE was given models=, so it does not know how to train more. To measure "
                "robustness, keep some of your models out of models=."
            )
        data = with_groups_of_fit(TrainingData(X, y, None, {}), groups, arguments, fitted)
        data = data._replace(
            sample_weight=given.weights_for(data.X) if sample_weight is None else sample_weight,
            fit_params=checked_fit_params(
                given.fit_params_for(data.X) if fit_params is None else fit_params
            ),
        )
        if fitted.first_model is not None:
            arguments = dataclasses.replace(arguments, model=fitted.first_model)
        space = model_space(arguments, fitted.deployed.inputs, data, bool(self.classes_))
        space = dataclasses.replace(space, avoids_copies="avoids_copies" in fitted.provenance.space)
        seed = resolve_seed(random_state)
        return draw_models(space, Role.EVALUATION, n_models, seed, arguments.n_jobs)

    def with_model(self, model: Model, *, accept: Iterable[str] = ()) -> BetaRCE:
        """A post-processor for the next deployed model, on the same sampled models.

        Nothing is trained, and this object stays as it is. The advice is then valid for `model`,
        and certified for the space of the first fit: its data, its recipe and its changes.

        Args:
            model: The newly deployed model, fitted.
            accept: `["mismatch"]` goes on in spite of that refusal. Every result then says so.

        Returns:
            A new, fitted `BetaRCE`.

        Raises:
            NotFittedError: Before `fit`.
            Refusal: If `model` is unlike the sampled models.
            ValueError: If `model` is one of the sampled models, or takes other rows or classes.

        Warns:
            ModelMismatchWarning: For a mismatch that you accepted.
        """
        self._settings()
        fitted, found = succeed(self._fitted(), model, checked_accept(accept, OF_FIT))
        self._cut(fitted)
        warn_of(found)
        return self._restored(dataclasses.replace(snapshot(self), model=model), fitted)

    def with_params(self, **settings: object) -> BetaRCE:
        """A post-processor with other settings, on the same fit. This one stays as it is.

        Args:
            **settings: As in `set_params`.

        Returns:
            The new post-processor.
        """
        return copy.copy(self).set_params(**settings)

    def check(self, evidence: Mapping[str, object], *, derived: Derived | None = None) -> None:
        """Recount the votes in the evidence of this fit, or of a saved copy of it.

        Args:
            evidence: What `Result.evidence` gave.
            derived: A record holds no functions. If it has derived features that this object's
                `constraints` lack, pass those again.

        Raises:
            ValueError: Naming what differs: the model, the data, the space, the claim or a row.
        """
        if derived is None and isinstance(self.constraints_, Constraints):
            derived = self.constraints_.derived
        recount.check(self._fitted(), self._settings(), evidence, derived)

    def check_same_model(self, model: Model, transform: Transform | None = None) -> None:
        """Check that a model decides as the deployed one does.

        An adapter calls this, since a stale post-processor would judge validity by the wrong model.

        Args:
            model: It gets frames with the training columns.
            transform: A function that those pass through first.

        Raises:
            NotFittedError: Before `fit`.
            ValueError: If it decides otherwise.
        """
        fitted = self._fitted()
        if not fitted.deployed.decides_like(model, transform, fitted.search_models.training_rows):
            raise ValueError(
                "rce= was fitted for a model that predicts differently from this one. After a "
                "retraining, fit a new BetaRCE, or call its with_model."
            )

    def fast_paths(self) -> pd.DataFrame:
        """Which fast paths this fit uses, and why any was dropped.

        A row gives a `use`, how many models it is about, whether they are `fast`, and the `path`
        that they take or the `reason` why they run their own methods.
        """
        return self._fitted().fast_paths()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Store the fitted post-processor in one file, with its policy, target and constraints.

        Args:
            path: The file. It is written atomically, and only its owner may read it.

        Raises:
            NotFittedError: Before `fit`.
            ValueError: If `constraints` is a list, which belongs to the rows of one call.
            OSError: If the file cannot be written.
        """
        self._settings()
        if isinstance(self.constraints, Sized):
            raise ValueError(
                "Cannot save a list of constraints, since it would be applied to other people by "
                "position. Set constraints to one Constraints object, or a function of the person."
            )
        self._words()
        self._cut(self._fitted())
        with atomic_path(path, private=True) as scratch, scratch.open("wb") as file:
            storage.write(file, snapshot(self), self._fitted())

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, accept: Iterable[str] = (), X: Table | None = None
    ) -> BetaRCE:
        """Restore a saved post-processor. This runs the pickled models' code: trust the file.

        Args:
            path: A file from `save`, of this or any earlier version. It keeps the settings and
                the defaults under which it was fitted.
            accept: `["copies"]` lets a file of 0.1.0 certify though many of its models repeat.
            X: The rows that `fit` was given, which no file holds. A `TopShare` needs them for a
                model or a share that the fit had not met when it was saved.

        Returns:
            The fitted post-processor.

        Raises:
            ValueError: If the file is damaged or too new, or its models no longer predict as
                recorded; or if `X` holds other rows.
        """
        return cls._restored(*storage.read(path, checked_accept(accept, [ModelsRepeat.name]), X))

    def __sklearn_clone__(self) -> BetaRCE:
        """Unfitted, but for the same model: a clone of that would have forgotten its training."""
        return self._restored(snapshot(self), None)

    def __getstate__(self) -> tuple[int, bool, bytes]:
        """A pickle holds a saved file, so that later releases can open it."""
        if self.is_fitted:
            self._settings()
            self._cut(self._fitted())
        return storage.as_bytes(snapshot(self), fit_of(self))

    def __setstate__(self, state: tuple[int, bool, bytes]) -> None:
        vars(self).update(vars(self._restored(*storage.from_bytes(*state))))

    def __copy__(self) -> BetaRCE:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, object]) -> BetaRCE:
        twin = memo[id(self)] = copy.copy(self)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    @classmethod
    def _restored(cls, arguments: Arguments, fitted: Fitted | None) -> BetaRCE:
        rce = cls(**vars(arguments))
        rce._fit = None if fitted is None else _Fit(fitted, snapshot(arguments))
        return rce

    def _call(
        self,
        rows: Table,
        factuals: Table | None,
        target: Label | Column,
        threshold: Thresholds,
        constraints: AnyConstraints,
    ) -> Call:
        fitted, settings = self._fitted(), self._settings()
        constraints = self.constraints_ if constraints is None else constraints
        wanted = wanted_by(self, target, threshold)
        return Call(fitted, settings, rows, factuals, wanted, constraints)

    def _cut(self, fitted: Fitted) -> list[Target]:
        """The targets of the settings, for which every model then has its cut-off."""
        targets = usual_targets(self, fitted.deployed.predictor.classes)
        fitted.cut(targets)
        for target in targets[:1]:  # now, and not while the first applicant waits
            fitted.search_models.safety(target.question)
        return targets

    def _words(self) -> Words:
        deployed = self._fitted().deployed
        return words_of(self.policy, deployed.schema, deployed.predictor.classes)

    def _last_fit(self) -> _Fit:
        if self._fit is None:
            raise NotFittedError("This BetaRCE is not fitted. Call fit(X_train, y_train) first.")
        return self._fit

    def _fitted(self) -> Fitted:
        return self._last_fit().fitted

    def _settings(self) -> Settings:
        """The current settings. Those that need no new models may change after `fit`."""
        fitted, at_fit = self._last_fit()
        check_no_refit_is_needed(self, at_fit)
        if fitted.refusal is not None:
            raise fitted.refusal
        fitted.check_unchanged()
        return Settings.of(self, n_fitted=len(fitted.voters))


def fit_of(rce: BetaRCE) -> Fitted | None:
    return rce._fitted() if rce.is_fitted else None  # noqa: SLF001
