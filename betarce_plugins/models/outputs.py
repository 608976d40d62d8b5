"""Finding out a model's task and what its output means, separately for each model."""

from __future__ import annotations

from typing import Sequence

import numpy as np
from sklearn.exceptions import NotFittedError

from .._types import Label, Model, ModelInput, Table
from ..features import Container, as_frame
from ..targets import Between
from .calling import model_output, safe_copy
from .libraries import library_of
from .pipelines import final_estimator
from .predictor import Predictor, could_be_probabilities, stated_classes

OUTPUTS = ("label", "probability", "logit", "value")
_N_FAR_ROWS = 120
_FAR_DISTANCES = (0.3, 3, 30)  # of a far row from a given one, relative to the size of its values
_UNCLEAR = (
    'These rows do not show what a model\'s numbers mean. Pass output="probability" or "logit".'
)


def read_deployed(
    model: Model, rows: ModelInput, y: np.ndarray | None, declared: str | None
) -> Predictor:
    """Learn the model's task from its answers on training rows."""
    try:
        output = model_output(model, rows)
    except NotFittedError as error:
        raise NotFittedError("The model is not fitted. Fit it before BetaRCE.fit.") from error
    except Exception as error:
        raise ValueError(
            f"The model cannot predict the rows of X ({type(error).__name__}: {error}). Pass a "
            "fitted model, and X with the columns and dtypes that it was fitted on."
        ) from error
    seen = [] if y is None else np.unique(y).tolist()
    known = stated_classes(model) or seen
    if declared not in (None, "label") and _surely_labels(model, output, known):
        raise ValueError(f'output="{declared}", but the model returns labels. Drop output=.')
    meaning = declared or stated_output(model) or _deployed_meaning(output, known)
    if meaning == "value" and output.size > len(output):
        raise ValueError("The regressor has several outputs. Pass a function that returns one.")
    classes = [] if meaning == "value" else _classes(model, output, meaning, seen)
    predictor = Predictor(model, classes, meaning)
    predictor.decision_of(output)  # raises if the output contradicts what was declared
    return predictor


def read_retrained(
    model: Model, rows: ModelInput, deployed: Predictor, declared: str | None
) -> Predictor:
    """Another model for the deployed model's task. `declared` says what its numbers mean."""
    output, stated = model_output(model, rows), stated_output(model)
    if deployed.output == "value":
        if stated_classes(model):
            raise ValueError("it is a classifier, but the deployed model is a regressor")
        meaning = "value"
    elif declared in (None, "label") or _surely_labels(model, output, deployed.classes):
        meaning = stated or _meaning(output, deployed.classes)
        if meaning == "value":
            raise ValueError("it is a regressor, but the deployed model is a classifier")
    else:
        meaning = str(declared)
        is_doubtful = meaning == "logit" and could_be_probabilities(output)
        if is_doubtful and not could_be_probabilities(model_output(deployed.model, rows)):
            raise ValueError(
                'output="logit", but its outputs look like probabilities. Drop output=, so that '
                "the meaning of each output is found separately"
            )
    predictor = Predictor(model, deployed.classes, meaning)
    predictor.decision_of(output)
    return predictor


def read_without_training_rows(
    model: Model,
    rows: Table,
    targets: Sequence[Label],
    needs_probabilities: bool,
    declared: str | None,
) -> Predictor:
    """Read a model from any rows. `targets` are the labels or intervals that it is asked about."""
    output, classes = model_output(model, rows), stated_classes(model)
    meaning = declared or stated_output(model)
    if meaning == "value" or (not classes and isinstance(targets[0], Between)):
        return Predictor(model, [], "value")
    if output.dtype.kind != "f":
        meaning = "label"
    meaning = meaning or _meaning_with_far_rows(model, rows, output, classes)
    if meaning == "label" and not classes:  # these rows need not show every class
        if needs_probabilities and hasattr(model, "predict_proba"):
            classes = _numbered_classes(np.asarray(model.predict_proba(safe_copy(rows))))
        classes = classes or list(dict.fromkeys([*output.ravel().tolist(), *targets]))
    return Predictor(model, classes or _numbered_classes(output), meaning)


def stated_output(model: Model) -> str | None:
    """What the model's library says that its output is."""
    last = final_estimator(model)
    return library_of(last).output(last)


def are_labels(output: np.ndarray, classes: Sequence[Label]) -> bool:
    """Floats are labels too, if there is one for each row and all are classes."""
    if output.dtype.kind != "f":
        return True
    if classes:
        return output.size == len(output) and set(np.unique(output).tolist()) <= set(classes)
    return output.ndim == 1 and are_whole(output)


def are_whole(output: np.ndarray) -> bool:
    return bool((output == np.round(output)).all())


def _surely_labels(model: Model, output: np.ndarray, classes: Sequence[Label]) -> bool:
    """Whole numbers might be counts or saturated probabilities, unless a classifier gives them."""
    scores_apart = hasattr(model, "predict") and hasattr(model, "predict_proba")
    is_classifier = scores_apart or hasattr(model, "decision_function")
    return output.dtype.kind not in "iuf" or (is_classifier and are_labels(output, classes))


def _meaning(output: np.ndarray, classes: Sequence[Label]) -> str:
    if are_labels(output, classes):
        return "label"
    return "probability" if could_be_probabilities(output) else "logit"


def _deployed_meaning(output: np.ndarray, known: Sequence[Label]) -> str:
    meaning = _meaning(output, known)
    if output.size > len(output) or output.dtype.kind != "f":
        return meaning
    if len(known) > 2 and not (meaning == "label" and are_whole(output)):
        return "value"  # one number cannot score three classes
    # A network gives a column of logits, but a flat array could also be a regressor's values.
    if meaning == "logit" and output.ndim == 1:
        raise ValueError(
            "The model returns numbers that are neither labels nor probabilities. Say what they "
            'are: output="logit", or output="value" for a regressor.'
        )
    return meaning


def _meaning_with_far_rows(
    model: Model, rows: Table, output: np.ndarray, classes: Sequence[Label]
) -> str:
    """A few rows cannot show what single numbers mean, so the model is asked about far ones too."""
    if are_labels(output, classes):
        return "label"
    several = output.size > len(output)
    if not several:
        try:
            output = np.concatenate([output, model_output(model, _far_from(rows))])
        except Exception as error:
            raise ValueError(_UNCLEAR) from error
        if are_whole(output):
            return "label"
    meaning = _meaning(output, classes)
    # Logits that cover half of the way from 0 to 1 would not stop at its ends.
    is_clear = output.ndim == 2 if meaning == "logit" else several or np.ptp(output) >= 0.5
    if not is_clear:
        raise ValueError(_UNCLEAR)
    return meaning


def _far_from(rows: Table) -> Table:
    rng = np.random.default_rng(0)
    far = as_frame(rows, "rows").iloc[np.arange(_N_FAR_ROWS) % len(rows)].reset_index(drop=True)
    reach = np.resize(_FAR_DISTANCES, _N_FAR_ROWS)
    for name in far.select_dtypes("number"):
        far[name] = far[name] + reach * (far[name].abs() + 1) * rng.normal(size=_N_FAR_ROWS)
    return Container.of(rows).wrap(far)


def _numbered_classes(scores: np.ndarray) -> list[Label]:
    return list(range(max(2, scores.size // len(scores))))


def _classes(model: Model, output: np.ndarray, meaning: str, seen: list[Label]) -> list[Label]:
    classes = stated_classes(model)
    if not classes and meaning == "label":
        classes = seen or np.unique(output).tolist()
    elif not classes:
        numbered = _numbered_classes(output)
        classes = seen if len(seen) == len(numbered) else numbered
    unknown = [label for label in seen if label not in classes]
    if unknown:
        raise ValueError(
            f"y has the labels {unknown[:5]}, but the model's classes are {classes}. Pass the "
            "labels that the model was fitted on."
        )
    if len(classes) < 2:
        raise ValueError(
            f"Only the class {classes} is known, from y or the model's answers, but advice needs "
            "at least two. Pass y with every class."
        )
    return classes
