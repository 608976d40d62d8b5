"""All that differs in the files of earlier releases: formats 1 (0.1.0) and 2 (0.2.0)."""

from __future__ import annotations

from ..diagnostics.refusals import Refusal, ScoresDiffer, SuccessorDiffers


class OldWarning(Refusal):
    """A warning in a file of format 2. It is not named, since nobody had to accept it."""

    def as_accepted(self) -> str:
        return self.cause


class OldScoresDiffer(OldWarning, ScoresDiffer):
    name = ""


class OldSuccessorDiffers(OldWarning, SuccessorDiffers):
    name = ""


class ChosenAfterVotes(Refusal):
    """The `tradeoff` of 0.2.0 showed the votes."""

    name = "tradeoff"
