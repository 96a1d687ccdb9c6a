"""Where each region is checked, and which line it credits."""

import pytest
from probe.claims import Rejected

CODE = '''
def f(items, cap):
    """Sums up to a cap."""
    total = 0

    for item in items:
        if item < 0:
            continue
        total = total + abs(item)
        if total > cap:
            break
    try:
        share = cap / total
    except ZeroDivisionError:
        return 0
    finally:
        done = True
    if share < 1:
        total = cap
    return total
'''
HELD, VIOLATED = "held", "violated"


@pytest.mark.parametrize(
    ("region", "anchor", "expr", "call", "states"),
    [
        ("ENTRY", {}, "cap > 5", "f([], 5)", {3: VIOLATED}),
        ("LINE", {"line": 8}, "total == 3", "f([3], 5)", {8: HELD}),
        ("LINE", {"line": 4}, "item == 3", "f([3], 5)", {5: HELD}),
        ("LINE", {"line": 7}, "item == 0", "f([-1], 5)", {7: VIOLATED}),
        ("LINE", {"line": 7}, "False", "f([1], 5)", {}),
        ("LINE", {"line": 14}, "__cbfl_result == 1", "f([], 5)", {14: VIOLATED}),
        ("LINE", {"line": 16}, "done", "f([], 5)", {16: HELD}),
        ("LINE", {"line": 3}, "share > 0", "f([], 5)", {3: "errored"}),
        ("AFTER_DEF", {"var": "total__2"}, "total__2 < 4", "f([3, 1], 5)", {8: VIOLATED}),
        ("AFTER_DEF", {"var": "total"}, "total == 0", "f([9], 5)", {3: HELD, 8: VIOLATED, 18: VIOLATED}),
        ("AFTER_DEF", {"var": "total__9"}, "total__9 == 5", "f([9], 5)", {18: HELD}),
        ("AFTER_DEF", {"var": "total__3"}, "(total__1, total__2, total__3) == (0, 9, 5)", "f([9], 5)", {18: HELD}),
        ("AFTER_DEF", {"var": "item__1"}, "item__1 == 9", "f([9], 5)", {5: HELD}),
        ("BEFORE_USE", {"var": "total__1"}, "total == 0", "f([2, 2], 5)", {8: HELD}),
        ("BEFORE_USE", {"var": "total__2"}, "total < 9", "f([9], 5)", {9: VIOLATED, 12: VIOLATED}),
        ("AFTER_BRANCH", {"if_line": 9, "branch": "then"}, "total < 9", "f([9], 5)", {9: VIOLATED}),
        ("AFTER_BRANCH", {"if_line": 17, "branch": "else"}, "total == 5", "f([1], 5)", {17: VIOLATED}),
        ("AFTER_BRANCH", {"if_line": 17, "branch": "else"}, "False", "f([9], 5)", {}),
        ("LOOP_HEAD", {"loop_id": 1}, "total == 0", "f([1], 5)", {5: HELD}),
        ("LOOP_TAIL", {"loop_id": 1}, "total == 0", "f([1], 5)", {9: VIOLATED}),
        ("LOOP_TAIL", {"loop_id": 1}, "item > 0", "f([-1], 5)", {9: VIOLATED}),
        ("LOOP_TAIL", {"loop_id": 1}, "total <= cap", "f([9], 5)", {9: VIOLATED}),
        ("AFTER_CALL", {"callee": "abs"}, "total == 1", "f([1], 5)", {8: HELD}),
        ("ANY_RETURN", {}, "items implies __cbfl_result > 1", "(f([], 5), f([1], 5))", {14: HELD, 19: VIOLATED}),
        ("EXIT", {}, "implies(items, __cbfl_result > 1)", "(f([], 5), f([1], 5))", {14: HELD, 19: VIOLATED}),
    ],
)
def test_a_region_is_checked_at_its_moment(program, region, anchor, expr, call, states):
    plain = {}
    exec(CODE, plain)
    assert program(CODE, expr, region, **anchor).run(call) == (eval(call, plain), states)


@pytest.mark.parametrize(
    ("region", "anchor", "cause"),
    [
        ("LINE", {"line": 40}, "in no function"),
        ("LINE", {"line": "x"}, "needs a number"),
        ("AFTER_DEF", {"var": "nothing__1"}, "has no AFTER_DEF"),
        ("AFTER_BRANCH", {"if_line": 1, "branch": "then"}, "no `if`"),
        ("LOOP_HEAD", {"loop_id": 2}, "has no LOOP_HEAD"),
        ("LOOP_HEAD", {"loop_id": 0}, "has no LOOP_HEAD"),
        ("SOMEWHERE", {}, "no region"),
    ],
)
def test_an_anchor_that_does_not_exist_is_rejected(program, region, anchor, cause):
    with pytest.raises(Rejected, match=cause):
        program(CODE, "True", region, **anchor)


SHAPES = """
import asyncio
class Stack:
    def __init__(self):
        self.__items = []
    def push(self, item):
        '''Adds.'''
        self.__items.append(item)
def outer(step):
    def inner(value):
        value += step
        return value
    return inner(1), sorted(locals())
def countdown(n):
    while n:
        n -= 1
        yield n
async def ticks():
    yield 1
    return
async def later(n):
    return [tick + n async for tick in ticks()]
"""


@pytest.mark.parametrize(
    ("function", "region", "anchor", "expr", "call", "outcome"),
    [
        ("Stack.push", "ON_EXIT", {}, "self.__items == [item]", "Stack().push(2)", (None, {7: HELD})),
        (" push ", "ON_EXIT", {}, "True", "Stack.push.__doc__", ("Adds.", {})),
        ("outer", "AFTER_DEF", {"var": "value"}, "value == step", "outer(3)[0]", (4, {10: VIOLATED})),
        ("outer", "ENTRY", {}, "step__0 == 3", "outer(3)[1]", (["inner", "step"], {9: HELD})),
        ("countdown", "LOOP_TAIL", {"loop_id": 1}, "n < n__0", "list(countdown(2))", ([1, 0], {16: HELD})),
        ("ticks", "ANY_RETURN", {}, "False", "asyncio.run(later(1))", ([2], {19: VIOLATED})),
        ("later", "ANY_RETURN", {}, "__cbfl_result == [2]", "asyncio.run(later(1))", ([2], {21: HELD})),
    ],
)
def test_methods_closures_and_generators(program, function, region, anchor, expr, call, outcome):
    assert program(SHAPES, expr, region, function, **anchor).run(call) == outcome


def test_a_snapshot_belongs_to_its_own_call(program):
    code = """
    def f(items):
        if items:
            items.pop()
            f(items)
    """
    snapshot = [{"name": "old", "expr": "items"}, {"name": "size", "expr": "len(items)"}]

    def states(guard, require):
        spec = {"guard": guard, "snapshot": snapshot, "require": require}
        entry = {"category": "TEMPORAL_CALL_SNAPSHOT", "instrument": {"region": "ON_EXIT"}, "spec": spec}
        return program(code, [entry]).run("f([1, 2])")[1]

    assert states("len(items) == 2", "old == [1, 2] and size == 2 and items == []") == {4: HELD}
    assert states("True", "size < 2") == {4: VIOLATED}
    assert states("1 / 0", "True") == {4: "errored"}


def test_a_read_must_see_the_last_write(program):
    code = """
    table = {}
    def put(key, value):
        table.setdefault(key, value)
    def get(key):
        return table.get(key)
    def drop(key):
        del table[key]
    """
    entries = [
        {
            "category": "TEMPORAL_UNTIL_OVERWRITTEN",
            "function_name": function,
            "instrument": {"region": "EXIT"},
            "spec": {"role": role, "key_expr": "key", "value_expr": value},
        }
        for function, role, value in [("put", "WRITE", "value"), ("get", "READ", "__cbfl_result"), ("drop", "KILL", "")]
    ]
    broken = entries[0] | {"spec": {"role": "WRITE", "key_expr": "key[0]", "value_expr": "value"}}
    store = program(code, [broken, *entries])
    assert store.run("put(1, 'a'), get(1), drop(1), get(1)")[1][5] == HELD
    assert store.run("put(2, 'a'), put(2, 'b'), get(2)")[1][5] == VIOLATED
    assert store.findings[-1]["values"] == [("key", "2"), ("written", "'b'"), ("read", "'a'")]
