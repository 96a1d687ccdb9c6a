"""Inert copies of a program's values. A claim sees only these, so it can change nothing and runs no program code."""

from __future__ import annotations

import collections
import dataclasses
import enum
import inspect
import math
import reprlib
import types
from typing import Any

STEPS_PER_TEST = 20_000
# What C code does in bulk is this much cheaper than a step of ours.
BULK = 8
LONGEST_RANGE = 10_000

FLAT = frozenset([int, float, bool, type(None)])
IMMUTABLE_MODULES = ("datetime", "decimal", "fractions")
STANDARD_MODULES = ("builtins", "collections", "enum", "typing")
# A subclass with one of these does not behave as its base class would.
BEHAVIOUR = {f"__{name}__" for name in "add bool contains eq ge getitem gt iter le len lt missing ne".split()}
TYPES = (bool, dict, float, frozenset, int, list, set, str, tuple, range, type, collections.Counter)
BUILTINS = (abs, all, any, chr, divmod, enumerate, filter, isinstance, iter, len, map, max, min, next, ord, pow)
MATH = "ceil copysign exp fabs floor fsum gcd hypot isclose isfinite isinf isnan isqrt log log10 log2 pow sqrt trunc"
PURE: tuple[Any, ...] = (
    *TYPES,
    *BUILTINS,
    *(reversed, round, sorted, sum, zip),
    *(getattr(math, name) for name in MATH.split()),
)
PURE_IDS = frozenset(map(id, PURE))


class Unknowable(Exception):
    """The claim cannot be judged without running the program's own code."""


class OutOfFuel(Exception):
    def __str__(self) -> str:
        return f"it takes over {STEPS_PER_TEST} steps in one test"


class Fuel:
    """Bounds a claim's work in steps rather than seconds, so that every run has the same result."""

    def __init__(self) -> None:
        self.left = STEPS_PER_TEST

    def burn(self, steps: int = 1) -> None:
        self.left -= steps
        if self.left < 0:
            raise OutOfFuel

    def weigh(self, value: Any) -> int:
        """Pays for a copy's whole size, a shared part as often as it occurs, and returns the price."""
        before, kind = self.left, type(value)
        self.burn()
        if kind is int:
            self.burn(value.bit_length() // BULK)
        elif kind in (str, bytes):
            self.burn(len(value) // BULK)
        elif kind is range:
            self.burn(STEPS_PER_TEST if value[LONGEST_RANGE:] else len(value) // BULK)
        elif kind.__name__ == "Fraction":
            self.weigh((value.numerator, value.denominator))
        elif kind.__name__ == "Decimal":
            self.burn(abs(value.adjusted()))
        elif isinstance(value, dict):
            self.weigh(value.keys())
            self.weigh(value.values())
        elif kind is not Opaque and not isinstance(value, type) and hasattr(kind, "__len__"):
            if FLAT.issuperset(map(type, value)):
                bits = sum(map(int.bit_length, filter(int.__instancecheck__, value)))
                self.burn(len(value) // BULK + bits // BULK**3)
            else:
                for item in value:
                    self.weigh(item)
        return before - self.left


class Defaulting(dict):
    """A `defaultdict` that does not grow when it is read."""

    factory: Any

    def __missing__(self, key: Any) -> Any:
        if not any(self.factory is kind for kind in TYPES):
            raise Unknowable("a default value would have to be computed")
        return self.factory()


class Named(tuple):
    fields: tuple[str, ...]


class Opaque:
    """Any other object. Only what it stores can be read."""

    def __init__(self, original: Any, copier: Copier) -> None:
        self.original, self.copier, self.kind = original, copier, type(original)

    def member(self, name: str) -> Any:
        """As it is stored, and not yet copied: a method is a function here, and a property is not run."""
        if issubclass(self.kind, enum.Enum) and name in ("name", "value"):
            name = f"_{name}_"
        if issubclass(self.kind, enum.EnumMeta) and name in self.original._member_map_:
            return self.original._member_map_[name]
        private = [f"_{owner.__name__.lstrip('_')}{name}" for owner in self.kind.__mro__ if name.startswith("__")]
        for spelling in [name, *private]:
            found = inspect.getattr_static(self.original, spelling, self)
            if found is not self:
                return found.__get__(self.original) if type(found) is types.MemberDescriptorType else found
        raise AttributeError(f"`{self.kind.__name__}` stores no `{name}`")

    def defines(self, method: str) -> bool:
        return any(method in vars(owner) for owner in self.kind.__mro__ if owner not in (object, enum.Enum))

    def fields(self) -> list[Any]:
        compared = [field for field in dataclasses.fields(self.kind) if field.compare]
        return [self.copier.copy(self.member(field.name)) for field in compared]

    def __eq__(self, other: Any) -> bool:
        same = type(other) is Opaque and other.original is self.original
        if same or other is None or not self.defines("__eq__"):
            return same
        is_generated = getattr(getattr(self.kind.__eq__, "__code__", None), "co_filename", "").startswith("<")
        if dataclasses.is_dataclass(self.kind) and is_generated:
            return type(other) is Opaque and other.kind is self.kind and self.fields() == other.fields()
        raise Unknowable(f"`{self.kind.__name__}` has its own way to compare")

    def __hash__(self) -> int:
        return id(self.kind if self.defines("__eq__") else self.original)

    def __bool__(self) -> bool:
        if self.defines("__bool__") or self.defines("__len__"):
            raise Unknowable(f"`{self.kind.__name__}` has its own truth value")
        return True

    def __iter__(self) -> Any:
        raise Unknowable(f"reading the items of a `{self.kind.__name__}` could change it")

    def __repr__(self) -> str:
        return f"<{self.kind.__name__}>"


class Copier:
    """Copies each object once, so that `is` keeps its meaning."""

    def __init__(self, fuel: Fuel) -> None:
        self.fuel = fuel
        self.copies: dict[int, Any] = {}
        self.originals: dict[int, Any] = {}

    def copy(self, value: Any) -> Any:
        self.fuel.burn()
        kind = type(value)
        if kind in FLAT or kind in (str, bytes, complex, range) or id(value) in PURE_IDS:
            return value
        if id(value) not in self.copies:
            self.copies[id(value)] = copy = self.build(value, kind)
            self.originals[id(copy)] = value
        return self.copies[id(value)]

    def original(self, copy: Any) -> Any:
        return copy.original if type(copy) is Opaque else self.originals.get(id(copy), copy)

    def items(self, items: Any) -> list[Any]:
        listed = list(items)
        if FLAT.issuperset(map(type, listed)):
            self.fuel.burn(len(listed) // BULK)
            return listed
        return [self.copy(item) for item in listed]

    def build(self, value: Any, kind: type) -> Any:
        # Each value is read through its built-in base class, since a subclass's methods are program code.
        if kind.__module__ in IMMUTABLE_MODULES:
            return value
        if any(BEHAVIOUR & vars(own).keys() for own in kind.__mro__ if own.__module__ not in STANDARD_MODULES):
            return Opaque(value, self)
        if issubclass(kind, dict):
            return self.mapping(value, kind)
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            named = Named(self.items(tuple.__iter__(value)))
            named.fields = kind._fields
            return named
        containers: tuple[Any, ...] = (list, tuple, set, frozenset, collections.deque)
        for base in containers:
            if issubclass(kind, base):
                return base(self.items(base.__iter__(value)))
        for base, plain in ((int, "__int__"), (float, "__float__"), (str, "__str__")):
            if issubclass(kind, base):
                return getattr(base, plain)(value)
        return Opaque(value, self)

    def mapping(self, value: Any, kind: type) -> Any:
        base: Any = collections.OrderedDict if issubclass(kind, collections.OrderedDict) else dict
        plain = base(zip(self.items(base.keys(value)), self.items(base.values(value))))
        if issubclass(kind, collections.defaultdict) and value.default_factory is not None:
            defaulting = Defaulting(plain)
            defaulting.factory = value.default_factory
            return defaulting
        return collections.Counter(plain) if issubclass(kind, collections.Counter) else plain


def shown(copy: Any) -> str:
    short = reprlib.Repr()
    short.maxlevel, short.maxlist, short.maxtuple, short.maxstring, short.maxother = 3, 8, 8, 60, 60
    return short.repr(copy)
