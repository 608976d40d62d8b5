"""What the trials of the fast paths found, so that loading a fit need not repeat them.

It is no part of the format. Only the very code and libraries that wrote it use it.
"""

from __future__ import annotations

import hashlib
import platform
import zipfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

from .._compat import installed_version
from ..certification import Guarantee
from ..models.bank import ModelBank
from ..postprocessor.fitted import Fitted
from ..scoring.scorer import Found
from ..targets import Question
from .concealing import Concealing
from .pickling import dump_beside, load_beside

_LIBRARIES = (
    "numpy",
    "scipy",
    "pandas",
    "scikit-learn",
    "numba",
    "lightgbm",
    "xgboost",
    "xgboost-cpu",
)


class HeadStart(NamedTuple):
    scorers: Mapping[Question, Found]
    passed: Sequence[bool]  # for each voter, whether every shortcut that was tried on it matched


def write(archive: zipfile.ZipFile, fitted: Fitted, concealing: Concealing) -> None:
    found = HeadStart(fitted.search_models.found(), fitted.voters.passed)
    archive.writestr(
        _member(), dump_beside(found, _stored(fitted.bank, fitted.guarantee), concealing)
    )


def read(archive: zipfile.ZipFile, bank: ModelBank, guarantee: Guarantee) -> HeadStart:
    with suppress(KeyError):  # written by other code, or with other libraries
        return load_beside(archive.read(_member()), _stored(bank, guarantee))
    return HeadStart({}, [])


def _stored(bank: ModelBank, guarantee: Guarantee) -> list[object]:
    """What the scorers refer to, and the rest of the file holds."""
    deployed = bank.deployed
    predictors = [deployed.predictor, *bank[guarantee.search_role]]
    models = [predictor.model for predictor in predictors]
    return [deployed.schema, deployed.inputs, *predictors, *models]


@lru_cache(maxsize=None)
def _member() -> str:
    facts = [platform.python_version(), platform.machine(), *map(installed_version, _LIBRARIES)]
    digest = hashlib.sha256(repr(facts).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return f"head_start/{digest.hexdigest()[:16]}.pkl"
