import io
import json
import pickle
import re
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from support import FEW, FIXTURES, NARROW, TINY, Cutoff, Logit, blobs, loans, train_cutoff

from betarce_plugins import (
    BetaRCE,
    Bootstrap,
    Constraints,
    Mixture,
    Seed,
    Subsample,
    empirical_robustness,
    min_models,
)
from betarce_plugins._support import atomic_path
from betarce_plugins.models.predictor import Predictor
from betarce_plugins.optimizers import GrowingSpheres
from betarce_plugins.persistence import records
from betarce_plugins.persistence.pickling import load_objects


@pytest.fixture(scope="module")
def saved(lender, tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "lender.betarce"
    lender.rce.save(path)
    return path


def edited(path, target, members=(), **changes):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(target, "w") as new:
        for name in set(old.namelist()) - {"manifest.json"}:
            new.writestr(name, dict(members).get(name, old.read(name)))
        manifest = {**json.loads(old.read("manifest.json")), **changes}
        kept = {key: value for key, value in manifest.items() if changes.get(key, 0) is not None}
        new.writestr("manifest.json", json.dumps(kept))
    return target


@pytest.mark.slow
def test_another_process_gives_identical_results(lender, saved, tmp_path):
    lender.bases.to_pickle(tmp_path / "rows.pkl")
    code = (
        "import sys, pandas as pd; from betarce_plugins import BetaRCE;"
        "r = BetaRCE.load(sys.argv[1]).robustify(pd.read_pickle('rows.pkl'));"
        "pd.to_pickle((r.report, r.counterfactuals), 'answer.pkl')"
    )
    subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", code, str(saved)],
        cwd=tmp_path,
        check=True,
    )
    report, rows = pd.read_pickle(tmp_path / "answer.pkl")
    expected = lender.rce.robustify(lender.bases)
    assert report.equals(expected.report)
    assert rows.equals(expected.counterfactuals)


def test_settings_come_back_without_pickling_our_classes(tmp_path):
    X, y = loans()
    X = X.astype({"education": "category"}).assign(age=pd.cut(X["age"], [0, 40, 99]))
    changes = [Mixture([Bootstrap(), Subsample(0.5)], [1, 2]), Seed()]
    optimizer = GrowingSpheres(0.2)
    rce = BetaRCE(
        Cutoff(58_500),
        random_state=0,
        trainer=train_cutoff,
        changes=changes,
        optimizer=optimizer,
        **FEW,
    )
    rce.target, rce.constraints = "yes", Constraints(steps={"income": 100})
    rce.distance = lambda rows, others: (rows["income"] - others["income"]).abs()
    rce.fit(X, y).save(tmp_path / "rce")
    assert b"betarce_plugins" not in zipfile.ZipFile(tmp_path / "rce").read("objects.pkl")
    loaded = BetaRCE.load(tmp_path / "rce")
    assert (loaded.changes, loaded.optimizer) == (changes, optimizer)
    expected = rce.robustify(X[:4], X[:4]).counterfactuals
    pd.testing.assert_frame_equal(loaded.robustify(X[:4], X[:4]).counterfactuals, expected)


def test_damaged_and_newer_files(saved, tmp_path):
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:-500])
    with pytest.raises(ValueError, match="truncated"):
        BetaRCE.load(tmp_path / "cut")
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        BetaRCE.load(edited(saved, tmp_path / "newer", version=99))
    outputs = zipfile.ZipFile(saved).read("outputs.json").replace(b'"no"', b'"yes"', 1)
    with pytest.raises(ValueError, match="no longer predict"):
        BetaRCE.load(edited(saved, tmp_path / "drifted", {"outputs.json": outputs}))
    with pytest.raises(ValueError, match="no longer predict"):
        BetaRCE.load(edited(FIXTURES / "format_2.betarce", tmp_path / "old", fingerprint="0"))


def test_a_mend_to_how_models_are_read_refuses_no_file(saved, monkeypatch):
    decide = Predictor.decision_of
    monkeypatch.setattr(Predictor, "decision_of", lambda self, output: 1 - decide(self, output))
    assert BetaRCE.load(saved).is_fitted


def test_models_that_do_not_load_name_the_versions_to_install_first(saved, tmp_path):
    path = edited(saved, tmp_path / "old", {"objects.pkl": b"."}, libraries={"sklearn": "0.1"})
    with pytest.raises(ValueError, match=r"^\S+old was saved with sklearn 0\.1 .* Install those"):
        BetaRCE.load(path)


def test_our_public_functions_and_objects_are_stored_by_their_public_names(tmp_path):
    limits, enough = Constraints(immutable=["age"]), min_models

    def distance(rows, others):
        return (rows["income"] - others["income"]).abs() * len(limits.immutable)

    def change(recipe, rng):
        return recipe.take(rng.integers(300, size=9 * enough(0.9, 0.9, bound="exact")), rng)

    settings = {"trainer": train_cutoff, "changes": change, "distance": distance, **TINY}
    model = train_cutoff(*loans(), seed=0)
    BetaRCE(model, **settings).fit(*loans()).save(tmp_path / "rce")
    assert b"betarce_plugins" not in zipfile.ZipFile(tmp_path / "rce").read("objects.pkl")
    assert len(BetaRCE.load(tmp_path / "rce").sample_models(*loans(), 2)) == 2


def test_an_earlier_file_finds_a_function_that_has_moved():
    as_0_2_0_stored_it = b"cbetarce_plugins.postprocessor.robustness\nempirical_robustness\n."
    assert load_objects(io.BytesIO(b"I0\n." + as_0_2_0_stored_it)) is empirical_robustness


@pytest.mark.parametrize("is_fitted", [True, False])
def test_a_pickle_goes_through_the_format(lender, is_fitted):
    rce = lender.rce if is_fitted else BetaRCE(lender.model, **NARROW)
    stored = pickle.dumps(rce)
    # Later releases must find this one name.
    names = re.findall(rb"betarce_plugins[\w.]*", stored)
    assert names == [b"betarce_plugins.postprocessor.estimator"]
    loaded = pickle.loads(stored)
    assert (loaded.is_fitted, loaded.changes) == (is_fitted, rce.changes)
    if is_fitted:
        assert loaded.robustify(lender.bases).report.equals(rce.robustify(lender.bases).report)


def test_the_next_save_removes_what_a_killed_one_left(lender, tmp_path):
    left, other = (tmp_path / f".{'a' * 32}.{name}" for name in ("rce[1]", "notes"))
    for path in (left, other):
        path.write_text("rows")
    with atomic_path(tmp_path / "rce[1]", private=True) as still_writing:
        left.write_text("rows")
        lender.rce.save(tmp_path / "rce[1]")
        assert still_writing.exists()
    assert set(tmp_path.iterdir()) == {tmp_path / "rce[1]", other}


def test_other_library_versions_are_named(saved, tmp_path):
    with pytest.warns(UserWarning, match=r"sklearn 0\.1 \(here"):
        BetaRCE.load(edited(saved, tmp_path / "old", libraries={"sklearn": "0.1"}))


def test_a_failed_save_keeps_the_old_file(tmp_path):
    model = Cutoff(58_500)
    model.unpicklable = (i for i in ())
    rce = BetaRCE(model, random_state=0, trainer=train_cutoff, **FEW).fit(*loans())
    (tmp_path / "rce").write_text("old")
    with pytest.raises(TypeError, match="Cannot save"):
        rce.save(tmp_path / "rce")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_saving_keeps_the_files_mode_and_a_link(lender, tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    lender.rce.save(link)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600
    assert BetaRCE.load(real).delta == 0.8


def test_tuples_as_names_and_categories_come_back(tmp_path):
    X, y = blobs()
    X = pd.DataFrame(X, columns=pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]))
    X["b", 0] = [("x", i % 2) for i in range(len(X))]
    models = [Logit(cut / 100) for cut in range(1, 29)]
    rce = BetaRCE(
        Logit(0.0), random_state=0, target=1, models=models, transform=lambda rows: rows["a"], **FEW
    ).fit(X, y)
    rce.save(tmp_path / "rce")
    expected = rce.robustify(X[:4], X[:4]).counterfactuals
    loaded = BetaRCE.load(tmp_path / "rce").robustify(X[:4], X[:4]).counterfactuals
    pd.testing.assert_frame_equal(loaded, expected)


def test_what_could_not_be_loaded_is_not_saved(lender, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "dtype_from", lambda record: np.dtype(object))
    with pytest.raises(TypeError, match="would not come back"):
        lender.rce.save(tmp_path / "rce")
    assert list(tmp_path.iterdir()) == []


def manifest_of(path):
    with zipfile.ZipFile(path) as file:
        return json.loads(file.read("manifest.json"))


@pytest.mark.filterwarnings("ignore:.*was saved with")
@pytest.mark.parametrize("released", [False, True], ids=["today", "format_1"])
def test_a_manifest_that_lacks_a_key_or_was_edited_is_damaged(saved, released, tmp_path):
    path = FIXTURES / "format_1.betarce" if released else saved
    manifest = manifest_of(path)
    income, *others = manifest["features"]
    edits = [{key: None} for key in manifest]
    edits.append({"features": [{**income, "range": [30_000, 60_000]}, *others]})
    if not released:  # format 1 has no checksum, and only its rows can contradict it
        edits += [{"seed": 1}, {"features": [{**income, "range": [0, 10**6]}, *others]}]
    for edit in edits:
        with pytest.raises(ValueError, match=r"mine\.betarce is .*damaged"):
            BetaRCE.load(edited(path, tmp_path / "mine.betarce", **edit))
