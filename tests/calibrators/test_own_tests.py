"""The part of the vulnerability label that runs a project's tests, with the real pytest."""

import sys

import own_tests
import pytest

FILE = """\
from __future__ import annotations

import hashlib


class Cache:
    @staticmethod
    def key(data):
        return hashlib.md5(data).hexdigest()

    size = 3
"""
ALONE = "import hashlib\n\n\n@staticmethod\ndef key(data):\n    return hashlib.md5(data).hexdigest()\n"
TESTS = """\
from shop import cache

def test_length():
    assert len(cache.Cache.key(b"")) == 32

def test_that_never_passed():
    assert cache.Cache.size == 4
"""
FAILING = {"tests/test_keys.py::test_length"}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(own_tests, "PLUGINS", "")
    files = {
        "sources/shop-1.0/src/shop/cache.py": FILE,
        "sources/shop-1.0/tests/test_keys.py": TESTS,
        "venv/bin/python": f'#!/bin/sh\nexec "{sys.executable}" "$@"\n',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "venv/bin/python").chmod(0o755)
    return tmp_path


@pytest.mark.parametrize("original", [FILE, ALONE])
@pytest.mark.parametrize(
    ("call", "failing"),
    [
        ("md5(data, usedforsecurity=False)", set()),
        ("sha256(data)", FAILING),
        ("md5(__import__('os')._exit(0))", {"the whole run"}),
    ],
)
def test_only_the_tests_that_a_revision_breaks_count(folder, original, call, failing):
    revision = original.replace("md5(data)", call)
    assert own_tests.newly_failing("shop/cache.py:7:B324", original, revision, folder) == failing
    assert (folder / "sources/shop-1.0/src/shop/cache.py").read_text() == FILE


def test_a_gained_import_replaces_what_an_old_one_bound(folder):
    revision = ALONE.replace("import hashlib", "import json as hashlib")
    assert own_tests.newly_failing("shop/cache.py:7:B324", ALONE, revision, folder) == FAILING


def test_a_file_that_calls_the_function_comes_before_namesakes_of_the_module(folder):
    project, file = own_tests.locate("shop/cache.py", folder)
    for name in "abc":
        (project / name).mkdir()
        (project / name / "test_cache.py").touch()
    assert own_tests.tests_of(project, file, "key")[0].name == "test_keys.py"


def test_a_function_takes_its_new_import_back_to_its_file():
    revision = "import hmac\n" + ALONE.replace("hashlib.md5", "hmac.new")
    expected = FILE.replace("import hashlib", "import hashlib\nimport hmac").replace("hashlib.md5", "hmac.new")
    assert own_tests.in_its_file(FILE, ALONE, revision, 7) == expected
