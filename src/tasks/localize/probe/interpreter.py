"""Evaluates a claim on copies, paying for every step. Nothing is ever handed to `eval`."""

from __future__ import annotations

import ast
import builtins
import enum
import functools
import inspect
import operator
import types
from collections.abc import Iterator
from typing import Any, Callable

from .claims import IMPLIES, METHODS, Rejected, vet_function
from .outline import Outline, is_logging
from .values import BULK, FLAT, PURE_IDS, Copier, Fuel, Named, Opaque, Unknowable

Scope = Callable[[str], Any]

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Not: operator.not_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}
DATA_ATTRIBUTES = frozenset(
    "real imag numerator denominator start stop step year month day hour minute second days seconds".split()
)
ABSTRACT_MODULES = ("collections.abc", "numbers", "typing")


def within(scope: Scope, own: dict[str, Any]) -> Scope:
    return lambda name: own[name] if name in own else scope(name)


def bind(target: ast.AST, value: Any, own: dict[str, Any]) -> None:
    if isinstance(target, ast.Name):
        own[target.id] = value
        return
    parts, values = getattr(target, "elts", []), list(value)
    if len(parts) != len(values):
        raise ValueError(f"{len(values)} values cannot be unpacked into {len(parts)} names")
    for part, item in zip(parts, values):
        bind(part, item, own)


class Interpreter:
    """For one moment of the program: what it has copied goes stale once the program runs on."""

    def __init__(self, outline: Outline, filename: str, fuel: Fuel) -> None:
        self.outline, self.filename, self.fuel, self.copier = outline, filename, fuel, Copier(fuel)
        # The last value of each part of the claim, as evidence.
        self.seen: dict[ast.AST, Any] = {}

    def value(self, node: Any, scope: Scope) -> Any:
        if node is None:
            return None
        self.fuel.burn()
        self.seen[node] = value = getattr(self, f"on_{type(node).__name__}")(node, scope)
        return value

    def weighed(self, node: ast.AST, scope: Scope) -> Any:
        value = self.value(node, scope)
        self.fuel.weigh(value)
        return value

    def on_Constant(self, node: ast.Constant, _: Scope) -> Any:
        return node.value

    def on_Name(self, node: ast.Name, scope: Scope) -> Any:
        return scope(node.id)

    def on_Index(self, node: Any, scope: Scope) -> Any:
        return self.value(node.value, scope)

    def on_Slice(self, node: ast.Slice, scope: Scope) -> Any:
        return slice(*(self.value(part, scope) for part in (node.lower, node.upper, node.step)))

    def on_Subscript(self, node: ast.Subscript, scope: Scope) -> Any:
        item = self.value(node.value, scope)[self.weighed(node.slice, scope)]
        if isinstance(node.slice, ast.Slice):
            self.fuel.weigh(item)
        return item

    def on_List(self, node: Any, scope: Scope) -> Any:
        return [self.weighed(item, scope) for item in node.elts]

    def on_Tuple(self, node: ast.Tuple, scope: Scope) -> Any:
        return tuple(self.on_List(node, scope))

    def on_Set(self, node: ast.Set, scope: Scope) -> Any:
        return set(self.on_List(node, scope))

    def on_Dict(self, node: Any, scope: Scope) -> Any:
        return {self.weighed(key, scope): self.weighed(item, scope) for key, item in zip(node.keys, node.values)}

    def scopes(self, loops: list[ast.comprehension], scope: Scope) -> Iterator[Scope]:
        if not loops:
            yield scope
            return
        for item in self.value(loops[0].iter, scope):
            self.fuel.burn()
            own: dict[str, Any] = {}
            bind(loops[0].target, item, own)
            if all(self.value(condition, within(scope, own)) for condition in loops[0].ifs):
                yield from self.scopes(loops[1:], within(scope, own))

    def on_GeneratorExp(self, node: Any, scope: Scope) -> Any:
        return (self.weighed(node.elt, inner) for inner in self.scopes(node.generators, scope))

    def on_ListComp(self, node: ast.ListComp, scope: Scope) -> Any:
        return list(self.on_GeneratorExp(node, scope))

    def on_SetComp(self, node: ast.SetComp, scope: Scope) -> Any:
        return set(self.on_GeneratorExp(node, scope))

    def on_DictComp(self, node: ast.DictComp, scope: Scope) -> Any:
        scopes = self.scopes(node.generators, scope)
        return {self.weighed(node.key, inner): self.weighed(node.value, inner) for inner in scopes}

    def on_Lambda(self, node: ast.Lambda, scope: Scope) -> Any:
        names = [parameter.arg for parameter in node.args.args]
        return lambda *values: self.weighed(node.body, within(scope, dict(zip(names, values))))

    def on_IfExp(self, node: ast.IfExp, scope: Scope) -> Any:
        if getattr(node.test, "id", None) == IMPLIES:
            return not self.value(node.body, scope) or self.value(node.orelse, scope)
        return self.value(node.body if self.value(node.test, scope) else node.orelse, scope)

    def on_BoolOp(self, node: ast.BoolOp, scope: Scope) -> Any:
        for operand in node.values[:-1]:
            value = self.value(operand, scope)
            if bool(value) == isinstance(node.op, ast.Or):
                return value
        return self.value(node.values[-1], scope)

    def on_UnaryOp(self, node: ast.UnaryOp, scope: Scope) -> Any:
        return OPERATORS[type(node.op)](self.value(node.operand, scope))

    def on_Compare(self, node: ast.Compare, scope: Scope) -> Any:
        left = self.weighed(node.left, scope)
        for comparison, operand in zip(node.ops, node.comparators):
            right = self.weighed(operand, scope)
            sides = (
                map(self.copier.original, (left, right)) if type(comparison) in (ast.Is, ast.IsNot) else (left, right)
            )
            if not OPERATORS[type(comparison)](*sides):
                return False
            left = right
        return True

    def on_BinOp(self, node: ast.BinOp, scope: Scope) -> Any:
        return self.arithmetic(type(node.op), self.value(node.left, scope), self.value(node.right, scope))

    def arithmetic(self, operation: type, left: Any, right: Any) -> Any:
        # One operation cannot be interrupted, so a large result is paid for before it is made.
        sizes = self.fuel.weigh(left), self.fuel.weigh(right)
        if operation is ast.Mult and hasattr(left, "__len__") != hasattr(right, "__len__"):
            size, count = (sizes[0], right) if hasattr(left, "__len__") else (sizes[1], left)
            self.fuel.burn(size * abs(int(count)) // BULK)
        elif operation in (ast.Pow, ast.LShift) and float not in (type(left), type(right)):
            self.fuel.burn(sizes[0] * abs(int(right)))
        elif operation is ast.Mod and isinstance(left, (str, bytes)):
            raise Unknowable("a claim cannot format text")
        return OPERATORS[operation](left, right)

    def on_Attribute(self, node: ast.Attribute, scope: Scope) -> Any:
        owner = self.value(node.value, scope)
        if type(owner) is Named and node.attr in owner.fields:
            return owner[owner.fields.index(node.attr)]
        if type(owner) is not Opaque:
            if node.attr not in DATA_ATTRIBUTES:
                raise Unknowable(f"a claim cannot read `{node.attr}` of a `{type(owner).__name__}`")
            return getattr(owner, node.attr)
        member = owner.member(node.attr)
        if type(member) is property:
            return self.interpret(member.fget, [owner], {})
        if hasattr(type(member), "__get__"):
            raise Unknowable(f"`{node.attr}` is computed, not stored")
        return self.copier.copy(member)

    def on_Call(self, node: ast.Call, scope: Scope) -> Any:
        if getattr(node.func, "id", None) == IMPLIES:
            premise, conclusion = node.args
            return not self.value(premise, scope) or self.value(conclusion, scope)
        if isinstance(node.func, ast.Attribute):
            function = self.method(self.value(node.func.value, scope), node.func.attr)
        else:
            function = functools.partial(self.call, self.value(node.func, scope))
        keywords = {str(keyword.arg): self.value(keyword.value, scope) for keyword in node.keywords}
        return function(*(self.value(argument, scope) for argument in node.args), **keywords)

    def method(self, owner: Any, name: str) -> Callable[..., Any]:
        if type(owner) is Opaque and owner.kind is types.ModuleType:
            return functools.partial(self.call, self.copier.copy(owner.member(name)))
        if type(owner) is Opaque:
            return lambda *arguments, **keywords: self.interpret(owner.member(name), [owner, *arguments], keywords)
        if name not in METHODS or isinstance(owner, type):
            raise Unknowable(f"a claim cannot call `{name}` of a `{type(owner).__name__}`")

        def run(*arguments: Any, **keywords: Any) -> Any:
            if name == "join":
                arguments = (list(*arguments),)
            sizes = self.fuel.weigh(owner) if name != "get" else 1, self.fuel.weigh(arguments)
            self.fuel.burn(sizes[0] * sizes[1] if name in ("join", "replace") else 0)
            return getattr(owner, name)(*arguments, **keywords)

        return run

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if type(function) is Opaque:
            return self.interpret(function.original, list(arguments), keywords)
        # The program's functions are all opaque, so this is a claim's own lambda.
        if type(function) is types.FunctionType:
            return function(*arguments)
        if id(function) not in PURE_IDS or function in (iter, type) and len(arguments) != 1:
            raise Unknowable("a claim cannot call that")
        if function is len:
            (sized,) = arguments
            return self.method(sized, "__len__")() if type(sized) is Opaque else len(sized)
        if function in (isinstance, type):
            kind = type(self.copier.original(arguments[0]))
            return self.copier.copy(kind) if function is type else is_subclass(kind, arguments[1])
        if function is str and not all(type(argument) in (*FLAT, str) for argument in arguments):
            raise Unknowable("a claim can only turn numbers into text")
        if function is pow and len(arguments) != 2:
            raise Unknowable("a claim can only call `pow` with two arguments")
        if function is pow:
            return self.arithmetic(ast.Pow, *arguments)
        self.fuel.weigh([arguments, keywords])
        extras = [*arguments[1:], *keywords.values()]
        if function is round:
            self.fuel.burn(sum(abs(digits or 0) for digits in extras))
        if function is sum and any(hasattr(start, "__len__") for start in extras):
            raise Unknowable("a claim can only sum numbers")
        if function in (map, filter) and arguments[0] is not None:
            arguments = (functools.partial(self.call, arguments[0]), *arguments[1:])
        if keywords.get("key") is not None and function is not dict:
            keywords["key"] = functools.partial(self.call, keywords["key"])
        result = function(*arguments, **keywords)
        self.fuel.weigh(result)
        return result

    def interpret(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        """Works out what a function of the file would return."""
        is_own = type(function) is types.FunctionType and function.__code__.co_filename == self.filename
        source = self.outline.holding(function.__code__.co_firstlineno) if is_own else None
        if source is None or function.__closure__ or source.node.name != function.__code__.co_name:
            raise Unknowable("a claim can only call plain functions of this file")
        try:
            vet_function(source, self.outline, set())
        except Rejected as reason:
            raise Unknowable(f"in `{source.name}`, {reason}") from None
        self.fuel.burn(len(source.statements) * BULK)
        signature = inspect.signature(function, follow_wrapped=False)
        own = {name: self.copier.copy(parameter.default) for name, parameter in signature.parameters.items()}
        own.update(signature.bind(*arguments, **keywords).arguments)
        module = function.__globals__
        scope = within(lambda name: self.copier.copy(module[name] if name in module else getattr(builtins, name)), own)
        return next(self.returns(source.node.body, scope, own), None)

    def returns(self, block: list[Any], scope: Scope, own: dict[str, Any]) -> Iterator[Any]:
        """Runs a block up to its first `return`."""
        for statement in block:
            if isinstance(statement, ast.Return):
                yield self.value(statement.value, scope)
            elif isinstance(statement, ast.Raise):
                raise Unknowable(f"a function that it calls raises on line {statement.lineno}")
            elif isinstance(statement, ast.If):
                chosen = statement.body if self.value(statement.test, scope) else statement.orelse
                yield from self.returns(chosen, scope, own)
            elif isinstance(statement, ast.For):
                for item in self.weighed(statement.iter, scope):
                    self.fuel.burn()
                    bind(statement.target, item, own)
                    yield from self.returns(statement.body, scope, own)
                yield from self.returns(statement.orelse, scope, own)
            elif isinstance(statement, ast.AugAssign):
                operands = self.value(statement.target, scope), self.value(statement.value, scope)
                if isinstance(operands[0], (list, set, dict)):
                    raise Unknowable(f"a function that it calls changes a value on line {statement.lineno}")
                bind(statement.target, self.arithmetic(type(statement.op), *operands), own)
            elif getattr(statement, "value", None) and not is_logging(statement):
                value = self.value(statement.value, scope)
                for target in [statement.target] if hasattr(statement, "target") else getattr(statement, "targets", []):
                    bind(target, value, own)


def is_subclass(kind: type, classes: Any) -> bool:
    base = classes.original if type(classes) is Opaque else classes
    if isinstance(classes, tuple) or type(base).__name__ in ("UnionType", "Union"):
        return any(is_subclass(kind, one) for one in getattr(base, "__args__", base))
    if any(base is own for own in kind.__mro__):
        return True
    if type(base) not in (type, enum.EnumMeta) and getattr(base, "__module__", None) not in ABSTRACT_MODULES:
        raise Unknowable("that class has its own way to know its instances")
    return issubclass(kind, base)
