"""Finding out a model's classes, and what its output means."""

from __future__ import annotations

import numpy as np
from sklearn.exceptions import NotFittedError

from .._types import Model, ModelInput
from .calling import own_copy, own_output
from .predictor import Predictor


def read_deployed(model: Model, rows: ModelInput, y: np.ndarray | None) -> Predictor:
    """Learn the model's classes from its answers on training rows."""
    try:
        output = own_output(model, rows)
    except NotFittedError as error:
        raise NotFittedError("The model is not fitted. Fit it before BetaRCE does.") from error
    except Exception as error:
        raise ValueError(
            f"The model cannot predict the rows of X ({type(error).__name__}: {error}). Pass a "
            "fitted model, and X with the columns and dtypes that it was fitted on."
        ) from error

    network = is_network_output(output)
    seen = [] if y is None else np.unique(y).tolist()
    if hasattr(model, "classes_"):
        classes = np.asarray(model.classes_).tolist()
    elif network:
        width = max(2, output.shape[1])
        classes = seen if len(seen) == width else list(range(width))
    elif output.dtype.kind == "f" and (output != np.round(output)).any():
        raise TypeError(
            "The model's predict returns fractions, like a regressor's. It must return class "
            "labels, or a column of probabilities for each class."
        )
    else:
        classes = seen or np.unique(output).tolist()
    strangers = [label for label in seen if label not in classes]
    if strangers:
        raise ValueError(
            f"y has the labels {strangers[:5]}, but the model's classes are {classes}. Pass the "
            "labels that the model was fitted on."
        )
    if len(classes) < 2:
        raise ValueError(f"The model shows only the class {classes}. Pass y with every class.")
    if not network:
        return Predictor(model, classes, "label")
    are_logits = output.min() < 0 or output.max() > 1
    return Predictor(model, classes, "logit" if are_logits else "probability")


def read_retrained(model: Model, rows: ModelInput, deployed: Predictor) -> Predictor:
    """Another model for the deployed model's task."""
    if not is_network_output(own_output(model, own_copy(rows))):
        return Predictor(model, deployed.classes, "label")
    output = "logit" if deployed.output == "logit" else "probability"
    return Predictor(model, deployed.classes, output)


def is_network_output(output: np.ndarray) -> bool:
    return output.ndim == 2 and output.dtype.kind == "f"
