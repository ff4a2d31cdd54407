"""Errors for slips that Python would let pass: a method without brackets, a stray setting."""

import difflib
import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from types import MethodType
from typing import Any, NoReturn, TypeVar

from . import _bytecode
from ._errors import UnknownSettingError

__tracebackhide__ = True

T = TypeVar("T")


class Uncalled:
    """A bound method that cannot pass for its answer."""

    def __init__(self, method: Any) -> None:
        self.__wrapped__ = method

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)

    def __bool__(self) -> NoReturn:
        name = self.__wrapped__.__name__
        raise TypeError(f"{name} is a method, and checks nothing until it is called: {name}(...).")

    def __eq__(self, other: object) -> bool:
        if not callable(other):
            self.__bool__()
        return bool(self.__wrapped__ == getattr(other, "__wrapped__", other))

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __repr__(self) -> str:
        return f"<the method {self.__wrapped__.__name__}>"


def methods_need_brackets(cls: type[T]) -> type[T]:
    # The class keeps its plain functions, which `mock` and `inspect` look for.
    methods = {name for name, member in vars(cls).items() if inspect.isfunction(member)}
    guarded = frozenset(name for name in methods if not name.startswith("_"))

    def read(self: T, name: str) -> Any:
        value = object.__getattribute__(self, name)
        if name not in guarded or not isinstance(value, MethodType):
            return value
        frame = _bytecode.users_frame()
        if _bytecode.reads_attribute(frame) and _bytecode.discards_value(frame):
            bool(Uncalled(value))
        return Uncalled(value)

    cls.__getattribute__ = read  # type: ignore[assignment, method-assign]
    return cls


def without_settings(*names: str, advice: str) -> Callable[[object, str, object], None]:
    """A `__setattr__` for a class that takes these only as arguments."""

    def assign(self: object, name: str, value: object) -> None:
        if name in names:
            raise UnknownSettingError(f"assigning {name} would do nothing. {advice}")
        object.__setattr__(self, name, value)

    return assign


class _WatchedField:
    def __init__(self, name: str, default: object, on_read: Callable[[Any], object]) -> None:
        self._name = name
        self._default = default
        self._on_read = on_read

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return self._default
        self._on_read(instance)
        return vars(instance)[self._name]

    def __set__(self, instance: object, value: object) -> None:
        vars(instance)[self._name] = value


def watch(cls: type, names: list[str], on_read: Callable[[Any], object]) -> None:
    """Calls `on_read` with the instance whenever one of these fields of a dataclass is read."""
    for name in names:
        setattr(cls, name, _WatchedField(name, getattr(cls, name, None), on_read))


class Fixed(list[T]):
    """A list that was made for reading, so that changing it would do nothing."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise UnknownSettingError(
            "Agent.servers cannot be changed. Use mcp_servers or cli_servers."
        )

    append = extend = insert = remove = pop = clear = __setitem__ = __delitem__ = _refuse


def other_spellings(
    **spellings: tuple[str, Callable[[Any], Any] | None],
) -> Callable[[type[T]], type[T]]:
    """For a dataclass of settings. Each spelling has the field to assign instead, and any reader.

    Assigning a spelling, or a name that is nearly a field's, would do nothing, and so is an error.
    """

    def decorate(cls: type[T]) -> type[T]:
        dataclass: Any = cls
        for name, (_, read) in spellings.items():
            if read is not None:
                setattr(cls, name, property(functools.partial(_read_spelling, read)))
        fields = frozenset(dataclass.__dataclass_fields__).difference(spellings)

        def assign(self: T, name: str, value: object) -> None:
            if name not in fields and name[0] != "_":
                _refuse_stray(cls, self, name, fields, spellings)
            object.__setattr__(self, name, value)

        dataclass.__setattr__ = assign
        return cls

    return decorate


def _read_spelling(read: Callable[[Any], Any], instance: object) -> Any:
    # `replace` passes back what it reads, which would undo a change to the field itself.
    return None if sys._getframe(1).f_globals.get("__name__") == "dataclasses" else read(instance)


def _refuse_stray(
    cls: type, instance: object, name: str, fields: frozenset[str], spellings: Mapping[str, Any]
) -> None:
    # A subclass has attributes of its own.
    if type(instance) is not cls and (name not in spellings or not hasattr(cls, name)):
        return
    meant = (
        [spellings[name][0]]
        if name in spellings
        else difflib.get_close_matches(name, fields, 1, 0.8)
    )
    if meant:
        raise UnknownSettingError(
            f"assigning {cls.__name__}.{name} would do nothing. Assign {meant[0]} instead."
        )
