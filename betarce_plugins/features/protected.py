"""Which features are about sex, race, age, origin, religion, marital status or disability.

Advice leaves those alone until the user names them. Only English words are known.
"""

from __future__ import annotations

import re
from typing import Sequence

from .._types import Label
from .columns import Category, Feature, OneHot

# Whole words, since "mortgage", "wage" and "origination" are about none of these.
_IN_NAMES = re.compile(
    r"\b(sex|sexual|male|female|wom[ae]n|race|racial|caste|hispanic|latin[oax]|is (black|white)"
    r"|(applicant|borrower|client|customer)?age([ds]|band|cat|group|range|years|yrs)?"
    r"|dob|yob|born|elderly|foreign(er|$| worker| national)"
    r"|origin|native|country|faith|(un)?married|marriage|divorced|widowed"
    r"|(family|civil) status)\b"
    r"|gender|pregnan|ethnic|birth|nationality|citizen|migra(nt|tion)|religio|marital"
    r"|disabilit|disabled|handicap"
)
_IN_LEVELS = re.compile(
    r"\b(male|female|m[ae]n|wom[ae]n|non ?binary|hispanic|latin[oax]|caucasian|asian|african"
    r"|christian|catholic|protestant|muslim|jewish|hindu|buddhist|sikh"
    r"|(un)?married|divorced|widow(ed|er)?|husband|wife|(not|non) disabled)\b"
)
# Levels that tell only together: "white" alone may be a car's colour, and "m" a size.
_TELLING_SETS = ({"m", "f"}, {"black", "white"})
_FILLERS = {"other", "unknown", "x", "u", "na", ""}
_SHARE_OF_LEVELS = 0.25  # so that one employer called "Christian Aid" does not count


def is_protected(feature: Feature) -> bool:
    """Judged by its name, or by its levels. A one-hot group's levels are its columns' names."""
    if _IN_NAMES.search(words(feature.name)):
        return True
    if isinstance(feature, OneHot):
        group = words(feature.name)
        return _levels_tell([words(column).replace(group, "", 1) for column in feature.columns])
    return isinstance(feature, Category) and _levels_tell(list(map(words, feature.levels)))


def _levels_tell(levels: Sequence[str]) -> bool:
    n_telling = sum(bool(_IN_LEVELS.search(level)) for level in levels)
    distinct = {level.strip() for level in levels} - _FILLERS
    return n_telling >= max(_SHARE_OF_LEVELS * len(levels), 1) or distinct in _TELLING_SETS


def words(name: Label) -> str:
    """As "applicant age", for "applicantAge" and for "APPLICANT_AGE2"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W\d_]+", spaced)).lower()
