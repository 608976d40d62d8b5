import pytest
from sklearn.linear_model import LogisticRegression

from betarce_plugins.adapters.carla import RobustRecourse


def test_something_that_is_no_mlmodel_gets_installation_advice():
    with pytest.raises(TypeError, match=r"Python 3\.7.*one_hot"):
        RobustRecourse(None, LogisticRegression())
