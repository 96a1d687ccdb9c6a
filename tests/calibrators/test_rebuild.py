"""The shipped calibrators and their pages follow from the committed traces."""

import json
import shutil

import measure
import plan
import rebuild


def test_nothing_would_change():
    assert list(rebuild.changes(plan.FOLDER)) == []
    assert {one.file for one in measure.all_shipped()} == set(plan.FOLDER.glob("*.json"))


def test_an_altered_weight_or_figure_is_noticed(tmp_path):
    folder = shutil.copytree(plan.FOLDER, tmp_path / "copy", ignore=shutil.ignore_patterns("traces"))
    file, page = folder / measure.all_shipped()[0].file.name, folder / "README.md"
    calibrator = json.loads(file.read_text())
    calibrator["method"]["combined"]["regression"]["intercept"] += 0.001
    file.write_text(json.dumps(calibrator))
    page.write_text(page.read_text().replace("| 0.0", "| 0.9", 1))
    assert set(rebuild.changes(folder)) == {file, page}


def test_the_traces_are_small_and_hold_no_code():
    files = tuple(sorted(plan.TRACES.rglob("*.jsonl.gz")))
    assert 0 < sum(file.stat().st_size for file in files) < 25e6
    assert not any({"text", "diff", "check_output"} & row.keys() for row in measure.rows_in(files))
