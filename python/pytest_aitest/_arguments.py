"""Errors for misspelt keywords and misplaced values, which say what was probably meant."""

import difflib
import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, ParamSpec, TypeVar

from ._errors import ConfigError, UnknownKeywordError
from ._guards import Uncalled

__tracebackhide__ = True

P = ParamSpec("P")
T = TypeVar("T")


def require(value: object, kinds: tuple[type, ...], where: str) -> None:
    if not isinstance(value, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise ConfigError(f"{where} takes {wanted}, not {type(value).__name__}.")


def refuse_unevaluated(answer: object, who: str) -> None:
    """A coroutine, a generator or an uncalled method is true whatever it would have said."""
    if inspect.iscoroutine(answer):
        answer.close()
    if inspect.isawaitable(answer):
        raise TypeError(f"{who} returned an awaitable, which would pass without having run.")
    if isinstance(answer, Iterator):
        raise TypeError(f"{who} returned a generator, which always passes. Use all() or any().")
    if inspect.isroutine(answer) or isinstance(answer, Uncalled | functools.partial):
        raise TypeError(f"{who} returned a function, which always passes. Call it, with ().")
    if isinstance(answer, Collection) and _holds_false(answer, set()):
        raise TypeError(
            f"{who} returned a {type(answer).__name__} that holds False, which would pass since "
            "it is not empty. Use all(), or `and`."
        )


def _holds_false(value: object, visited: set[int]) -> bool:
    if not isinstance(value, Collection) or isinstance(value, str | bytes):
        # Our verdicts and results are false without being False.
        is_ours = type(value).__module__.startswith("pytest_aitest.")
        return value is False or (is_ours and not value)
    if id(value) in visited:
        return False
    visited.add(id(value))
    items = value.values() if isinstance(value, Mapping) else value
    return any(_holds_false(item, visited) for item in items)


def list_of(values: Iterable[T] | None, kinds: tuple[type, ...], where: str) -> list[T]:
    if values is None or (type(values) is list and not values):
        return []
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise ConfigError(f"{where} takes a list, not one {type(values).__name__}.")
    items = list(values)
    for item in items:
        require(item, kinds, where)
    return items


def patterns_of(values: Iterable[object] | None, where: str) -> list[object]:
    """Regular expressions, compiled or not, and JSON paths."""
    return [getattr(value, "pattern", value) for value in list_of(values, (object,), where)]


def refuse_unknown(
    given: Iterable[str], known: Collection[str], where: str, noun: str = "option"
) -> None:
    for name in given:
        if name not in known:
            nearest = difflib.get_close_matches(str(name), known, n=1)
            advice = f"Did you mean {nearest[0]!r}?" if nearest else f"It has {', '.join(known)}."
            raise UnknownKeywordError(f"{where} has no {noun} {name!r}. {advice}") from None


def suggest_keywords(function: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except TypeError:
            names = inspect.signature(function).parameters.keys()
            known = [name for name in names if name not in ("self", "cls")]
            public = [name for name in known if not name.startswith("_") or name in kwargs]
            refuse_unknown(kwargs, public, function.__qualname__.removesuffix(".__init__"))
            raise

    return checked


def suggest_fields(cls: type[T]) -> type[T]:
    """`suggest_keywords` for the constructor that `dataclass` wrote."""
    dataclass: Any = cls
    dataclass.__init__ = suggest_keywords(dataclass.__init__)
    return cls
