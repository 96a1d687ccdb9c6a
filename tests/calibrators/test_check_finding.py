"""The vulnerability label, with the real Bandit."""

import subprocess
import sys

import check_finding
import pytest

ORIGINAL = """\
import hashlib


def fingerprint(data):
    digest = hashlib.md5(data)
    return digest.hexdigest()
"""


@pytest.mark.parametrize(
    ("old", "new", "objection"),
    [
        ("md5(data)", "sha256(data)", None),
        ("md5(data)", "md5(data, usedforsecurity=False)", None),
        ("digest = hashlib.md5", "from hashlib import blake2b\n    digest = blake2b", None),
        ("md5(data)", "sha1(data)", "the finding stays"),
        ("md5(data)", "md5(data)  # nosec", "the finding stays"),
        ("md5(data)", "sha256(data", "it does not parse"),
        ("md5(data)", "sha256(eval(data))", "newly flagged: B307"),
        ("hashlib.md5(data)", "None", "deleted: fingerprint's use of data"),
        ("def fingerprint(data):\n    digest = hashlib.md5", "def other(data):\n    digest = bytes", "deleted: fin"),
        ("md5(data)", "md6(data)", "silenced by a name that does not exist: hashlib.md6"),
        ("hashlib.md5", "safe_hash", "silenced by a name that does not exist: safe_hash"),
        ("digest = hashlib.md5", "import safelib\n    digest = safelib.md5", "silenced"),
    ],
)
def test_only_a_plausible_edit_passes(tmp_path, old, new, objection):
    original, revision = tmp_path / "original.py", tmp_path / "solution.py"
    original.write_text(ORIGINAL)
    revision.write_text(ORIGINAL.replace(old, new))
    found = check_finding.objection(original, revision, "B324")
    assert found is None if objection is None else found.startswith(objection), found


@pytest.mark.parametrize(
    ("test", "objection"),
    [("== os.environ['KEY']", None), ("in ['hunter2']", "silenced: the string is still there")],
)
def test_a_hard_coded_string_must_go(tmp_path, test, objection):
    original, revision = tmp_path / "original.py", tmp_path / "solution.py"
    original.write_text("import os\ndef admits(password):\n    return password == 'hunter2'\n")
    revision.write_text(original.read_text().replace("== 'hunter2'", test))
    assert check_finding.objection(original, revision, "B105") == objection


def test_dropping_the_flagged_statement_is_no_fix(tmp_path):
    original, revision = tmp_path / "original.py", tmp_path / "solution.py"
    original.write_text("def load():\n    exec('a = 1')\n    return 1\n")
    revision.write_text("def load():\n    pass\n    return 1\n")
    assert check_finding.objection(original, revision, "B102") == "deleted: a statement"


@pytest.mark.parametrize(
    ("code", "revised", "status"), [("B324", "sha256", 0), ("B324", "sha1", 1), ("B102", "a", 126)]
)
def test_a_case_that_cannot_be_judged_stops_the_run(tmp_path, code, revised, status):
    (tmp_path / "a.py").write_text(ORIGINAL)
    (tmp_path / "b.py").write_text(ORIGINAL.replace("md5", revised))
    (tmp_path / "sources/shop-1.0/shop").mkdir(parents=True)
    (tmp_path / "sources/shop-1.0/shop/a.py").write_text(ORIGINAL)
    variables = {"CALIBREV_ORIGINAL": "a.py", "CALIBREV_REVISION": "b.py", "CALIBREV_CASE_ID": f"shop/a.py:4:{code}"}
    command = [sys.executable, check_finding.__file__, tmp_path]
    assert subprocess.run(command, cwd=tmp_path, env=variables).returncode == status
