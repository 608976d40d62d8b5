import numpy as np
import pandas as pd
import pytest

from betarce_plugins.features import Distance, Schema

TABLE = pd.DataFrame(
    {
        "float": [0.1, 3.123456, np.nan],
        "narrow": np.array([7.59, 1, 2], dtype="float32"),
        "small": np.array([1, 2, 200], dtype="uint8"),
        "nullable": pd.array([1, None, 3], dtype="Int64"),
        "flag": [True, False, True],
        "maybe": pd.array([True, None, False], dtype="boolean"),
        "text": ["a", "b", "a"],
        "object": pd.Series(["a", np.nan, 3], dtype=object),
        "string": pd.array(["x", "y", None], dtype="string"),
        "category": pd.Categorical([3, 1, 3], categories=[3, 2, 1], ordered=True),
    }
)


def test_every_dtype_comes_back_bit_for_bit():
    schema = Schema.learn(TABLE)
    decoded = schema.decode(schema.encode(TABLE).points)
    assert (decoded.dtypes == TABLE.dtypes).all()
    assert decoded.equals(TABLE)
    assert np.isfinite([schema.low, schema.high]).all()


def test_snapping_uses_each_columns_precision():
    schema = Schema.learn(pd.DataFrame({"a": [1.5, 2.25], "b": [1, 9], "c": [np.pi, 1]}))
    assert schema.precision.snap(np.full((1, 3), 1.23456)).tolist() == [[1.23, 1, 1.23456]]


def test_text_finds_integer_and_boolean_levels():
    schema = Schema.learn(pd.DataFrame({"job": [0, 2], "flag": [True, False]}), ["job"])
    rows = schema.decode(schema.encode(pd.DataFrame({"job": ["2"], "flag": ["False"]})).points)
    assert rows.to_dict("records") == [{"job": 2, "flag": False}]


def test_broken_one_hot_groups_are_repaired_and_flagged():
    X = pd.DataFrame({"r": [1.0, 0, 0], "g": [0.0, 1, 0], "b": [0.0, 0, 1], "male": [0.0, 1, 1]})
    schema = Schema.learn(X, one_hot={"colour": ["r", "g", "b"], "sex": ["male"]})
    encoded = schema.encode(np.array([[0.2, 0.4, 0.3, 0.3], [0, 0, 1, 1]]))
    assert schema.decode(encoded.points).to_numpy().tolist() == [[0, 1, 0, 0], [0, 0, 1, 1]]
    assert encoded.repaired.tolist() == [[True, True], [False, False]]


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (pd.DataFrame({"age": [1]}), {"categorical": ["aeg"]}, "Did you mean 'age'"),
        (pd.DataFrame({"day": pd.to_datetime(["2020-01-01"])}), {}, "plain numbers"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "repeats"),
        (pd.DataFrame({"a": [0.5]}), {"one_hot": {"g": ["a"]}}, "only 0 and 1"),
        (np.zeros(3), {}, "2-D"),
    ],
)
def test_bad_tables(X, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Schema.learn(X, **options)


@pytest.mark.parametrize(("kind", "expected"), [("l1", 1.75), ("l2", 1.25), ("mad", 4)])
def test_distances(kind, expected):
    schema = Schema.learn(pd.DataFrame({"n": [0, 1, 4], "c": ["a", "b", "c"]}))
    assert Distance(schema, kind)(np.array([[3.0, 2]]), np.zeros(2)) == pytest.approx([expected])
