"""category_encoders: some encode a training row by the labels of all the other rows."""

from __future__ import annotations

from ..._types import Model
from .sklearn import ScikitLearn


class CategoryEncoders(ScikitLearn):
    def minds_copies(self, estimator: Model) -> bool:
        ancestry = {kind.__name__ for kind in type(estimator).__mro__}
        return bool(ancestry & {"CatBoostEncoder", "LeaveOneOutEncoder"})
