"""Settings behave as those of a scikit-learn estimator."""

import inspect

import pytest
from sklearn.base import clone

from betarce_plugins import BetaRCE, Bootstrap, Turnover

NAMES = list(inspect.signature(BetaRCE).parameters)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "target"])
def test_every_setting_has_a_rule_that_names_it(lender, name):
    rce = BetaRCE(lender.model)
    for build in (lambda **bad: BetaRCE(**{"model": lender.model, **bad}), rce.set_params):
        with pytest.raises((TypeError, ValueError), match=name.rstrip("s")):
            build(**{name: object()})
    assert rce.get_params() == BetaRCE(lender.model).get_params()


@pytest.mark.slow
def test_a_clone_is_unfitted_and_has_the_same_fitted_model(lender):
    twin = clone(lender.rce)
    assert list(twin.get_params()) == NAMES and twin.get_params() == lender.rce.get_params()
    assert not twin.is_fitted
    again = twin.fit(lender.X, lender.y).robustify(lender.bases)
    assert again.report.equals(lender.rce.robustify(lender.bases).report)


def test_other_settings_share_a_fit_unless_they_need_other_models(lender):
    assert lender.rce.with_params(delta=0.6).robustify(lender.bases).test.delta == 0.6
    assert lender.rce.delta == 0.8
    with pytest.raises(ValueError, match="changes has changed since fit"):
        lender.rce.with_params(changes=Bootstrap()).robustify(lender.bases)
    with pytest.raises(ValueError, match=r"no setting 'deltas'\. Did you mean 'delta'"):
        lender.rce.set_params(deltas=0.6)


def test_the_repr_shows_what_is_not_at_its_default(lender):
    assert repr(BetaRCE(lender.model, delta=0.9)) == "BetaRCE(Pipeline)"
    rce = BetaRCE(lender.model, target="yes", changes=[Turnover(0.5)])
    assert repr(rce) == "BetaRCE(Pipeline, target='yes', changes=[Turnover(share=0.5)])"
