"""Finding out a model's task, and what its output means. Each model is read on its own."""

from __future__ import annotations

from typing import Sequence

import numpy as np
from sklearn.exceptions import NotFittedError

from .._types import Label, Model, ModelInput
from .calling import own_output
from .libraries import library_of
from .pipelines import final_estimator
from .predictor import Predictor, could_be_probabilities, own_classes

OUTPUTS = ("label", "probability", "logit", "value")


def _first_output(model: Model, rows: ModelInput) -> np.ndarray:
    """The deployed model's output on training rows, or an error that says why there is none."""
    try:
        return own_output(model, rows)
    except NotFittedError as error:
        raise NotFittedError("The model is not fitted. Fit it before BetaRCE does.") from error
    except Exception as error:
        raise ValueError(
            f"The model cannot predict the rows of X ({type(error).__name__}: {error}). Pass a "
            "fitted model, and X with the columns and dtypes that it was fitted on."
        ) from error


def read_deployed(
    model: Model, rows: ModelInput, y: np.ndarray | None, declared: str | None
) -> Predictor:
    """Learn the model's task from its answers on training rows."""
    output = _first_output(model, rows)
    seen = [] if y is None else np.unique(y).tolist()
    known = own_classes(model) or seen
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
    output, stated = own_output(model, rows), stated_output(model)
    if deployed.output == "value":
        if own_classes(model):
            raise ValueError("it is a classifier, but the deployed model is a regressor")
        meaning = "value"
    elif declared in (None, "label") or _surely_labels(model, output, deployed.classes):
        meaning = stated or _meaning(output, deployed.classes)
        if meaning == "value":
            raise ValueError("it is a regressor, but the deployed model is a classifier")
    else:
        meaning = str(declared)
        if meaning == "logit" and could_be_probabilities(output) and _shows_logits(deployed, rows):
            raise ValueError(
                'output="logit", but its outputs look like probabilities. Drop output=, so that '
                "each model is read on its own"
            )
    predictor = Predictor(model, deployed.classes, meaning)
    predictor.decision_of(output)
    return predictor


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
    # A network ends in a column of logits. A flat list of such numbers could be anything.
    if meaning == "logit" and output.ndim == 1:
        raise ValueError(
            "The model returns numbers that are neither labels nor probabilities. Say what they "
            'are: output="logit", or output="value" for a regressor.'
        )
    return meaning


def _shows_logits(predictor: Predictor, rows: ModelInput) -> bool:
    return not could_be_probabilities(own_output(predictor.model, rows))


def _classes(model: Model, output: np.ndarray, meaning: str, seen: list[Label]) -> list[Label]:
    width = max(2, output.size // len(output))
    if own_classes(model):
        classes = own_classes(model)
    elif meaning == "label":
        classes = seen or np.unique(output).tolist()
    else:
        classes = seen if len(seen) == width else list(range(width))
    strangers = [label for label in seen if label not in classes]
    if strangers:
        raise ValueError(
            f"y has the labels {strangers[:5]}, but the model's classes are {classes}. Pass the "
            "labels that the model was fitted on."
        )
    if len(classes) < 2:
        raise ValueError(f"The model shows only the class {classes}. Pass y with every class.")
    return classes
