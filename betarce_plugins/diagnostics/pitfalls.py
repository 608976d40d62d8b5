"""Signs that the sampled models are not the retrainings that the user has in mind.

Each yields a refusal that the user may accept, and raises only where it proves a mistake.
"""

from __future__ import annotations

from typing import Iterator

from sklearn.exceptions import NotFittedError

from .._types import Model
from ..models.bank import ModelBank
from ..models.calling import model_output
from ..models.deployed import DeployedModel
from ..models.row_counts import other_row_count
from ..models.space import DOES_NOT_VARY, ModelSpace
from ..search import SearchModels
from ..search.safety import SAMPLED
from ..targets import Question
from .refusals import Mismatch, ModelsRepeat, Refusal

# Scores that differ by less, relative to their range, differ by solver noise. A regressor has no
# classes that must agree as well, and on a large table its retrainings are very close.
_ALIKE_LOGITS, _ALIKE_VALUES = 1e-2, 1e-6
_CHANCE_COPIES = 0.25  # of the models; independent draws repeat this often only in a tiny space
# Models of a longer table vary less than the user's will. The usual test quarter makes it 1.33
# times as long, which takes an eighth off their spread.
_MOST_ROWS = 1.5
_CHANGES_NOTHING = (
    "Retraining changes nothing, so the model space does not vary: {}. A wrapper whose fit does "
    "nothing has that effect, and so has a trainer that ignores its rows. Pass trainer=fn(X, y, "
    "seed), which trains a new model on that X and y."
)


def of_recipe(space: ModelSpace) -> Iterator[Refusal]:
    return (Mismatch(caveat) for caveat in space.retraining.caveats)


def of_table(model: Model, space: ModelSpace) -> Iterator[Refusal]:
    """For a model that is retrained by cloning. A trainer may hold rows back on purpose."""
    table = space.original
    shown = other_row_count(model, table.X) if table.sample_weight is None else None
    if shown is not None and len(table.X) > _MOST_ROWS * shown:
        yield Mismatch(
            f"The model was fitted on {shown:,} rows, but X has {len(table.X):,}, so its "
            "retrainings would vary less than yours. Give fit the model's own training rows.",
            {"rows_of_model": shown, "rows_of_table": len(table.X)},
        )


def check_fitted(retrained: Model, deployed: DeployedModel) -> None:
    try:
        model_output(retrained, deployed.inputs.from_points(deployed.trial_points[:1]))
    except (NotFittedError, AttributeError) as error:
        found = f"a retrained model is still not fitted ({error})"
        raise ValueError(_CHANGES_NOTHING.format(found)) from error
    except Exception:  # noqa: BLE001
        return  # reading the models names any other cause


def check_variety(models: SearchModels, space: ModelSpace | None) -> None:
    scores = models.safety(Question.DECISION).trial_scores.values[SAMPLED]
    if len(scores) < 2:
        return  # a single model cannot tell
    if space is not None and space.draws_rows and (scores == scores[0]).all():
        found = "the sampled models all predict alike, though each was given other rows"
        raise ValueError(_CHANGES_NOTHING.format(found))
    decisions = scores.argmax(axis=2)
    if scores.shape[2] > 1:  # only the differences between a model's logits matter
        scores = scores - scores.mean(axis=2, keepdims=True)
    alike = _ALIKE_LOGITS if scores.shape[2] > 1 else _ALIKE_VALUES
    if (decisions == decisions[0]).all() and scores.std(axis=0).mean() <= alike * scores.std():
        raise ValueError(DOES_NOT_VARY.format("all the sampled models predict alike"))


def of_given_bank(bank: ModelBank) -> Iterator[Refusal]:
    """We cannot know how the user's own models were drawn, so any copy among them is suspect."""
    n_models, n_copies = len(bank.predictors), bank.count_copies(of_deployed=True)
    if n_copies:
        yield ModelsRepeat(
            f"{n_copies} of the {n_models} models= are copies of another, or of the deployed "
            "model. The certificate needs independent retrainings: train each on its own draw of "
            "the data and the seed.",
            {"copies": n_copies, "models": n_models},
        )


def of_trained_bank(bank: ModelBank) -> Iterator[Refusal]:
    """Of a trainer's models. Clones are independent for sure, even where they repeat."""
    n_models, n_copies = len(bank.predictors), bank.count_copies()
    if n_copies > _CHANCE_COPIES * n_models:
        yield ModelsRepeat(
            f"Only {n_models - n_copies} of the {n_models} retrained models differ. Unless your "
            "retraining has so few outcomes, the certificates would not hold. Fit with a trainer "
            "that starts afresh from the X, y and seed that it is given.",
            {"copies": n_copies, "models": n_models},
        )
