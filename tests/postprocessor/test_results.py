"""A result is a view of outcomes that nothing can change."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from support import TINY, blobs

from betarce_plugins import BetaRCE, Constraints
from betarce_plugins.adapters.toolkit import Status

TABLES = {
    "report": lambda result: result.report,
    "counterfactuals": lambda result: result.counterfactuals,
    "bases": lambda result: result.bases,
    "factuals": lambda result: result.factuals,
    "table": lambda result: result.table(),
    "changes": lambda result: result.changes(),
    "to_pandas": lambda result: result.to_pandas(),
}


@pytest.fixture(scope="module")
def result(lender):
    """The second person may change nothing, and so gets no advice."""
    limits = [Constraints(changeable=[] if i == 1 else "all") for i in range(6)]
    return lender.rce.robustify(lender.factuals, lender.factuals, constraints=limits)


def everything(result):
    views = [view(result).to_csv() for view in TABLES.values()]
    return [*views, result.advice().tolist(), result.summary(), result.evidence(), result.test]


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize("name", TABLES)
def test_editing_a_table_changes_nothing(result, name):
    before, table = everything(result), TABLES[name](result)
    table.sort_index(ascending=False, inplace=True)
    table.iloc[0] = table.iloc[-1]
    table.index.name = "edited"
    result.advice().iloc[0].clear()
    result.warnings.append("edited")
    assert everything(result) == before and result.warnings == []


def test_editing_the_input_afterwards_changes_nothing(lender):
    people = lender.factuals.assign(name="someone")
    result = lender.rce.robustify(people, people)
    people.loc[:, ["income", "name"]] = 0, "another"
    assert set(result.table()["name"]) == {"someone"} and result.factuals["income"].all()


def test_advice_stands_beside_its_person(lender, result):
    advice = result.advice()
    assert advice.index.equals(lender.factuals.index)
    assert list(map(bool, advice)) == list(result.report["certified"]) == [1, 0, 1, 1, 1, 1]


def test_a_pickle_has_the_tables_and_the_evidence(lender, result, tmp_path):
    loaded = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(result))))
    assert everything(loaded) == everything(result)
    lender.rce.check(loaded.evidence())
    with pytest.raises(ValueError, match=r"needs the models.*empirical_robustness"):
        loaded.survival(lender.model)
    assert len(copy.deepcopy(result).survival(lender.model)) == 5


def test_a_pickle_has_no_model_and_nobody_elses_row():
    X, y = blobs(300)
    model = RandomForestClassifier(5, random_state=0).fit(X, y)
    stored = pickle.dumps(BetaRCE(model, target=1, **TINY).fit(X, y).robustify(X[:3], X[:3]))
    assert len(stored) < 30_000 and b"sklearn.ensemble" not in stored
    assert not any(cell.tobytes() in stored for cell in X[3:, 0])


def test_an_adapter_withdraws_and_annotates_but_cannot_certify(result):
    edited = result.withdraw([0], "too_late", "the offer has ended").annotate(query=np.arange(6))
    assert list(edited.report["status"][:2]) == ["too_late", "not_found"]
    assert pd.isna(edited.report["cost_after"].iloc[0]) and edited.advice().iloc[0] == []
    assert edited.report.columns[0] == "query" and edited.evidence()["rows"][5]["query"] == 5
    assert len(edited.counterfactuals) == 4 and len(result.counterfactuals) == 5
    with pytest.raises(ValueError, match="status of a certified row"):
        result.withdraw([1], Status.MOVED, "")
    with pytest.raises(ValueError, match="must be a new column"):
        result.annotate(certified=[True] * 6)
