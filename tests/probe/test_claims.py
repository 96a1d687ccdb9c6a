"""A claim means what Python would make of it, and can do nothing to the program."""

import random

import pytest
from probe.claims import Rejected

CODE = """
import collections, dataclasses, decimal, enum, os
calls = []
Point = collections.namedtuple("Point", "x y")
class Colour(enum.Enum):
    RED = 1
@dataclasses.dataclass
class Box:
    items: list
    def __len__(self):
        return len(self.items)
    @property
    def first(self):
        return self.items[0]
    @property
    def next(self):
        return self.items.pop()
    def clear(self):
        self.items = []
class Noisy(list):
    def __iter__(self):
        calls.append("iter")
        return iter([])
class Touchy:
    def __eq__(self, other):
        calls.append("eq")
    def __getattr__(self, name):
        calls.append(name)
def clamp(value, top=3):
    if value > top:
        return top
    return value
def spoil(items):
    items.append(1)
def f(a, b=None):
    return a
"""
RETURN = CODE.count("\n") - 1


def judge(program, expr, call):
    checked = program(CODE, expr, line=RETURN)
    value, states = checked.run(call)
    assert checked.names["calls"] == []
    return value, states[RETURN]


def expression(draw, depth):
    if depth == 0:
        return draw.choice(["a", "b", "b[0]", "a['k']", "0", "2", "-1.5", "'k'", "None", "[]"])
    shape = draw.choice(
        [
            *(f"(@ {operator} @)" for operator in "+ - * / // == != < >= in and or".split()),
            *(f"{name}(@)" for name in "len abs sorted sum min list bool set int".split()),
            *["(not @)", "(@ if @ else @)", "(@ < @ <= @)", "b[@:]", "[@, @]", "(@,)", "a.get(@, @)", "b.count(@)"],
            *["[x for x in b if x > @]", "all(x != @ for x in b)", "{k: @ for k, v in a.items()}"],
            *["max(b, key=lambda x: -x)", "list(zip(b, b[1:]))", "isinstance(@, (int, list))", "(b is None)"],
        ]
    )
    first, *rest = shape.split("@")
    return first + "".join(expression(draw, draw.randrange(depth)) + part for part in rest)


def test_random_expressions_agree_with_python(program):
    draw, values, evaluated = random.Random(7), {"a": {"k": 3, "j": 1}, "b": [2, 0, 5]}, 0
    for _ in range(600):
        text = expression(draw, 3)
        try:
            claim, state = f"{text} == {eval(text, dict(values))!r}", "held"
        except Exception:
            claim, state = text, "errored"
        checked = program("def f(a, b):\n    return", claim, line=2)
        assert checked.run(f"f(**{values})")[1] == {2: state}, claim
        evaluated += state == "held"
    assert 200 < evaluated < 500


@pytest.mark.parametrize(
    ("expr", "arguments"),
    [
        ("a.x == 1 and a == (1, 2) and isinstance(a, Point)", "Point(1, 2)"),
        ("a is Colour.RED and a.value == 1 and a in {Colour.RED}", "Colour.RED"),
        ("a == b and a is not b and len(a) == 1 and a.first == 4 and type(a) is Box", "Box([4]), Box([4])"),
        ("a[0] is a[1] and a[0] is not a[2]", "[[]] * 2 + [[]]"),
        (
            "a != b and isinstance(a, list | dict)",
            "collections.OrderedDict(x=1, y=2), collections.OrderedDict(y=2, x=1)",
        ),
        ("clamp(a) == 3 and clamp(a, top=9) == 5", "5"),
        ("math.isclose(a, 0.3) and Counter('aab')['c'] == 0", "0.1 + 0.2"),
        ("all(x > 1 implies x > 2 for x in a)", "[1, 3]"),
    ],
)
def test_objects_are_read_as_they_are_stored(program, expr, arguments):
    assert judge(program, expr, f"f({arguments})")[1] == "held"
    assert judge(program, f"not ({expr})", f"f({arguments})")[1] == "violated"


def test_reading_changes_nothing(program):
    assert judge(program, "a['new'] == []", "f(collections.defaultdict(list))") == ({}, "held")
    for expr in ["sum(a) == 3", "2 in a", "next(a)", "[x for x in a]"]:
        assert judge(program, expr, "list(f(iter([1, 2])))") == ([1, 2], "errored")
    assert judge(program, "a.next", "f(Box([1])).items") == ([1], "errored")
    for expr in ["sum(a) == 1", "str([a])", "isinstance(a, os.PathLike)"]:
        assert judge(program, expr, "f(Noisy([1]))") == ([1], "errored")
    inexact = (
        "(decimal.getcontext().clear_flags(), f(decimal.Decimal(1), 3), decimal.getcontext().flags[decimal.Inexact])"
    )
    assert judge(program, "a / b < 1", inexact) == ((None, 1, False), "held")
    for expr in ["a == 1", "a.anything", "a.get(1)", "str(a)"]:
        assert judge(program, expr, "f(Touchy()) and 1") == (1, "errored")


@pytest.mark.parametrize(
    "expr",
    [
        *["__import__('os')", "open('x', 'w')", "print(a)", "eval('1')", "os.remove('x')", "getattr(a, 'pop')()"],
        *[
            "dict(**a)",
            "{**a}",
            "a.append(1)",
            "a.pop()",
            "a.clear()",
            "spoil(a)",
            "(a := 1)",
            "[1 for a[0] in [1]]",
            "a.__class__",
        ],
        *["'{0.x}'.format(a)", "f'{a}'", "(yield)", "(lambda: 1)()", "import os", "missing > 1", "", "a " * 2000],
    ],
)
def test_what_could_have_an_effect_is_rejected(program, expr):
    with pytest.raises(Rejected):
        program(CODE, expr, line=RETURN)


@pytest.mark.parametrize(
    "expr",
    ["sorted([a], key=spoil)", "list(map(print, a))", "list(map(os.remove, ['x']))", "os.environ.get('HOME')"],
)
def test_a_function_that_is_passed_along_is_not_called(program, expr):
    assert judge(program, expr, "f([0])") == ([0], "errored")


@pytest.mark.parametrize(
    "expr",
    [
        *["9 ** 9 ** 9", "pow(9, 9 ** 9)", "1 << 10 ** 12", "[0] * 10 ** 10", "10 ** 10 * 'a'", "round(1, -10 ** 9)"],
        *["sum(range(10 ** 12))", "list(map(range, [10 ** 12]))", "all(x < y + 999 for x in a for y in a)"],
        *["[[a] * 99] * 99", "[int('9' * 4000)] * 15000", "('a' * 9999).replace('', 'a' * 9999)"],
    ],
)
def test_work_is_bounded(program, expr):
    checked = program(CODE, expr, line=RETURN)
    assert checked.run("len(f(list(range(999))))") == (999, {RETURN: "errored"})
    assert "steps" in checked.findings[0]["error"]


def test_a_claim_that_is_no_longer_checked_is_not_said_to_hold(program):
    assert judge(program, "a < 9999", "max(map(f, range(10000)))") == (9999, "cut_short")


def test_version_0_is_the_argument_as_it_was_given(program):
    claim = "len(a) == len(a__0) + 1 and __cbfl_result is a__0"
    assert program("def f(a):\n    a.append(1)\n    return a", claim, line=3).run("f([5])") == ([5, 1], {3: "held"})


def test_a_violation_shows_its_values(program):
    checked = program(CODE, "len(a.items) == b + 1", line=RETURN)
    checked.run("f(Box([7]), 1)")
    assert dict(checked.findings[0]["values"]) == {"len(a.items)": "1", "b + 1": "2", "a.items": "[7]", "b": "1"}
