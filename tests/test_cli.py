import pytest

from betarce_plugins.cli import main


@pytest.mark.parametrize(
    ("arguments", "holdout", "paper"),
    [
        ("--delta 0.9 --confidence 0.9", "at least 22 models; by default 65", "at least 13"),
        ("-k 12 --confidence 0.9", "delta up to 0.8254", "delta up to 0.895"),
        ("-k 22 --delta 0.9", "confidence up to 0.9015", "confidence up to 0.96"),
    ],
)
def test_plan_prints_the_third_for_both_guarantees(capsys, arguments, holdout, paper):
    assert main(["plan", *arguments.split()]) == 0
    first, second = capsys.readouterr().out.splitlines()
    assert holdout in first
    assert paper in second


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("--delta 0.9", "exactly two"), ("--delta 90 --confidence 0.9", "between 0 and 1")],
)
def test_plan_explains_bad_input(capsys, arguments, message):
    assert main(["plan", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
