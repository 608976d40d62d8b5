"""What people bring beyond the features: further columns, and cells that spoil their limits."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from support import unpacked

from betarce_plugins import BetaRCE, Constraints
from betarce_plugins.datasets import synthetic_loans

IDS = [f"Quenby {i}" for i in range(6)]


@pytest.fixture(scope="module")
def named(lender):
    """The third person has no base, and all share one index label."""
    people = lender.factuals.assign(case=IDS, status="open", tags=[["a"]] * 6)
    bases = lender.bases.astype({"owner": object}).assign(method="by hand")
    bases.iloc[2, :-1] = np.nan
    tables = (table.set_axis([7] * 6, axis=0) for table in (bases, people))
    return lender.rce.robustify(*tables)


def test_further_columns_come_back_and_change_nothing(lender, named):
    served = [0, 1, 3, 4, 5]
    plain = lender.rce.robustify(lender.bases.iloc[served], lender.factuals.iloc[served])
    assert list(named.advice().iloc[served]) == list(plain.advice())
    for rows in (named.counterfactuals, named.to_pandas(), named.bases, named.factuals):
        assert list(rows) == [*lender.X, "case", "status", "tags", "method"]
        assert list(rows["case"]) == [IDS[i] for i in served]
    table = named.table()
    assert list(table["case"]) == IDS and set(table["status"]) == {"open"}
    assert table["certificate_status"].iloc[2] == "no_counterfactual"
    assert lender.rce.verify(named.counterfactuals)["certified"].all()


def test_they_stay_out_of_the_evidence_unless_asked_for(lender, named):
    evidence = named.evidence()
    assert "Quenby" not in json.dumps(evidence) and "case" in evidence["left_out"]
    kept = named.evidence(include=["case"])
    assert [row["factual"]["case"] for row in kept["rows"]] == IDS
    lender.rce.check(evidence)
    lender.rce.check(kept)


def test_and_off_the_page(named, tmp_path):
    pytest.importorskip("matplotlib")
    named.write_report(tmp_path / "page.html")
    assert b"Quenby" not in unpacked(tmp_path / "page.html")
    named.write_report(tmp_path / "page.html", include=["case"])
    assert "Quenby 2" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_only_the_factuals_columns_tell_people_apart(lender):
    bases, factuals = lender.bases.iloc[[0] * 3], lender.factuals.iloc[[0] * 3]
    result = lender.rce.robustify(bases.assign(draw=[1, 2, 3]), factuals.assign(case=list("aab")))
    assert list(result.report["person"]) == [0, 0, 2]


@pytest.mark.slow
def test_polars_keeps_their_types():
    pl = pytest.importorskip("polars")
    pytest.importorskip("pyarrow")
    X, y = synthetic_loans(200)
    X = pl.from_pandas(X / 10_000)
    small = {"delta": 0.6, "n_models": 8, "n_search_models": 6, "random_state": 0}
    rce = BetaRCE(LogisticRegression().fit(X, y), target=1, **small).fit(X, y)
    extra = pl.DataFrame(
        {
            "account": [2**60 + 1, None],
            "applied": [datetime.date(2024, 1, 1)] * 2,
            "branch": pl.Series(["north", "south"], dtype=pl.Enum(["south", "north"])),
        }
    )
    people = X[:2].hstack(extra)
    result = rce.robustify(people, people)
    back = result.counterfactuals.select(extra.columns)
    assert back.schema == extra.schema and back.rows() == extra.rows()
    assert result.table()["account"].iloc[0] == 2**60 + 1
    assert rce.robustify(result.counterfactuals).counterfactuals.columns[0] == "position"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "limits", "status", "named"),
    [
        (np.nan, lambda cap: {"ranges": {"income": (None, cap)}}, "missing_values", "'income'"),
        (pd.NA, lambda cap: {"ranges": {"income": (0, cap + 1)}}, "missing_values", "'income'"),
        (None, lambda cap: {"ranges": {"income": (0, 2 * cap)}}, "missing_values", "'cap'"),
        (np.nan, lambda cap: {"steps": {"income": cap / 900}}, "missing_values", "'cap'"),
        (np.nan, lambda cap: {"categories": {"job": [0, cap % 2]}}, "missing_values", "'job'"),
        (5, lambda cap: {"ranges": {"income": (10, cap)}}, "infeasible", "10 is above 5"),
    ],
)
def test_a_cell_that_spoils_a_persons_limits_costs_only_their_row(
    lender, cell, limits, status, named
):
    people = lender.factuals[:3].assign(cap=np.array([90_000, cell, 90_000], dtype=object))

    def advise(rows):
        return lender.rce.robustify(rows, rows, constraints=lambda p: Constraints(**limits(p.cap)))

    result = advise(people)
    assert result.report["status"].iloc[1] == status and named in result.report["detail"].iloc[1]
    first, last = advise(people.iloc[[0, 2]]).advice()
    assert first and result.advice().tolist() == [first, [], last]
    assert list(advise(people[1:2]).report["status"]) == [status]
    lender.rce.check(result.evidence())


def test_a_list_is_each_rows_own_but_a_fault_in_shared_limits_is_an_error(lender):
    spoilt, bases = Constraints(ranges={"income": (np.nan, None)}), lender.bases[:2]
    report = lender.rce.verify(bases, constraints=[None, spoilt])
    assert list(report["status"] == "missing_values") == [False, True]
    with pytest.raises(ValueError, match="an end is missing"):
        lender.rce.robustify(bases, constraints=spoilt)
    with pytest.raises(ZeroDivisionError):
        lender.rce.robustify(bases, constraints=lambda person: 1 / 0)


@pytest.mark.parametrize("n_rows", [0, 2])
def test_nobody_or_nobody_certified_gives_an_empty_result(lender, n_rows):
    people = lender.factuals[:n_rows].assign(case=IDS[:n_rows])
    result = lender.rce.robustify(people, people, constraints=Constraints(changeable=[]))
    assert list(result.table()["case"]) == IDS[:n_rows]
    assert result.counterfactuals.empty and result.changes().empty and not any(result.advice())
    assert result.survival(lender.model, accept=["own_models"]).empty
    assert result.summary().startswith(f"0 of {n_rows}")
    lender.rce.check(result.evidence())
