"""The shipped calibrators and their pages follow from the committed traces."""

import dataclasses
import json
import shutil

import figures
import measure
import mix
import plan
import pytest
import rebuild


def test_nothing_would_change():
    assert list(rebuild.changes(plan.FOLDER)) == []
    assert {one.file for one in [*measure.all_shipped(), *measure.all_pooled()]} == set(plan.FOLDER.glob("*.json"))


def test_an_altered_weight_or_figure_is_noticed(tmp_path):
    folder = shutil.copytree(plan.FOLDER, tmp_path / "copy", ignore=shutil.ignore_patterns("traces"))
    file, page = folder / measure.all_shipped()[0].file.name, folder / "README.md"
    calibrator = json.loads(file.read_text())
    calibrator["method"]["combined"]["regression"]["intercept"] += 0.001
    file.write_text(json.dumps(calibrator))
    page.write_text(page.read_text().replace("| 0.0", "| 0.9", 1))
    front_page = tmp_path / "README.md"
    front_page.write_text((plan.FOLDER.parent / "README.md").read_text().replace("% | 0.", "% | 1.", 1))
    assert set(rebuild.changes(folder)) == {file, page, front_page}


def test_no_calibrator_is_fitted_on_part_of_its_set(monkeypatch, tmp_path):
    monkeypatch.setattr(plan, "TRACES", shutil.copytree(plan.TRACES, tmp_path / "traces"))
    one = measure.all_shipped()[0]
    plan.shard_file(one.model, one.training[0], 3).unlink()
    with pytest.raises(SystemExit, match="missing.*03.jsonl.gz$"):
        one.measured_rows()


def test_pooled_figures_are_those_of_evaluate(tmp_path):
    one = measure.all_shipped()[0]
    rows = one.measured_rows()
    found = measure.confidences(one.file.read_text(), rows)
    judged = [row | {"confidence": confidence} for row, confidence in zip(rows, found, strict=True)]
    expected = measure.calibrev("evaluate", one.file, measure.write_rows(tmp_path / "rows", rows))
    assert [figures.skill(judged), figures.auroc(judged)] == pytest.approx([expected["skill"], expected["auroc"]])


@pytest.mark.parametrize("has_start", [False, True])
def test_a_source_that_is_left_out_teaches_nothing(monkeypatch, has_start):
    """The sources disagree on what a score means, so only a leak, also by way of a start, could give any skill."""

    def row(index):
        dataset, is_sure = ["quixbugs", "ldb-mbpp"][index % 2], index % 4 < 2
        labels = {"checks_passed": is_sure == (dataset == "quixbugs")}
        return {"group": str(index // 4), "dataset": dataset, "logprobs": [-0.1 if is_sure else -2], "labels": labels}

    indices = {(): [], ("own",): range(80), ("of the start",): range(800)}
    monkeypatch.setattr(measure, "changed_rows", lambda _, sets, __: list(map(row, indices[sets])))
    start = dataclasses.replace(measure.all_shipped()[0], training=("of the start",))
    made_up = dataclasses.replace(start, training=("own",), start=start if has_start else None)
    judged = made_up.held_out(list, lambda row: mix.source(row) == mix.WRITTEN, *measure.COMBINED)
    assert len(judged) == 40 and figures.skill(judged) < -1


def test_each_source_weighs_its_share_however_many_rows_it_has():
    rows = mix.weighted([{"dataset": "quixbugs"}] * 12 + [{"dataset": "projects-history"}])
    assert [rows[0]["weight"], rows[-1]["weight"]] == pytest.approx([13 * 0.35 / 0.55 / 12, 13 * 0.2 / 0.55])


def test_no_reserved_project_is_fitted_on():
    reserved = {"boltons", "humanize", "marshmallow", "mistune", "python-semver", "semver", "tinydb", "tomlkit"}
    groups = {row["group"] for row in measure.rows_in(tuple(sorted(plan.TRACES.rglob("*.jsonl.gz"))))}
    assert "click" in groups and not groups & reserved


def test_the_control_without_probabilities_learns_nothing_from_them(monkeypatch):
    """Each kind of probability gives the label away, and the length says nothing."""

    def row(index):
        passes, length = index % 2 == 0, 2 + index // 2 % 5
        value = 0.1 if passes else 0.9
        tokens = {"logprobs": [-value] * length, "rival_logprobs": [-3 - value] * length, "attention": [value] * length}
        branch = {"token": 0, "margin": value, "attempt": 1}
        return tokens | {"id": str(index // 2), "branch": branch, "labels": {"checks_passed": passes}}

    monkeypatch.setattr(measure, "changed_rows", lambda _, sets, __: list(map(row, range(80 * len(sets)))))
    made_up = dataclasses.replace(measure.all_shipped()[0], training=("made-up",))
    assert measure.blind_figures(made_up)["auroc"] == 0.5


def test_the_traces_are_small_and_hold_no_code():
    files = tuple(sorted(plan.TRACES.rglob("*.jsonl.gz")))
    assert 0 < sum(file.stat().st_size for file in files) < 25e6
    assert not any({"text", "diff", "check_output"} & row.keys() for row in measure.rows_in(files))
