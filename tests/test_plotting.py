import pytest

from betarce_plugins.plotting import plot_boundaries, plot_posterior, plot_tradeoff

pytest.importorskip("matplotlib")


@pytest.fixture(scope="module")
def result(lender):
    return lender.rce.robustify(lender.bases, lender.factuals)


def test_the_posterior_marks_the_bound_and_delta(result):
    _, bound, delta = plot_posterior(result, 1).lines
    assert bound.get_xdata()[0] == result.report["lower_bound"].iloc[1]
    assert delta.get_xdata()[0] == 0.8


def test_the_tradeoff_draws_the_table(lender):
    table = lender.rce.tradeoff(lender.bases, lender.factuals, deltas=[0.6, 0.8])
    assert list(plot_tradeoff(table).lines[0].get_ydata()) == list(table["cost_after"])


def test_the_boundaries_show_the_move_in_the_users_units(result):
    ax = plot_boundaries(result, 2, features=["income", "bmi"])
    (robust,) = (c for c in ax.collections if c.get_label() == "robust")
    assert list(robust.get_offsets()[0]) == list(result.counterfactuals[["income", "bmi"]].iloc[2])
    assert plot_boundaries(result).get_xlabel() in ("income", "bmi", "age")
    with pytest.raises(ValueError, match="numeric"):
        plot_boundaries(result, features=["income", "education"])


def test_a_point_off_the_slice_is_marked_and_the_shading_has_a_key(result):
    def labels(features):
        ax = plot_boundaries(result, 2, features=features)
        assert "slice" in ax.get_title() and "accept" in ax.figure.axes[1].get_ylabel()
        return [text.get_text() for text in ax.get_legend().get_texts()]

    # The factual has a lower income, so here it would lie on the accepted side.
    assert labels(["bmi", "age"])[2].startswith("factual, off this slice in income")
    assert labels(["bmi", "age"])[4] == "robust"
