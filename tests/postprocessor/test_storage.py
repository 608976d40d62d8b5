import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from support import FEW, FIXTURES, Cutoff, Logit, blobs, loans, train_cutoff

from betarce_plugins import BetaRCE, Bootstrap, Constraints, Mixture, Seed, Subsample
from betarce_plugins.optimizers import GrowingSpheres
from betarce_plugins.persistence import records


@pytest.fixture(scope="module")
def saved(lender, tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "lender.betarce"
    lender.rce.save(path)
    return path


def edited(path, target, **changes):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(target, "w") as new:
        for name in ("anchors.npy", "objects.pkl"):
            new.writestr(name, old.read(name))
        manifest = {**json.loads(old.read("manifest.json")), **changes}
        kept = {key: value for key, value in manifest.items() if changes.get(key, 0) is not None}
        new.writestr("manifest.json", json.dumps(kept))
    return target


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
    with pytest.raises(ValueError, match="no longer predict"):
        BetaRCE.load(edited(saved, tmp_path / "drifted", fingerprint="0"))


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
    monkeypatch.setattr(records, "_dtype", lambda record: np.dtype(object))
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
