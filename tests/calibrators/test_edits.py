"""The wrong edits that `score` is fitted on."""

import edits

BUG = 'def f(a):\n    """a > 1 and 2"""\n    if a is None:\n        return 0\n    return a\n'
FIX = BUG.replace("return a", "return a + b  # a + 3")


def test_each_kind_changes_the_code_that_it_should():
    assert edits.wrong_edits(BUG, FIX, "seed") == [
        ("near-misses", BUG, FIX.replace("a + b", "a - b")),
        ("gutted", BUG, "def f(a):\n    pass\n"),
        ("undone", FIX, BUG),
        ("deleted-guards", FIX, FIX.replace("    if a is None:\n        return 0\n", "")),
    ]


def test_a_branch_with_an_else_is_no_guard():
    code = "def f(a):\n    if a:\n        return a\n    else:\n        return None\n"
    assert "deleted-guards" not in [kind for kind, _, _ in edits.wrong_edits(BUG, code, "seed")]
