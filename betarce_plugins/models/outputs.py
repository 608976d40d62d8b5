"""Finding out a model's classes, and what its output means. Each model is read on its own."""

from __future__ import annotations

from typing import Sequence

import numpy as np
from sklearn.exceptions import NotFittedError

from .._types import Label, Model, ModelInput
from .calling import own_copy, own_output
from .predictor import Predictor, could_be_probabilities

OUTPUTS = ("label", "probability", "logit")


def read_deployed(
    model: Model, rows: ModelInput, y: np.ndarray | None, declared: str | None
) -> Predictor:
    """Learn the model's task from its answers on training rows."""
    try:
        output = own_output(model, rows)
    except NotFittedError as error:
        raise NotFittedError("The model is not fitted. Fit it before BetaRCE does.") from error
    except Exception as error:
        raise ValueError(
            f"The model cannot predict the rows of X ({type(error).__name__}: {error}). Pass a "
            "fitted model, and X with the columns and dtypes that it was fitted on."
        ) from error

    seen = [] if y is None else np.unique(y).tolist()
    known = own_classes(model) or seen
    if declared not in (None, "label") and _surely_labels(model, output, known):
        raise ValueError(f'output="{declared}", but the model returns labels. Drop output=.')
    meaning = declared or _meaning(output, known)
    if declared is None and meaning != "label" and output.ndim == 1:
        raise TypeError(
            "The model's predict returns fractions, like a regressor's. It must return class "
            "labels, or a column of probabilities for each class."
        )
    predictor = Predictor(model, _classes(model, output, meaning, seen), meaning)
    predictor.decision_of(output)  # raises if the output contradicts what was declared
    return predictor


def read_retrained(
    model: Model, rows: ModelInput, deployed: Predictor, declared: str | None
) -> Predictor:
    """Another model for the deployed model's task. `declared` says what its numbers mean."""
    output = own_output(model, own_copy(rows))
    meaning = _meaning(output, deployed.classes)
    if declared not in (None, "label") and not _surely_labels(model, output, deployed.classes):
        if (declared, meaning) == ("logit", "probability") and _shows_logits(deployed, rows):
            raise ValueError(
                'output="logit", but its outputs look like probabilities. Drop output=, so that '
                "each model is read on its own"
            )
        meaning = declared or meaning
    predictor = Predictor(model, deployed.classes, meaning)
    predictor.decision_of(output)
    return predictor


def own_classes(model: Model) -> list[Label]:
    return np.asarray(getattr(model, "classes_", ())).tolist()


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
    """Zeros and ones might be saturated probabilities, unless those come from another method."""
    has_scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    return output.dtype.kind != "f" or (has_scores and are_labels(output, classes))


def _meaning(output: np.ndarray, classes: Sequence[Label]) -> str:
    if are_labels(output, classes):
        return "label"
    return "probability" if could_be_probabilities(output) else "logit"


def _shows_logits(predictor: Predictor, rows: ModelInput) -> bool:
    return not could_be_probabilities(own_output(predictor.model, own_copy(rows)))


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
