"""The bounds, the voting models and the two guarantees. No fast scorer may be imported here."""

from .bounds import MAX_MODELS, BetaTest, max_confidence, max_delta, min_models
from .guarantees import GUARANTEES, Guarantee, Holdout, Paper
from .voters import Ballot, Voters
