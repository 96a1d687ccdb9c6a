"""`calibrev.Calibrator`, against scikit-learn's conventions and the command."""

import json
import multiprocessing
import pickle
import subprocess
import sys
from decimal import Decimal

import calibrev
import numpy as np
import pandas as pd
import pytest
from calibrev import Calibrator
from conftest import ROOT
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks


@pytest.mark.filterwarnings("ignore::UserWarning:sklearn", "ignore::UserWarning:calibrev")
@parametrize_with_checks([Calibrator()])
def test_it_keeps_scikit_learns_conventions(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def rows():
    draw = np.random.default_rng(1)
    frame = pd.DataFrame({"score": draw.random(600), "judge": draw.normal(size=600), "group": np.arange(600) // 3})
    return frame.assign(correct=draw.random(600) < 1 / (1 + np.exp(2 - 4 * frame.score - 2 * frame.judge)))


def command(*words):
    return json.loads(subprocess.check_output(["calibrev", *map(str, words), "--json"]))


def test_a_weighted_global_fit_is_scikit_learns_regression(rows):
    X, weights = rows[["score"]].to_numpy(), 1 + rows.index % 3
    scaled = StandardScaler().fit(X, sample_weight=weights).transform(X)
    expected = LogisticRegression(tol=1e-10).fit(scaled, rows.correct, weights).predict_proba(scaled)
    assert Calibrator("global").fit(X, rows.correct, weights).predict_proba(X) == pytest.approx(expected, abs=1e-5)


def test_it_writes_and_reads_the_files_of_the_command(rows, tmp_path):
    table, ours, theirs = tmp_path / "rows.csv", tmp_path / "ours.json", tmp_path / "theirs.json"
    rows.to_csv(table, index=False)
    fitted = Calibrator().fit(rows[["score", "judge"]], rows.correct, groups=rows.group)
    fitted.save(ours)
    command("fit", table, "--feature", "judge", "-o", theirs)
    assert (fitted.method_, fitted.cross_validation_.groups) == ("combined", 200)
    assert json.loads(ours.read_text())["method"] == json.loads(theirs.read_text())["method"]
    expected = [one["confidence"] for one in command("apply", ours, table)]
    for loaded in (Calibrator.load(theirs), Calibrator(features=["judge"]).fit_traces(table)):
        assert loaded.predict_proba(rows[["group", "judge", "score"]])[:, 1].tolist() == expected
    assert fitted.evaluate(rows[["score", "judge"]], rows.correct).brier == command("evaluate", ours, table)["brier"]


def test_a_frame_as_users_have_it_gives_the_fit_of_a_clean_one(rows):
    expected = Calibrator().fit(rows[["score", "judge", "group"]], rows.correct).cross_validation_
    messy = pd.DataFrame(
        {"My Judge": rows.judge.map(Decimal), "Group": rows.group, "Score": rows.score.astype("Float64")}
    )
    assert Calibrator().fit(messy, rows.correct).cross_validation_ == expected
    unrelated = messy.assign(weight=1 + 4 * rows.correct, status="unchanged").rename(columns={"Score": "conf"})
    chosen = Calibrator(score_column="conf", features="My Judge")
    assert chosen.fit(unrelated, rows.correct).cross_validation_ == expected


def test_a_file_does_not_guess_which_column_is_the_score(rows, tmp_path):
    frame = rows.rename(columns={"score": "conf"})
    fitted = Calibrator("global").fit(frame[["conf"]], rows.correct)
    fitted.save(tmp_path / "fit.json")
    loaded = Calibrator.load(tmp_path / "fit.json")
    assert (loaded.predict_proba(frame[["conf"]]) == fitted.predict_proba(frame[["conf"]])).all()
    with pytest.raises(calibrev.InputError, match="needs a column named `score`"):
        loaded.predict_proba(frame[["judge", "conf"]])


def test_a_shipped_calibrator_judges_a_frame_of_traces():
    name, file = "smollm2-360m-instruct-repair", ROOT / "calibrators/traces/smollm2-360m-instruct/repair/00.jsonl.gz"
    frame = pd.DataFrame(map(json.loads, subprocess.check_output(["zcat", file]).splitlines()), dtype=object)
    expected = np.array([one["confidence"] for one in command("apply", name, file)], dtype=float)
    np.testing.assert_array_equal(Calibrator.load(name).predict_proba(frame)[:, 1], expected)


def test_a_local_fit_takes_the_other_columns_as_its_embedding():
    """A high score is good in one cluster and bad in the other, which no single curve can follow."""
    draw = np.random.default_rng(2)
    side, score = np.arange(800) % 2, draw.random(800)
    X = np.column_stack([score, np.eye(2)[side] + draw.normal(0, 0.05, (800, 2))])
    y = draw.random(800) < np.where(side, score, 1 - score)
    skills = [Calibrator(name).fit(X[:500], y[:500]).evaluate(X[500:], y[500:]).skill for name in ("global", "local")]
    assert skills[0] < 0.02 and skills[1] > 0.2


def test_partial_fit_is_the_track_record_and_survives_a_pickle(rows, tmp_path):
    fitted = Calibrator("global").fit(rows[["score"]], rows.correct)
    fitted.save(tmp_path / "fit.json")
    shifted = rows[:90].assign(correct=rows.index[:90] % 15 == 0)
    shifted.to_csv(tmp_path / "rows.csv", index=False)
    expected = command("apply", tmp_path / "fit.json", tmp_path / "rows.csv", "--online")[-3:]
    fitted.partial_fit(shifted[["score"]][:87], shifted.correct[:87], groups=shifted.group[:87])
    copy, last = pickle.loads(pickle.dumps(fitted)), shifted[["score"]][87:]
    assert copy.predict_proba(last)[:, 1].tolist() == [one["confidence"] for one in expected]
    assert copy.predict_range(last).tolist() == [one["range"] for one in expected]
    assert all(one["confidence"] < one["prior"] - 0.1 for one in expected)


def test_it_works_in_a_pipeline_under_cross_validation(rows):
    pipeline, X = make_pipeline(StandardScaler(), Calibrator("combined")), rows[["score", "judge"]]
    found = cross_val_score(pipeline, X, rows.correct, groups=rows.group, cv=GroupKFold(3), scoring="roc_auc")
    assert found.min() > 0.8


def fit_on(rows):
    return Calibrator("global").fit(rows[["score"]], rows.correct).cross_validation_.brier


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_fit_after_its_parent(rows):
    expected = fit_on(rows)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fit_on, [rows]).get(60) == expected


def test_mistakes_are_named(rows, tmp_path):
    with pytest.raises(calibrev.InputError, match="`correct`.*cannot be a feature"):
        Calibrator().fit(rows, rows.correct)
    with pytest.raises(calibrev.InputError, match="`score` has no finite number.*position 1"):
        Calibrator().fit(pd.DataFrame({"score": [0.1, None, 0.3]}), [0, 1, 1])
    with pytest.raises(calibrev.InputError, match="must be one of auto, global"):
        Calibrator("isotonic").fit(rows[["score"]], rows.correct)
    with pytest.raises(calibrev.InputError, match="`author` is not numeric"):
        Calibrator().fit(rows[["score"]].assign(author=["a", "b"] * 300), rows.correct)
    with (
        pytest.warns(match="probability of 'wrong'"),
        pytest.raises(calibrev.InputError, match="would take 'wrong' for correct"),
    ):
        Calibrator().fit(rows[["score"]], np.where(rows.correct, "right", "wrong")).save(tmp_path / "fit.json")


def test_raw_scores_are_one_call_and_a_column(rows):
    found = calibrev.scores(np.log([0.5, 0.125]))
    assert [found[name] for name in ("min", "mean", "likelihood")] == pytest.approx([0.125, 0.3125, 0.25])
    with pytest.raises(calibrev.InputError, match="positive"):
        calibrev.scores([0.5])
    frame = pd.DataFrame({"logprobs": [np.log([score, 1]) for score in rows.score]})
    expected = Calibrator("global").fit(rows[["score"]], rows.correct).predict_proba(rows[["score"]])
    assert Calibrator("global").fit(frame, rows.correct).predict_proba(frame) == pytest.approx(expected)


def test_an_evaluation_shows_as_its_diagram(rows):
    figures = Calibrator("global").fit(rows[["score"]], rows.correct).cross_validation_
    assert figures._repr_html_().count("<circle") == len(figures.bins) > 3


def test_the_recipe_calibrates_a_frame(rows, tmp_path):
    rows.to_csv(tmp_path / "rows.csv", index=False)
    recipe = [sys.executable, ROOT / "examples/recipes/calibrate_frame.py", "rows.csv", "fit.json"]
    assert subprocess.check_output(recipe, cwd=tmp_path, text=True).startswith("ECE 0.")
    assert Calibrator.load(tmp_path / "fit.json").cross_validation_.n == 420
